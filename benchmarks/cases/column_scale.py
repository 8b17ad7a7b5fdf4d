"""Each column of a table over its root mean square, with one work-item for each column."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, COLUMNS = size(2003, small=31, card=503), size(1009, small=37, card=100_003)


def make_arrays(rng):
    return [rng.random((ROWS, COLUMNS), np.float32), np.zeros((ROWS, COLUMNS), np.float32)]


def reference(a, out):
    return [a / np.sqrt((a.astype(float) ** 2).mean(axis=0))]


def column_scale(item, a, out):
    j = item.get_id(0)
    total = 0.0
    for i in range(a.shape[0]):
        total += a[i, j] ** 2
    scale = math.sqrt(total / a.shape[0])
    for i in range(a.shape[0]):
        out[i, j] = a[i, j] / scale


OPENCL = """
kernel void run(global const float *restrict a, global float *restrict out) {
    INDEX j = get_global_id(0);
    GUARD(j >= COLUMNS);
    float total = 0;
    for (INDEX i = 0; i < ROWS; i++)
        total += a[i * COLUMNS + j] * a[i * COLUMNS + j];
    float scale = sqrt(total / ROWS);
    for (INDEX i = 0; i < ROWS; i++)
        out[i * COLUMNS + j] = a[i * COLUMNS + j] / scale;
}
"""

CASE = Case(make_arrays, reference, column_scale, OPENCL, (COLUMNS,), streams=True)
