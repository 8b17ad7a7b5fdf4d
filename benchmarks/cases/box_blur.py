"""The mean of a square around each pixel, from a table of sums, clipped at the edges."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(907, small=31, card=8191), size(1301, small=37, card=8209)
RADIUS = 6


def make_arrays(rng):
    image = rng.random((HEIGHT, WIDTH))
    return [np.pad(image.cumsum(axis=0).cumsum(axis=1), (1, 0)), np.zeros_like(image)]


def reference(sums, out):
    i, j = np.ogrid[:HEIGHT, :WIDTH]
    top, bottom = np.maximum(i - RADIUS, 0), np.minimum(i + RADIUS + 1, HEIGHT)
    left, right = np.maximum(j - RADIUS, 0), np.minimum(j + RADIUS + 1, WIDTH)
    total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return [total / ((bottom - top) * (right - left))]


def box_blur(item, sums, out):
    i, j = item.get_id(0), item.get_id(1)
    top, bottom = max(i - RADIUS, 0), min(i + RADIUS + 1, out.shape[0])
    left, right = max(j - RADIUS, 0), min(j + RADIUS + 1, out.shape[1])
    total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    out[i, j] = total / ((bottom - top) * (right - left))


OPENCL = """
kernel void run(global const double *restrict sums, global double *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= HEIGHT || j >= WIDTH);
    int top = max((int)i - RADIUS, 0), bottom = min((int)i + RADIUS + 1, HEIGHT);
    int left = max((int)j - RADIUS, 0), right = min((int)j + RADIUS + 1, WIDTH);
    double total = sums[bottom * (WIDTH + 1) + right] - sums[top * (WIDTH + 1) + right]
                   - sums[bottom * (WIDTH + 1) + left] + sums[top * (WIDTH + 1) + left];
    out[i * WIDTH + j] = total / ((bottom - top) * (right - left));
}
"""

CASE = Case(make_arrays, reference, box_blur, OPENCL, (HEIGHT, WIDTH))
