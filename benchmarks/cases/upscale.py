"""An image at a larger size, from the nearest pixel."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(479, small=17, card=2003), size(641, small=19, card=2011)
ROWS, COLUMNS = size(1087, small=31, card=8191), size(1913, small=37, card=8209)


def make_arrays(rng):
    return [rng.random((HEIGHT, WIDTH), np.float32), np.zeros((ROWS, COLUMNS), np.float32)]


def reference(image, out):
    return [image[np.arange(ROWS)[:, None] * HEIGHT // ROWS, np.arange(COLUMNS) * WIDTH // COLUMNS]]


def upscale(item, image, out):
    i, j = item.get_id(0), item.get_id(1)
    out[i, j] = image[i * image.shape[0] // out.shape[0], j * image.shape[1] // out.shape[1]]


OPENCL = """
kernel void run(global const float *restrict image, global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= ROWS || j >= COLUMNS);
    out[i * COLUMNS + j] = image[i * HEIGHT / ROWS * WIDTH + j * WIDTH / COLUMNS];
}
"""

CASE = Case(make_arrays, reference, upscale, OPENCL, (ROWS, COLUMNS))
