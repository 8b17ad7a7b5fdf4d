"""A dense matrix times a vector, with one work-item for each row."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M = size(3001, small=31, card=65_537), size(2003, small=37, card=1021)


def make_arrays(rng):
    return [rng.random((N, M), np.float32), rng.random(M, np.float32), np.zeros(N, np.float32)]


def reference(a, x, y):
    return [a @ x]


def matvec(item, a, x, y):
    i = item.get_id(0)
    total = 0.0
    for j in range(a.shape[1]):
        total += a[i, j] * x[j]
    y[i] = total


OPENCL = """
kernel void run(global const float *restrict a, global const float *restrict x,
                global float *restrict y) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float total = 0;
    for (INDEX j = 0; j < M; j++)
        total += a[i * M + j] * x[j];
    y[i] = total;
}
"""

CASE = Case(make_arrays, reference, matvec, OPENCL, (N,), streams=True)
