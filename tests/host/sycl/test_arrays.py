import dpctl
import dpnp
import numba
import numpy as np
import pytest

import numba_ext as nx
from numba_ext.launcher.arguments import argument_type

TABLE = dpnp.arange(3)


def description(array):
    return array.shape, array.strides, array.dtype, array.usm_type, array.sycl_queue


def assert_types_are_true(compiled, arrays):
    for kind, array in zip(compiled.nopython_signatures[-1].return_type, arrays, strict=True):
        assert (kind.dtype, kind.ndim) == (array.dtype, array.ndim)
        assert kind.layout in (None, argument_type("a", array, False).layout)


def test_a_time_stepping_loop():
    @nx.kernel
    def smooth(item, old, new):
        i = item.get_id(0)
        new[i] = (old[i] + old[i + 2]) / 2

    @nx.dpjit
    def solve(u, steps):
        v = dpnp.zeros_like(u)
        for _ in range(steps):
            nx.call_kernel(smooth, nx.Range(u.size - 2), u, v[1:-1])
            u, v = v, u
        return u

    expected = np.float32([0, 0, 8, 4, 0, 0])
    contiguous, strided = dpnp.asarray(expected), dpnp.asarray(expected.repeat(2))[::2]
    for _ in range(3):
        expected[1:-1] = (expected[:-2] + expected[2:]) / 2
    assert solve(contiguous, 3).tolist() == solve(strided, 3).tolist() == expected.tolist()
    assert solve(strided, 0) is strided


def test_attributes():
    def ask(a, b):
        sizes = a.shape, a.size, a.ndim, len(a), a.strides, a.itemsize, a.nbytes, TABLE.size
        places = a.sycl_queue, a.sycl_queue == b.sycl_queue, a.usm_type, a.sycl_device
        return sizes, places, a.dtype, np.zeros(1, a.dtype).itemsize, a is a, a is b

    a = dpnp.zeros((2, 3), dtype="i2", usm_type="shared")
    b = dpnp.zeros_like(a, sycl_queue=dpctl.SyclQueue())
    compiled = numba.njit(ask)
    assert compiled(a, b) == ask(a, b)
    assert compiled(a.get_array(), a) == ask(a.get_array(), a)


def test_a_copy_has_its_own_memory():
    compiled = numba.njit(lambda a: (a.copy(), a.copy(order="F"), a[:, 0].copy()))
    a = dpnp.arange(4).reshape(2, 2)
    found = compiled(a)
    a[...] = -1
    assert [each.tolist() for each in found] == [[[0, 1], [2, 3]], [[0, 1], [2, 3]], [0, 2]]
    assert_types_are_true(compiled, found)


def test_views():
    def views(a, n):
        rows = a[n], a[-1, 1:], a[:n], a[n:], a[n, ...], a[None, n], a[n:n], a[0, 0, 0, ...]
        steps = a[::-1], a[n::-1], a[:n:-1], a[::n], a[::-n], a[:, :, n:-n:1]
        return (*rows, *steps, a[:, n], a[1:-1, 1:-1], a[..., np.int8(n)], a[0].T)

    compiled, a = numba.njit(views), dpnp.arange(60).reshape(4, 3, 5)
    for source in (a, dpnp.asfortranarray(a)):
        found = compiled(source, 2)
        assert [each.tolist() for each in found] == [each.tolist() for each in views(source, 2)]
        assert_types_are_true(compiled, found)
    compiled(a, 2)[0][0, 0] = -1
    assert a[2, 0, 0] == -1
    with pytest.raises(IndexError):
        compiled(a, 9)


def test_creation():
    def make(a, n):
        return (
            dpnp.empty(n),
            dpnp.empty_like(a, order="C"),
            dpnp.zeros((n, 2), dtype=dpnp.int32, order="F", usm_type="shared"),
            dpnp.zeros(a.shape, dtype=a.dtype, sycl_queue=a.sycl_queue),
            dpnp.zeros(shape=(1, n), dtype=None, order="F", device=a.device),
            dpnp.ones(n, dtype="uint8", device=None),
            dpnp.ones((), dtype=bool),
            dpnp.full(n, 7),
            dpnp.full(n, n / 2),
            dpnp.full(n, fill_value=np.float32(n)),
            dpnp.full(n, n > 1),
            dpnp.full(n, 2, dtype=np.complex64),
            dpnp.zeros_like(a),
            dpnp.ones_like(a, dtype=int, shape=n),
            dpnp.full_like(a, 3, usm_type="host"),
        )

    a = dpnp.zeros((2, 3), dtype="f4", order="F", sycl_queue=dpctl.SyclQueue())
    compiled = numba.njit(make)
    found, expected = compiled(a, 3), make(a, 3)
    assert list(map(description, found)) == list(map(description, expected))
    assert [each.tolist() for each in found[2:]] == [each.tolist() for each in expected[2:]]
    assert_types_are_true(compiled, found)
    with pytest.raises(ValueError):
        compiled(a, -1)


def read_in_a_prange(a):
    total = 0.0
    for i in nx.prange(a.size):
        total += a[i]
    return total


def write_in_a_prange(a):
    for i in nx.prange(a.size):
        a[i] = i


def iterate(a):
    for x in a:
        return x


@pytest.mark.parametrize(
    ("function", "parallel"),
    [
        (lambda a: a[0], False),
        (lambda a: a[1:].sum(), False),
        (lambda a: 2 * a + 1, False),
        (lambda a: np.sum(a), False),
        (lambda a: float(a), False),
        (iterate, False),
        (write_in_a_prange, False),
        (write_in_a_prange, True),
        (read_in_a_prange, True),
    ],
)
def test_device_memory_is_out_of_reach(function, parallel):
    with pytest.raises(numba.TypingError, match="device memory"):
        numba.njit(function, parallel=parallel)(dpnp.zeros(3))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, name: a[0, 0], "too many"),
        (lambda a, name: a[a], "integers and slices"),
        (lambda a, name: dpnp.zeros([1, 2]), "an integer or a tuple"),
        (lambda a, name: dpnp.zeros(1, dtype=name), "must be a constant"),
        (lambda a, name: dpnp.zeros(1, colour=name), "colour"),
        (lambda a, name: dpnp.zeros_like(name), "takes a dpnp array"),
    ],
)
def test_misuse_is_named(function, message):
    with pytest.raises(numba.TypingError, match=message):
        numba.njit(function)(dpnp.zeros(3), "f4")
