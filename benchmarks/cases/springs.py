"""Many stiff springs, each stepped through time by the semi-implicit Euler method."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, STEPS = size(50_021, small=101, card=4_000_037), 199


def make_arrays(rng):
    start = rng.random((N, 2), np.float32)
    return [start, np.zeros_like(start)]


def reference(start, end):
    x, v = start.T.astype(float)
    for _ in range(STEPS):
        v = v - 0.01 * (x + x * x * x + 0.1 * v)
        x = x + 0.01 * v
    return [np.stack([x, v], axis=1)]


def springs(item, start, end):
    i = item.get_id(0)
    x, v = start[i, 0], start[i, 1]
    for _ in range(STEPS):
        v -= 0.01 * (x + x * x * x + 0.1 * v)
        x += 0.01 * v
    end[i, 0], end[i, 1] = x, v


OPENCL = """
kernel void run(global const float *restrict start, global float *restrict end) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float x = start[2 * i], v = start[2 * i + 1];
    for (int step = 0; step < STEPS; step++) {
        v -= 0.01f * (x + x * x * x + 0.1f * v);
        x += 0.01f * v;
    }
    end[2 * i] = x;
    end[2 * i + 1] = v;
}
"""

CASE = Case(make_arrays, reference, springs, OPENCL, (N,))
