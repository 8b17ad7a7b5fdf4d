"""What goes wrong inside a kernel is raised on the host."""

import inspect

import numpy as np
import pytest

import numba_ext as nx
from numba_ext import kernel_api as kapi
from tests.device import to_host, xp

TABLE = np.arange(4)


class OutOfFuelError(Exception):
    pass


def report(error):
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def line_of(function, text):
    lines, first = inspect.getsourcelines(function.py_func)
    return first + next(n for n, line in enumerate(lines) if text in line)


@nx.kernel
def access(item, a, way, index):
    private, local = nx.private.array(4, a.dtype), nx.local.array(4, a.dtype)
    if item.get_global_id(0) != 5:
        return
    if way == 0:
        a[index] = 1
    elif way == 1:
        a[0] = a[::-1][index]
    elif way == 2:
        a.reshape(1, 4)[0, index] += 1
    elif way == 3:
        private[index] = 1
    elif way == 4:
        local[index] = 1
    elif way == 5:
        a[0] = TABLE[index]
    elif way == 6:
        a.reshape(4, 1)[index][:] = 1
    else:
        kapi.AtomicRef(a, index).fetch_add(1)


def test_an_index_out_of_bounds_touches_nothing_and_says_where(call_kernel):
    texts = "a[index]", "[::-1]", "(1, 4)", "private[", "local[", "TABLE[", "(4, 1)", "AtomicRef"
    buffer = xp.zeros(20, dtype=np.int64)
    for way, text in enumerate(texts):
        for index in (4, -5, 2**40, -(2**63)):
            with pytest.raises(IndexError) as caught:
                call_kernel(access, nx.NdRange((8,), (4,)), buffer[8:12], way, index)
            message = str(caught.value)
            assert f"index {index} is out of bounds" in message
            for part in ("size 4", "'access'", "work-item (5,)", f"line {line_of(access, text)}"):
                assert part in message
    assert not to_host(buffer).any()
    call_kernel(access, nx.NdRange((8,), (4,)), buffer[8:12], 0, -4)
    assert to_host(buffer).nonzero()[0].tolist() == [8]


@pytest.mark.parametrize("items", [2, 300])
def test_an_index_that_overflows_back_into_bounds(launch, items):
    @nx.kernel
    def wrap(item, a, way, n):
        i = item.get_id(0)
        if way == 0:
            a[n * n * (i + 1)] = 1
        elif way == 1:
            a[(n << 32) + i] = 1
        else:
            a[np.uint64(n) * n + i] = 1

    a = np.zeros(items)
    for way in range(3):
        with pytest.raises(IndexError, match="beyond 64 bits"):
            launch(wrap, nx.Range(items), a, way, 2**32)
    assert not a.any()


OVERFLOWING = [
    "a[abs(n * n - i)] = 1",
    "a[-(n * n) // 2 + i] = 1",
    "a[(n * n + i) // n] = 1",
    "a[n * n + i if a[-1] == 0 else 0] = 1",
    "a[min(n * n, 3)] = 1",
    "a[np.int64(np.uint64(n * n))] = 1",
    "a[n ** (2 + i % 2)] = 1",
    "a[1 << (n >> 26)] = 1",
    "a[(n << 30) + (n << 30) + (n << 30) + (n << 30)] = 1",
    "a[(n << 30) - (-n << 30) - (-n << 31)] = 1",
    "j = n * n + i\n    if j < len(a): a[j] = 1",
    "j = 1\n    for _ in range(len(a) * 64): j *= 2\n    a[j] = 1",
    "for j in range(n * n, 9, i + 1):\n        if j: a[j] = 1",
    "if n == 2**32: a[n * n] = 1",
    "if i == 3: a[(i + 1) * 2**62] = 1",
    "a[np.int64(2**62) * 4] = 1",
]


def kernel_of(statements):
    namespace = {"np": np}
    exec(f"def kernel(item, a, n):\n    i = item.get_id(0)\n    {statements}", namespace)
    return nx.kernel(namespace["kernel"])


@pytest.mark.parametrize("statements", OVERFLOWING)
def test_overflow_is_followed_to_the_index(launch, statements):
    a = np.zeros(300)
    with pytest.raises(IndexError, match="beyond 64 bits"):
        launch(kernel_of(statements), nx.Range(300), a, 2**32)
    assert not a.any()


@pytest.mark.parametrize(
    "statements",
    [
        "a[n * n if a[-1] else i] += 1",
        "a[max(n * n - 1, i)] += 1",
        "a[(n * (n // 2 - 1) + i) - n * (n // 2 - 1)] += 1",
        # Doubling magnifies any rounding in the test for overflow.
        "j, m = int(a[-1]) + i, n - 5\n    for _ in range(200): j = 2 * j - m * (2 * j >= m)"
        "\n    a[j - j // m * m - j + i] += 1",
    ],
)
def test_arithmetic_that_is_large_or_not_chosen_is_no_overflow(launch, statements):
    a = np.zeros(301)
    launch(kernel_of(statements), nx.Range(300), a, 2**32)
    assert a.tolist() == [1] * 300 + [0]


