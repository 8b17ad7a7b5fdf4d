"""Each row of a table, shifted to mean 0 and scaled to variance 1, and then weighted."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, WIDTH = size(3001, small=7, card=100_003), size(389, small=131, card=389)


def make_arrays(rng):
    x = rng.random((ROWS, WIDTH), np.float32)
    return [x, rng.random(WIDTH, np.float32), np.zeros_like(x)]


def reference(x, gain, out):
    centred = x - x.mean(axis=1, keepdims=True, dtype=float)
    return [gain * centred / centred.std(axis=1, keepdims=True)]


def layer_norm(item, x, gain, out):
    i = item.get_id(0)
    total = 0.0
    for k in range(x.shape[1]):
        total += x[i, k]
    mean, squares = total / x.shape[1], 0.0
    for k in range(x.shape[1]):
        squares += (x[i, k] - mean) ** 2
    scale = 1.0 / math.sqrt(squares / x.shape[1])
    for k in range(x.shape[1]):
        out[i, k] = (x[i, k] - mean) * scale * gain[k]


OPENCL = """
kernel void run(global const float *restrict x, global const float *restrict gain,
                global float *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= ROWS);
    float total = 0, squares = 0;
    for (INDEX k = 0; k < WIDTH; k++) total += x[i * WIDTH + k];
    float mean = total / WIDTH;
    for (INDEX k = 0; k < WIDTH; k++)
        squares += (x[i * WIDTH + k] - mean) * (x[i * WIDTH + k] - mean);
    float scale = 1 / sqrt(squares / WIDTH);
    for (INDEX k = 0; k < WIDTH; k++)
        out[i * WIDTH + k] = (x[i * WIDTH + k] - mean) * scale * gain[k];
}
"""

CASE = Case(make_arrays, reference, layer_norm, OPENCL, (ROWS,))
