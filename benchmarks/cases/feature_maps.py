"""A layer of a convolutional network: 3 x 3 filters over many channels, and a ReLU."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

INPUTS, OUTPUTS = size(19, small=3, card=67), size(29, small=5, card=131)
HEIGHT, WIDTH = size(61, small=11, card=251), size(89, small=19, card=257)


def make_arrays(rng):
    x = rng.random((INPUTS, HEIGHT + 2, WIDTH + 2), np.float32)
    weights = rng.standard_normal((OUTPUTS, INPUTS, 3, 3), np.float32)
    return [x, weights, np.zeros((OUTPUTS, HEIGHT, WIDTH), np.float32)]


def reference(x, weights, out):
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), (3, 3), (1, 2))
    return [np.maximum(np.tensordot(weights, windows, ((1, 2, 3), (0, 3, 4))), 0)]


def feature_maps(item, x, weights, out):
    o, i, j = item.get_id(0), item.get_id(1), item.get_id(2)
    total = 0.0
    for c in range(x.shape[0]):
        for di in range(3):
            for dj in range(3):
                total += weights[o, c, di, dj] * x[c, i + di, j + dj]
    out[o, i, j] = max(total, 0.0)


OPENCL = """
kernel void run(global const float *restrict x, global const float *restrict weights,
                global float *restrict out) {
    INDEX o = get_global_id(2), i = get_global_id(1), j = get_global_id(0);
    GUARD(o >= OUTPUTS || i >= HEIGHT || j >= WIDTH);
    float total = 0;
    for (int c = 0; c < INPUTS; c++)
        for (int di = 0; di < 3; di++)
            for (int dj = 0; dj < 3; dj++)
                total += weights[((o * INPUTS + c) * 3 + di) * 3 + dj]
                         * x[(c * (HEIGHT + 2) + i + di) * (WIDTH + 2) + j + dj];
    out[(o * HEIGHT + i) * WIDTH + j] = total > 0 ? total : 0;
}
"""

CASE = Case(make_arrays, reference, feature_maps, OPENCL, (OUTPUTS, HEIGHT, WIDTH))
