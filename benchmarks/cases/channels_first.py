"""A batch of images, from channels last to channels first, less each channel's mean."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

IMAGES, CHANNELS = size(7, small=2, card=211), 11
HEIGHT, WIDTH = size(139, small=7, card=223), size(173, small=13, card=227)


def make_arrays(rng):
    x = rng.random((IMAGES, HEIGHT * WIDTH, CHANNELS), np.float32)
    out = np.zeros((IMAGES, CHANNELS, HEIGHT * WIDTH), np.float32)
    return [x, rng.random(CHANNELS, np.float32), out]


def reference(x, means, out):
    return [(x - means).transpose(0, 2, 1)]


def channels_first(item, x, means, out):
    n, c, p = item.get_id(0), item.get_id(1), item.get_id(2)
    out[n, c, p] = x[n, p, c] - means[c]


OPENCL = """
kernel void run(global const float *restrict x, global const float *restrict means,
                global float *restrict out) {
    INDEX n = get_global_id(2), c = get_global_id(1), p = get_global_id(0);
    GUARD(n >= IMAGES || c >= CHANNELS || p >= HEIGHT * WIDTH);
    out[(n * CHANNELS + c) * HEIGHT * WIDTH + p] =
        x[(n * HEIGHT * WIDTH + p) * CHANNELS + c] - means[c];
}
"""

CASE = Case(make_arrays, reference, channels_first, OPENCL, (IMAGES, CHANNELS, HEIGHT * WIDTH))