def test_a_hash_may_wrap_before_it_is_reduced_to_an_index(launch):
    @nx.kernel
    def scatter(item, keys, out):
        i = item.get_id(0)
        mixed = keys[i] * 0x5851F42D4C957F2D
        out[i, mixed % 8] += 1
        out[i, (mixed >> 20) & 7] += 2

    keys, out = np.arange(100, 104), np.zeros((4, 8), np.int64)
    launch(scatter, nx.Range(4), keys, out)
    mixed = keys * 0x5851F42D4C957F2D
    np.testing.assert_array_equal(out, np.eye(8)[mixed % 8] + 2 * np.eye(8)[(mixed >> 20) & 7])


def test_boundscheck_can_be_turned_off():
    @nx.kernel(boundscheck=False)
    def beyond(item, a, index):
        a[index] = 1
        a[-1] = 2

    buffer = xp.zeros(4, dtype=np.int32)
    nx.call_kernel(beyond, nx.Range(1), buffer[:2], 3)
    assert to_host(buffer).tolist() == [0, 2, 0, 1]


@nx.kernel
def mistakes(item, a, way, zero):
    maybe = a[0] if zero else None
    if zero:
        unassigned = 1
    match way:
        case 0:
            a[0] = 1 // zero
        case 1:
            a[0] = a[1] % zero
        case 2:
            a[0] = a[1] / zero
        case 3:
            a[0] = (1, 2)[zero + 2]
        case 4:
            a[0] = len(range(0, 5, zero))
        case 5:
            a[::zero] = 1
        case 6:
            a[:2] = a[zero:3]
        case 7:
            a[0] = a.reshape(3, zero - 1)[0, 0]
        case 8:
            a[0], a[1] = a[zero:]
        case 9:
            a[0] = max(a[:zero])
        case 10:
            a[0] = a[:zero].min()
        case 11:
            a[0] = maybe + 1
        case 12:
            a[0] = maybe
        case 13:
            a[0] = unassigned
        case 14:
            a[0] = a[:2] @ a[zero:]
        case 15:
            a.reshape(2, 2).T.reshape(3)[zero] = 0
        case 16:
            a[0] = range(3)[zero + 3]
        case 17:
            a[0] = (1, 2).index(zero)
        case 18:
            a[0] = a[zero:].item()
        case 19:
            a[0] = 1 // 0
        case 20:
            a[0] = a.flat[zero + 4]


def test_mistakes_raise_pythons_kind_of_exception(launch):
    a = np.arange(4)
    kinds = dict.fromkeys(range(21), ValueError) | {13: UnboundLocalError}
    kinds |= dict.fromkeys((0, 1, 2, 19), ZeroDivisionError)
    kinds |= dict.fromkeys((3, 16, 20), IndexError) | dict.fromkeys((11, 12), TypeError)
    for way, kind in kinds.items():
        with pytest.raises(kind) as caught:
            launch(mistakes, nx.Range(1), a, way, 0)
        assert f"line {line_of(mistakes, f'case {way}:') + 1}" in report(caught.value)
    assert a.tolist() == [0, 1, 2, 3]


def test_raise_and_assert_keep_the_users_exception(launch):
    @nx.device_func
    def burn(fuel):
        if fuel == 1:
            raise OutOfFuelError("only", fuel, 0.5 * fuel, fuel > 0)
        assert fuel != 2, "two {} %s"
        assert fuel > 3 or fuel < 0
        if fuel == 4:
            raise StopIteration
        if fuel == 5:
            raise KeyError("odd" if fuel % 2 else "even") from None
        return fuel

    @nx.kernel
    def fly(item, a):
        a[0] = burn(a[0]) + 1

    errors = OutOfFuelError("only", 1, 0.5, True), AssertionError("two {} %s"), AssertionError()
    for fuel, expected in enumerate((*errors, StopIteration(), KeyError("odd")), 1):
        with pytest.raises(type(expected)) as caught:
            launch(fly, nx.Range(1), np.array([fuel]))
        assert caught.value.args == expected.args
        assert "'fly'" in report(caught.value)
    launch(fly, nx.Range(1), a := np.array([6]))
    assert a[0] == 7


def test_of_many_failures_one_whole_report_arrives(launch):
    @nx.kernel
    def fail(item, a):
        i, j = item.get_id(0), item.get_id(1)
        if (i + j) % 2:
            raise ValueError(i, j, i * j)
        raise KeyError(i, j, i + j)

    for _ in range(20):
        with pytest.raises((ValueError, KeyError)) as caught:
            launch(fail, nx.Range(300, 300), np.zeros(1))
        i, j, derived = caught.value.args
        assert (caught.type, derived) == ((ValueError, i * j) if (i + j) % 2 else (KeyError, i + j))
        assert f"work-item ({i}, {j})" in report(caught.value)
