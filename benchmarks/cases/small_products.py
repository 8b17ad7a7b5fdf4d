"""The products of many pairs of 5 x 5 matrices, with one work-item for each element."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, SIDE = size(40_009, small=41, card=60_013), 5


def make_arrays(rng):
    return [*rng.random((2, N, SIDE, SIDE), np.float32), np.zeros((N, SIDE, SIDE), np.float32)]


def reference(a, b, c):
    return [a @ b]


def small_products(item, a, b, c):
    n, i, j = item.get_id(0), item.get_id(1), item.get_id(2)
    total = 0.0
    for k in range(a.shape[2]):
        total += a[n, i, k] * b[n, k, j]
    c[n, i, j] = total


OPENCL = """
kernel void run(global const float *restrict a, global const float *restrict b,
                global float *restrict c) {
    INDEX n = get_global_id(2), i = get_global_id(1), j = get_global_id(0);
    GUARD(n >= N || i >= SIDE || j >= SIDE);
    float total = 0;
    for (int k = 0; k < SIDE; k++)
        total += a[(n * SIDE + i) * SIDE + k] * b[(n * SIDE + k) * SIDE + j];
    c[(n * SIDE + i) * SIDE + j] = total;
}
"""

CASE = Case(make_arrays, reference, small_products, OPENCL, (N, SIDE, SIDE))
