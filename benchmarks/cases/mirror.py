"""An image of four channels, mirrored from left to right, with a work-item for each number."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, COLUMNS, CHANNELS = size(701, small=17, card=4099), size(997, small=19, card=4093), 4


def make_arrays(rng):
    image = rng.random((ROWS, COLUMNS, CHANNELS), np.float32)
    return [image, np.zeros_like(image)]


def reference(image, out):
    return [image[:, ::-1]]


def mirror(item, image, out):
    i, j, c = item.get_id(0), item.get_id(1), item.get_id(2)
    out[i, j, c] = image[i, image.shape[1] - 1 - j, c]


OPENCL = """
kernel void run(global const float *restrict image, global float *restrict out) {
    INDEX i = get_global_id(2), j = get_global_id(1), c = get_global_id(0);
    GUARD(i >= ROWS || j >= COLUMNS || c >= CHANNELS);
    out[(i * COLUMNS + j) * CHANNELS + c] = image[(i * COLUMNS + COLUMNS - 1 - j) * CHANNELS + c];
}
"""

CASE = Case(make_arrays, reference, mirror, OPENCL, (ROWS, COLUMNS, CHANNELS), streams=True)
