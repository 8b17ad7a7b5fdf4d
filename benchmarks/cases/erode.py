"""The least of each 5 x 5 square of an image of bytes, inside its border."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(1091, small=29, card=8191), size(1907, small=37, card=8209)


def make_arrays(rng):
    image = rng.integers(256, size=(HEIGHT, WIDTH), dtype=np.uint8)
    return [image, np.zeros_like(image)]


def reference(image, out):
    windows = np.lib.stride_tricks.sliding_window_view(image, (5, 5))
    return [np.pad(windows.min(axis=(2, 3)), 2)]


def erode(item, image, out):
    i, j = item.get_id(0), item.get_id(1)
    if i >= 2 and j >= 2 and i < image.shape[0] - 2 and j < image.shape[1] - 2:
        least = 255
        for di in range(-2, 3):
            for dj in range(-2, 3):
                least = min(least, int(image[i + di, j + dj]))
        out[i, j] = least


OPENCL = """
kernel void run(global const uchar *restrict image, global uchar *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    if (i >= 2 && j >= 2 && i < HEIGHT - 2 && j < WIDTH - 2) {
        int least = 255;
        for (int di = -2; di < 3; di++)
            for (int dj = -2; dj < 3; dj++)
                least = min(least, (int)image[(i + di) * WIDTH + j + dj]);
        out[i * WIDTH + j] = least;
    }
}
"""

CASE = Case(make_arrays, reference, erode, OPENCL, (HEIGHT, WIDTH))
