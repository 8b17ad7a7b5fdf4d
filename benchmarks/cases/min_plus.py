"""The min-plus product, a step towards the shortest paths between all pairs of nodes."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(401, small=31, card=1021)


def make_arrays(rng):
    return [rng.random((N, N), np.float32), np.zeros((N, N), np.float32)]


def reference(d, out):
    return [np.array([(row[:, None] + d).min(axis=0) for row in d])]


def min_plus(item, d, out):
    i, j = item.get_id(0), item.get_id(1)
    shortest = math.inf
    for k in range(len(d)):
        shortest = min(shortest, d[i, k] + d[k, j])
    out[i, j] = shortest


OPENCL = """
kernel void run(global const float *restrict d, global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= N || j >= N);
    float shortest = INFINITY;
    for (INDEX k = 0; k < N; k++) {
        float length = d[i * N + k] + d[k * N + j];
        shortest = length < shortest ? length : shortest;
    }
    out[i * N + j] = shortest;
}
"""

CASE = Case(make_arrays, reference, min_plus, OPENCL, (N, N))
