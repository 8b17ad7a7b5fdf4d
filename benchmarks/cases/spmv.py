"""A sparse matrix, in compressed rows of 8 to 24 entries, times a vector."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(200_003, small=101, card=4_000_037)


def make_arrays(rng):
    starts = np.append(0, rng.integers(8, 25, N).cumsum()).astype(np.int32)
    columns = rng.integers(N, size=starts[-1], dtype=np.int32)
    entries, x = rng.random(starts[-1], np.float32), rng.random(N, np.float32)
    return [starts, columns, entries, x, np.zeros(N, np.float32)]


def reference(starts, columns, entries, x, y):
    return [np.add.reduceat(entries * x[columns], starts[:-1])]


def spmv(item, starts, columns, entries, x, y):
    row = item.get_id(0)
    total = 0.0
    for k in range(starts[row], starts[row + 1]):
        total += entries[k] * x[columns[k]]
    y[row] = total


OPENCL = """
kernel void run(global const int *restrict starts, global const int *restrict columns,
                global const float *restrict entries, global const float *restrict x,
                global float *restrict y) {
    INDEX row = get_global_id(0);
    GUARD(row >= N);
    float total = 0;
    for (INDEX k = starts[row], end = starts[row + 1]; k < end; k++)
        total += entries[k] * x[columns[k]];
    y[row] = total;
}
"""

CASE = Case(make_arrays, reference, spmv, OPENCL, (N,), indices_from_data=True)
