"""The Euclidean distance between every pair of points from two sets."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M, DIMS = size(2039, small=31, card=8191), size(2053, small=37, card=8209), 3


def make_arrays(rng):
    x, y = rng.random((N, DIMS), np.float32), rng.random((M, DIMS), np.float32)
    return [x, y, np.zeros((N, M), np.float32)]


def reference(x, y, out):
    return [np.sqrt(sum((x[:, d, None] - y[:, d]) ** 2 for d in range(DIMS)))]


def pairwise(item, x, y, out):
    i, j = item.get_id(0), item.get_id(1)
    total = 0.0
    for d in range(x.shape[1]):
        difference = x[i, d] - y[j, d]
        total += difference * difference
    out[i, j] = math.sqrt(total)


OPENCL = """
kernel void run(global const float *restrict x, global const float *restrict y,
                global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= N || j >= M);
    float total = 0;
    for (INDEX d = 0; d < DIMS; d++) {
        float difference = x[i * DIMS + d] - y[j * DIMS + d];
        total += difference * difference;
    }
    out[i * M + j] = sqrt(total);
}
"""

CASE = Case(make_arrays, reference, pairwise, OPENCL, (N, M))
