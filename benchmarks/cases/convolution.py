"""A 5 x 5 convolution of a padded image."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH, SPAN = size(2039, small=31, card=8191), size(2053, small=37, card=8209), 5
PADDED = WIDTH + SPAN - 1


def make_arrays(rng):
    image = rng.random((HEIGHT + SPAN - 1, PADDED), np.float32)
    return [image, rng.random((SPAN, SPAN), np.float32), np.zeros((HEIGHT, WIDTH), np.float32)]


def reference(image, weights, out):
    return [sum(w * image[i : i + HEIGHT, j : j + WIDTH] for (i, j), w in np.ndenumerate(weights))]


def convolution(item, image, weights, out):
    i, j = item.get_id(0), item.get_id(1)
    total = 0.0
    for di in range(weights.shape[0]):
        for dj in range(weights.shape[1]):
            total += image[i + di, j + dj] * weights[di, dj]
    out[i, j] = total


OPENCL = """
kernel void run(global const float *restrict image, global const float *restrict weights,
                global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= HEIGHT || j >= WIDTH);
    float total = 0;
    for (INDEX di = 0; di < SPAN; di++)
        for (INDEX dj = 0; dj < SPAN; dj++)
            total += image[(i + di) * PADDED + j + dj] * weights[di * SPAN + dj];
    out[i * WIDTH + j] = total;
}
"""

CASE = Case(make_arrays, reference, convolution, OPENCL, (HEIGHT, WIDTH))
