"""A banded sparse matrix in ELLPACK form, whose short rows are padded with -1, times a vector."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, SLOTS, BAND = size(200_003, small=101, card=4_000_037), 19, 1000


def make_arrays(rng):
    columns = (np.arange(N) + rng.integers(-BAND, BAND, (SLOTS, N))) % N
    columns[np.arange(SLOTS)[:, None] >= rng.integers(SLOTS - 4, SLOTS + 1, N)] = -1
    entries, x = rng.random((SLOTS, N), np.float32), rng.random(N, np.float32)
    return [columns.astype(np.int32), entries, x, np.zeros(N, np.float32)]


def reference(columns, entries, x, y):
    return [(entries * x[columns]).sum(axis=0, where=columns >= 0)]


def ell(item, columns, entries, x, y):
    row = item.get_id(0)
    total = 0.0
    for k in range(columns.shape[0]):
        column = columns[k, row]
        if column >= 0:
            total += entries[k, row] * x[column]
    y[row] = total


OPENCL = """
kernel void run(global const int *restrict columns, global const float *restrict entries,
                global const float *restrict x, global float *restrict y) {
    INDEX row = get_global_id(0);
    GUARD(row >= N);
    float total = 0;
    for (INDEX k = 0; k < SLOTS; k++) {
        int column = columns[k * N + row];
        if (column >= 0)
            total += entries[k * N + row] * x[column];
    }
    y[row] = total;
}
"""

CASE = Case(make_arrays, reference, ell, OPENCL, (N,), indices_from_data=True)
