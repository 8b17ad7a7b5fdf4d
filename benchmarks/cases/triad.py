"""STREAM's triad: bound by memory."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(8_000_009, small=1009, card=67_000_019)
FACTOR = 3.0


def make_arrays(rng):
    return [rng.random(N, np.float32), rng.random(N, np.float32), np.zeros(N, np.float32)]


def reference(a, b, c):
    return [a + FACTOR * b]


def triad(item, a, b, c):
    i = item.get_id(0)
    c[i] = a[i] + FACTOR * b[i]


OPENCL = """
kernel void run(global const float *restrict a, global const float *restrict b,
                global float *restrict c) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    c[i] = a[i] + FACTOR * b[i];
}
"""

CASE = Case(make_arrays, reference, triad, OPENCL, (N,), streams=True)
