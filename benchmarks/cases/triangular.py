"""The product of a lower triangular matrix and a full one."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M = size(409, small=29, card=4099), size(331, small=37, card=4093)


def make_arrays(rng):
    lower = np.tril(rng.random((N, N)))
    return [lower, rng.random((N, M)), np.zeros((N, M))]


def reference(lower, b, out):
    return [lower @ b]


def triangular(item, lower, b, out):
    i, j = item.get_id(0), item.get_id(1)
    total = 0.0
    for k in range(i + 1):
        total += lower[i, k] * b[k, j]
    out[i, j] = total


OPENCL = """
kernel void run(global const double *restrict lower, global const double *restrict b,
                global double *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= N || j >= M);
    double total = 0;
    for (INDEX k = 0; k <= i; k++) total += lower[i * N + k] * b[k * M + j];
    out[i * M + j] = total;
}
"""

CASE = Case(make_arrays, reference, triangular, OPENCL, (N, M))
