"""A launch computes with what the kernel's names mean now."""

import dataclasses
from types import SimpleNamespace

import numba
import numpy as np
import pytest

import numba_ext as nx

SETUP = """
    SCALE = 1
    TABLES = (np.array([0.0, 0.0])[::-1],)
    class Settings: offset = 0
    options = SimpleNamespace(inner=SimpleNamespace(shift=0))
    def make(step):
        def set_step(value):
            nonlocal step
            step = value
        return nx.device_func(lambda: step), set_step
    stepper, set_step = make(0)
    @numba.njit
    def deep(x=0): return x
    @nx.device_func
    def helper(): return deep() + stepper() + TABLES[0][1]
    @nx.kernel(cache=cache)
    def k(item, out):
        out[0] = abs(SCALE) + Settings.offset + options.inner.shift + helper()
    """
EDITS = [
    "SCALE = 2",
    "TABLES[0][1] += 1",
    "TABLES = (TABLES[0] + 1,)",
    "Settings.offset = 1",
    "options.inner.shift = 1",
    "set_step(1)",
    "deep = numba.njit(lambda x=1: x)",
    "deep.py_func.__defaults__ = (2,)",
    "deep.py_func.__code__ = (lambda x: x + 1).__code__",
    "abs = nx.device_func(lambda x: x + 1)",
]


@pytest.mark.parametrize("cache", [False, True])
def test_every_edit_is_seen(cache, cell, result):
    names = {"nx": nx, "np": np, "numba": numba, "SimpleNamespace": SimpleNamespace, "cache": cache}
    kernel = cell(SETUP, names)["k"]
    assert result(kernel) == 1
    for expected, edit in enumerate(EDITS, 2):
        cell(edit, names)
        assert (edit, result(kernel), result(kernel)) == (edit, expected, expected)
    assert kernel.cache_info().misses == 1 + len(EDITS)


def test_only_a_different_value_recompiles(cell, result):
    names = cell("""
        X = 0.0
        @nx.kernel
        def k(item, out): out[0] = 1 / X
        """)
    found = []
    for names["X"] in (0.0, float("0"), -0.0):
        found.append(result(names["k"]))
    assert (found, names["k"].cache_info().misses) == ([np.inf, np.inf, -np.inf], 2)
    del names["X"]
    with pytest.raises(NameError, match="'X' is not defined"):
        result(names["k"])


def test_an_attribute_of_a_module_or_a_property_is_seen(write_module, result):
    @dataclasses.dataclass
    class Grid:
        step: int

        @property
        def table(self):
            return np.arange(2) * self.step

    settings, grid = write_module("settings", "SIZE = 1"), Grid(10)

    @nx.kernel
    def kernel(item, out):
        out[0] = settings.SIZE + grid.table[1]

    assert (result(kernel), result(kernel), kernel.cache_info().misses) == (11, 11, 1)
    settings.SIZE = 2
    assert result(kernel) == 12
    grid.step = 20
    assert result(kernel) == 22


def test_a_request_goes_stale_too(cell, result):
    names = cell("""
        UNROLL = True
        @nx.kernel
        def k(item, out, n):
            for j in (nx.static_range if UNROLL else range)(n): out[0] += j
        """)
    assert result(names["k"], 3) == 3
    names["UNROLL"] = False
    assert [result(names["k"], n) for n in (4, 5)] == [6, 10]
    assert len(names["k"].signatures) == 1
