"""The matrix product in three lines."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, K, M = (
    size(503, small=29, card=2039),
    size(499, small=31, card=2029),
    size(509, small=37, card=2053),
)


def make_arrays(rng):
    a, b = rng.random((N, K), np.float32), rng.random((K, M), np.float32)
    return [a, b, np.zeros((N, M), np.float32)]


def reference(a, b, c):
    return [a @ b]


def matmul(item, a, b, c):
    i, j = item.get_id(0), item.get_id(1)
    for k in range(a.shape[1]):
        c[i, j] += a[i, k] * b[k, j]


OPENCL = """
kernel void run(global const float *restrict a, global const float *restrict b,
                global float *restrict c) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= N || j >= M);
    float total = c[i * M + j];
    for (INDEX k = 0; k < K; k++)
        total += a[i * K + k] * b[k * M + j];
    c[i * M + j] = total;
}
"""

CASE = Case(make_arrays, reference, matmul, OPENCL, (N, M))
