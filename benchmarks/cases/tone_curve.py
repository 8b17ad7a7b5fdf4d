"""Each channel of an image of bytes, mapped through a table of its own."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(821, small=19, card=8191), size(1231, small=17, card=8209)


def make_arrays(rng):
    image = rng.integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
    return [image, rng.integers(256, size=(3, 256), dtype=np.uint8), np.zeros_like(image)]


def reference(image, curves, out):
    return [curves[np.arange(3), image]]


def tone_curve(item, image, curves, out):
    i, j, c = item.get_id(0), item.get_id(1), item.get_id(2)
    out[i, j, c] = curves[c, int(image[i, j, c])]


OPENCL = """
kernel void run(global const uchar *restrict image, global const uchar *restrict curves,
                global uchar *restrict out) {
    INDEX i = get_global_id(2), j = get_global_id(1), c = get_global_id(0);
    GUARD(i >= HEIGHT || j >= WIDTH || c >= 3);
    out[(i * WIDTH + j) * 3 + c] = curves[c * 256 + image[(i * WIDTH + j) * 3 + c]];
}
"""

CASE = Case(make_arrays, reference, tone_curve, OPENCL, (HEIGHT, WIDTH, 3), indices_from_data=True)
