"""One step of particles in a box, which bounce off its walls."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, STEP = size(500_009, small=1009, card=20_000_003), 0.125


def make_arrays(rng):
    given = [rng.random((N, 3), np.float32), rng.standard_normal((N, 3), np.float32)]
    return [*given, *map(np.zeros_like, given)]


def reference(x, v, next_x, next_v):
    moved = x + np.float32(STEP) * v
    return [moved.clip(0, 1), np.where((moved < 0) | (moved > 1), -v, v)]


def bounce(item, x, v, next_x, next_v):
    i = item.get_id(0)
    for d in range(x.shape[1]):
        next_x[i, d] = x[i, d] + STEP * v[i, d]
        next_v[i, d] = v[i, d]
        if next_x[i, d] < 0 or next_x[i, d] > 1:
            next_x[i, d] = min(max(next_x[i, d], 0.0), 1.0)
            next_v[i, d] = -v[i, d]


OPENCL = """
kernel void run(global const float *restrict x, global const float *restrict v,
                global float *restrict next_x, global float *restrict next_v) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    for (int d = 0; d < 3; d++) {
        INDEX k = 3 * i + d;
        next_x[k] = x[k] + STEP * v[k];
        next_v[k] = v[k];
        if (next_x[k] < 0 || next_x[k] > 1) {
            next_x[k] = min(max(next_x[k], 0.0f), 1.0f);
            next_v[k] = -v[k];
        }
    }
}
"""

CASE = Case(make_arrays, reference, bounce, OPENCL, (N,), streams=True)
