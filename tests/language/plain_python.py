"""Compare a kernel with the same function run as plain Python on NumPy arrays."""

import numpy as np

import numba_ext as nx

ITEMS = 8


def sample():
    """Small integers with repeats, zeros and both signs: a row for each work-item."""
    return np.random.default_rng(7).integers(-4, 9, (ITEMS, 6))


def assert_like_python(launch, function, data=None, dtype=np.int64):
    """`function(i, row, out)` gets a work-item's id, its row of `data`, and a row to fill."""
    data = sample() if data is None else data
    helper = nx.device_func(function)

    @nx.kernel
    def each_row(item, rows, outs):
        i = item.get_id(0)
        helper(i, rows[i], outs[i])

    expected = data.copy(), np.full((len(data), 32), -99, dtype)
    actual = tuple(each.copy() for each in expected)
    for i, (row, out) in enumerate(zip(*expected, strict=True)):
        function(i, row, out)
    assert (expected[1] != -99).any() or (expected[0] != data).any()
    launch(each_row, nx.Range(len(data)), *actual)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


class Cases(list):
    """A decorator that collects functions, for `parametrize`."""

    def __call__(self, function):
        self.append(function)
        return function
