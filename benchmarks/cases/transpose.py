"""A transpose: either the loads or the stores have a stride."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M = size(2039, small=31, card=8191), size(2053, small=37, card=8209)


def make_arrays(rng):
    return [rng.random((N, M), np.float32), np.zeros((M, N), np.float32)]


def reference(a, out):
    return [a.T]


def transpose(item, a, out):
    i, j = item.get_id(0), item.get_id(1)
    out[j, i] = a[i, j]


OPENCL = """
kernel void run(global const float *restrict a, global float *restrict out) {
    INDEX i = get_global_id(0), j = get_global_id(1);
    GUARD(i >= N || j >= M);
    out[j * N + i] = a[i * M + j];
}
"""

CASE = Case(make_arrays, reference, transpose, OPENCL, (N, M), first_id_is_fast=True, streams=True)
