"""A Gaussian kernel density estimate of scattered points, on a grid."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, COLUMNS, POINTS = (
    size(149, small=23, card=1009),
    size(151, small=29, card=1013),
    size(409, small=31, card=409),
)
SHARPNESS = 20.0


def make_arrays(rng):
    ys, xs = (np.linspace(0, 1, n, dtype=np.float32) for n in (ROWS, COLUMNS))
    return [rng.random((POINTS, 2), np.float32), ys, xs, np.zeros((ROWS, COLUMNS), np.float32)]


def reference(points, ys, xs, out):
    down, across = (
        np.exp(-SHARPNESS * (g[:, None] - p.astype(float)) ** 2)
        for g, p in [(ys, points[:, 0]), (xs, points[:, 1])]
    )
    return [down @ across.T]


def density(item, points, ys, xs, out):
    j, i = item.get_id(0), item.get_id(1)
    for p in range(len(points)):
        dy, dx = ys[i] - points[p, 0], xs[j] - points[p, 1]
        out[i, j] += math.exp(-SHARPNESS * (dy * dy + dx * dx))


OPENCL = """
kernel void run(global const float *restrict points, global const float *restrict ys,
                global const float *restrict xs, global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= ROWS || j >= COLUMNS);
    float total = out[i * COLUMNS + j];
    for (INDEX p = 0; p < POINTS; p++) {
        float dy = ys[i] - points[2 * p], dx = xs[j] - points[2 * p + 1];
        total += exp(-SHARPNESS * (dy * dy + dx * dx));
    }
    out[i * COLUMNS + j] = total;
}
"""

CASE = Case(make_arrays, reference, density, OPENCL, (COLUMNS, ROWS), first_id_is_fast=True)
