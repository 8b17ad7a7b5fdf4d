"""An image of interleaved red, green and blue bytes, turned to grey."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(2153, small=31, card=8191), size(3833, small=37, card=8209)


def make_arrays(rng):
    image = rng.integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
    return [image, np.zeros((HEIGHT, WIDTH), np.uint8)]


def reference(image, out):
    return [(image @ np.array([77, 150, 29], np.int32)) >> 8]


def grayscale(item, image, out):
    i, j = item.get_id(0), item.get_id(1)
    red, green, blue = int(image[i, j, 0]), int(image[i, j, 1]), int(image[i, j, 2])
    out[i, j] = (77 * red + 150 * green + 29 * blue) >> 8


OPENCL = """
kernel void run(global const uchar *restrict image, global uchar *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0), at = i * WIDTH + j;
    GUARD(i >= HEIGHT || j >= WIDTH);
    int red = image[3 * at], green = image[3 * at + 1], blue = image[3 * at + 2];
    out[at] = (77 * red + 150 * green + 29 * blue) >> 8;
}
"""

CASE = Case(make_arrays, reference, grayscale, OPENCL, (HEIGHT, WIDTH), streams=True)
