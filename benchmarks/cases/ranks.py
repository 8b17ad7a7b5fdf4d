"""The rank of each number in its row, by counting those that come before it."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, N = size(211, small=7, card=20_011), size(307, small=131, card=307)


def make_arrays(rng):
    x = rng.integers(1000, size=(ROWS, N)).astype(np.float32)
    return [x, np.zeros((ROWS, N), np.int32)]


def reference(x, out):
    return [x.argsort(kind="stable").argsort()]


def ranks(item, x, out):
    i, j = item.get_id(0), item.get_id(1)
    rank = 0
    for k in range(x.shape[1]):
        if x[i, k] < x[i, j] or (x[i, k] == x[i, j] and k < j):
            rank += 1
    out[i, j] = rank


OPENCL = """
kernel void run(global const float *restrict x, global int *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= ROWS || j >= N);
    int rank = 0;
    for (INDEX k = 0; k < N; k++)
        if (x[i * N + k] < x[i * N + j] || (x[i * N + k] == x[i * N + j] && k < j)) rank++;
    out[i * N + j] = rank;
}
"""

CASE = Case(make_arrays, reference, ranks, OPENCL, (ROWS, N))
