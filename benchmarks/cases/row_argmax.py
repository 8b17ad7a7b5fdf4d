"""The place of the largest number in each row."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M = size(10_007, small=31, card=200_003), size(331, small=37, card=331)


def make_arrays(rng):
    return [rng.random((N, M), np.float32), np.zeros(N, np.int32)]


def reference(a, out):
    return [a.argmax(axis=1)]


def row_argmax(item, a, out):
    i = item.get_id(0)
    best = 0
    for j in range(1, a.shape[1]):
        if a[i, j] > a[i, best]:
            best = j
    out[i] = best


OPENCL = """
kernel void run(global const float *restrict a, global int *restrict out) {
    INDEX i = get_global_id(0), best = 0;
    GUARD(i >= N);
    for (INDEX j = 1; j < M; j++)
        if (a[i * M + j] > a[i * M + best])
            best = j;
    out[i] = best;
}
"""

CASE = Case(make_arrays, reference, row_argmax, OPENCL, (N,), streams=True)
