"""A tuned binary gives the same answers, and runs only for the launches that it was tuned for."""

import numpy as np
import pytest

import numba_ext as nx
from tests.device import to_host, xp
from tests.generated import binaries_of, llvm_of

N = 512


def test_short_rows_are_compiled_in_until_there_are_enough_binaries():
    @nx.kernel
    def gram(item, a, out):
        for j in range(a.shape[1]):
            for k in range(a.shape[1]):
                out[item.get_id(0)] += a[item.get_id(0), j] * a[item.get_id(0), k]

    for width in (3, *range(20), 3):
        host, out = np.arange(N * width).reshape(N, width), xp.zeros(N, dtype="i8")
        nx.call_kernel(gram, nx.Range(N), xp.asarray(host), out)
        np.testing.assert_array_equal(to_host(out), host.sum(axis=1) ** 2)
    modules = binaries_of(gram)
    assert "shape" not in modules[0] and "shape" in modules[-1]
    assert len(modules) <= 6


@pytest.mark.parametrize("shared_first", [False, True])
def test_arrays_are_taken_to_be_apart_only_when_they_are(shared_first):
    @nx.kernel
    def accumulate(item, source, target, rounds):
        for _ in range(rounds):
            target[item.get_id(0)] += source[item.get_id(0)]

    for shared in (shared_first, not shared_first, shared_first):
        target = xp.ones(N, dtype="i8")
        source = target[:] if shared else xp.ones(N, dtype="i8")
        nx.call_kernel(accumulate, nx.Range(N), source, target, 20)
        np.testing.assert_array_equal(to_host(target), 2**20 if shared else 21)
    assert ("noalias" in llvm_of(accumulate)) == (not shared_first)


@pytest.mark.parametrize("size", [1, 12, 20, 300])
def test_a_value_left_by_nested_loops_in_the_last_items_of_a_group(on_device, size):
    """Intel's driver gets this wrong on AVX-512, unless one of its passes is turned off."""

    @nx.kernel
    def last(item, a, out):
        x = 0
        for value in a:
            for _ in range(3):
                x = value
        out[item.get_id(0)] = x

    a, out = np.arange(5, 25), np.zeros(size, int)
    on_device(last, nx.Range(size), a, out)
    np.testing.assert_array_equal(out, a[-1])


def test_a_negative_dividend_that_a_guard_keeps_out_does_not_trap(on_device):
    @nx.kernel
    def divide(item, out, n, m):
        i = item.get_id(0)
        if i % 2 <= (x := (i + i % 4) // m):
            out[i] = (x - i % 2) % n

    on_device(divide, nx.Range(N), out := np.zeros(N, int), -256, 4)
    gaps = [(i + i % 4) // 4 - i % 2 for i in range(N)]
    assert out.tolist() == [x % -256 if x >= 0 else 0 for x in gaps]


@pytest.mark.parametrize("divisor", [8, N, N - 1, -7, 3**25])
@pytest.mark.parametrize("start", [-N, -N - 1, N, N + 1, 2 * N, 2 * N + 1, 2**31 - N, -(2**63)])
def test_each_way_of_dividing_gives_pythons_answer(on_device, start, divisor):
    @nx.kernel
    def divide(item, out, start, n, constant: nx.constexpr):
        x = start + (i := item.get_id(0))
        out[0, i], out[1, i], out[2, i], out[3, i] = x // n, x % n, x // constant, x % constant

    out = np.zeros((4, N), int)
    on_device(divide, nx.Range(N), out, start, divisor, divisor)
    assert out.T.tolist() == [[*divmod(start + i, divisor)] * 2 for i in range(N)]
