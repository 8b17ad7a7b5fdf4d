"""The strength of the edges in an image of bytes, with the border repeated."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(1087, small=29, card=8191), size(1913, small=37, card=8209)


def make_arrays(rng):
    image = rng.integers(256, size=(HEIGHT, WIDTH), dtype=np.uint8)
    return [image, np.zeros((HEIGHT, WIDTH), np.float32)]


def reference(image, out):
    p = np.pad(image.astype(int), 1, "edge")
    along, down = p[:, 2:] - p[:, :-2], p[2:] - p[:-2]
    gx = along[:-2] + 2 * along[1:-1] + along[2:]
    return [np.hypot(gx, down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:])]


def sobel(item, image, out):
    i, j = item.get_id(0), item.get_id(1)
    gx, gy = 0, 0
    for di in range(-1, 2):
        for dj in range(-1, 2):
            row = min(max(i + di, 0), image.shape[0] - 1)
            column = min(max(j + dj, 0), image.shape[1] - 1)
            gx += dj * (2 - abs(di)) * int(image[row, column])
            gy += di * (2 - abs(dj)) * int(image[row, column])
    out[i, j] = math.sqrt(float(gx * gx + gy * gy))


OPENCL = """
kernel void run(global const uchar *restrict image, global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= HEIGHT || j >= WIDTH);
    int gx = 0, gy = 0;
    for (int di = -1; di < 2; di++)
        for (int dj = -1; dj < 2; dj++) {
            int row = min(max((int)i + di, 0), HEIGHT - 1);
            int column = min(max((int)j + dj, 0), WIDTH - 1);
            gx += dj * (2 - di * di) * image[row * WIDTH + column];
            gy += di * (2 - dj * dj) * image[row * WIDTH + column];
        }
    out[i * WIDTH + j] = sqrt((float)(gx * gx + gy * gy));
}
"""

CASE = Case(make_arrays, reference, sobel, OPENCL, (HEIGHT, WIDTH))
