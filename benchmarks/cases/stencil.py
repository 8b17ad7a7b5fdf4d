"""A 5-point stencil, guarded at the edges."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M = size(3067, small=31, card=8191), size(3079, small=37, card=8209)


def make_arrays(rng):
    return [rng.random((N, M), np.float32), np.zeros((N, M), np.float32)]


def reference(u, out):
    inner = u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return [np.pad(0.2 * inner, 1)]


def stencil(item, u, out):
    i, j = item.get_id(0), item.get_id(1)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


OPENCL = """
kernel void run(global const float *restrict u, global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0), at = i * M + j;
    if (0 < i && i < N - 1 && 0 < j && j < M - 1)
        out[at] = 0.2f * (u[at] + u[at - M] + u[at + M] + u[at - 1] + u[at + 1]);
}
"""

CASE = Case(make_arrays, reference, stencil, OPENCL, (N, M), streams=True)
