"""An image of three channels at half its size, by the mean of each 2 x 2 block of bytes."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, COLUMNS = size(541, small=17, card=4099), size(967, small=19, card=4093)


def make_arrays(rng):
    image = rng.integers(256, size=(2 * ROWS, 2 * COLUMNS, 3), dtype=np.uint8)
    return [image, np.zeros((ROWS, COLUMNS, 3), np.uint8)]


def reference(image, out):
    return [image.reshape(ROWS, 2, COLUMNS, 2, 3).sum(axis=(1, 3)) // 4]


def halve(item, image, out):
    i, j = item.get_id(0), item.get_id(1)
    for c in range(image.shape[2]):
        total = 0
        for di in range(2):
            for dj in range(2):
                total += int(image[2 * i + di, 2 * j + dj, c])
        out[i, j, c] = total // 4


OPENCL = """
kernel void run(global const uchar *restrict image, global uchar *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= ROWS || j >= COLUMNS);
    for (int c = 0; c < 3; c++) {
        int total = 0;
        for (int di = 0; di < 2; di++)
            for (int dj = 0; dj < 2; dj++)
                total += image[((2 * i + di) * 2 * COLUMNS + 2 * j + dj) * 3 + c];
        out[(i * COLUMNS + j) * 3 + c] = total / 4;
    }
}
"""

CASE = Case(make_arrays, reference, halve, OPENCL, (ROWS, COLUMNS))
