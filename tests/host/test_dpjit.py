"""What `dpjit` does with the arrays of any device."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

import numba_ext as nx
from numba_ext import config
from tests.device import to_host, xp


@nx.kernel
def add(item, a, amount):
    a[item.get_id(0)] += amount


def test_arrays_are_passed_swapped_sliced_and_returned():
    @nx.dpjit
    def run(pair, steps):
        a, b = pair
        for step in range(steps):
            nx.call_kernel(add, nx.Range(a.size - 1), a[1:], step)
            a, b = b, a
        nx.call_kernel_async(add, nx.Range(b.shape[0]), [], b, 10)[1].wait()
        return a

    a, b = xp.zeros(3, dtype="f4"), xp.zeros(3, dtype="f4")
    assert run((a, b), 3) is b
    assert (to_host(a).tolist(), to_host(b).tolist()) == ([10, 12, 12], [0, 1, 1])


def test_tensors_are_known_to_dpjit_and_to_no_other_dispatcher(monkeypatch):
    import torch

    def run(pair):
        add[len(pair[0]) - 1](pair[0][1:], pair[1].shape[0])
        return pair[0]

    monkeypatch.setattr(config, "SIMULATOR", True)
    tensor = torch.zeros(3)
    assert nx.dpjit(run)((tensor, torch.zeros(5))) is tensor
    assert tensor.tolist() == [0, 5, 5]
    with pytest.raises(numba.TypingError, match="Cannot determine Numba type"):
        numba.njit(lambda a: a)(tensor)
    assert nx.dpjit(lambda a: a[1])(tensor) == 5


def test_two_bare_sizes_are_refused_as_in_python():
    with pytest.raises(TypeError, match="from_grid"):
        nx.dpjit(lambda a: add[4, 2](a, 1))(xp.zeros(4))


@pytest.fixture(scope="module")
def overrun_in_rows():
    @nx.dpjit(parallel=True, nogil=True)
    def run(a, extra):
        total = 0
        for row in nx.prange(len(extra)):
            add[a.shape[1] + extra[row]](a[np.int64(row)], 1)
            total += 1
        return total

    return run


@pytest.mark.parametrize("extra", [[1, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 1]], ids=str)
def test_a_failed_launch_in_a_parallel_loop_raises(overrun_in_rows, extra, capfd):
    a = xp.zeros((4, 2), dtype="f4")
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        overrun_in_rows(a, np.array(extra))
    assert overrun_in_rows(a, np.zeros(4, int)) == 4
    # PoCL forks for its linker, of which Numba's threading layer may say something.
    assert "Error" not in "".join(capfd.readouterr())


def test_the_error_of_a_parallel_loop_goes_to_its_own_thread(overrun_in_rows):
    def fails(extra):
        try:
            overrun_in_rows(xp.zeros((4, 2), dtype="f4"), np.array([0, 0, 0, extra]))
        except IndexError:
            return 1
        return 0

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fails, [0, 1] * 20)) == [0, 1] * 20


def test_a_parallel_loop_of_numbers_can_still_be_cached(tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @nx.dpjit(parallel=True, cache=True)
    def total(a):
        result = 0.0
        for i in nx.prange(a.size):
            result += a[i]
        return result

    assert total(np.ones(5)) == 5
    assert list(tmp_path.rglob("*.nbc")) and not recwarn.list


def test_what_numba_can_compile_is_still_compiled():
    @nx.dpjit(locals={"total": numba.uint8})
    def run(a, numbers):
        total = 0
        for number in numbers:
            total += number
        return a[1:], total

    assert run(xp.zeros(3), np.array([200, 100]))[1] == 44
    assert len(run.signatures) == 1
