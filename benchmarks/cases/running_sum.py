"""The running sum along each row, with one work-item for each row."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M = size(5003, small=31, card=100_003), size(397, small=37, card=397)


def make_arrays(rng):
    return [rng.random((N, M), np.float32), np.zeros((N, M), np.float32)]


def reference(a, out):
    return [a.cumsum(axis=1)]


def running_sum(item, a, out):
    i = item.get_id(0)
    total = 0.0
    for j in range(a.shape[1]):
        total += a[i, j]
        out[i, j] = total


OPENCL = """
kernel void run(global const float *restrict a, global float *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float total = 0;
    for (INDEX j = 0; j < M; j++)
        out[i * M + j] = total += a[i * M + j];
}
"""

CASE = Case(make_arrays, reference, running_sum, OPENCL, (N,), streams=True)
