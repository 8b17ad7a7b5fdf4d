"""For each block of an image, the least sum of differences over some sideways shifts."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, COLUMNS = size(67, small=3, card=1009), size(113, small=5, card=1013)
BLOCK, SHIFTS = 8, 19


def make_arrays(rng):
    shape = BLOCK * ROWS, BLOCK * COLUMNS + SHIFTS
    images = rng.integers(4096, size=(2, *shape), dtype=np.int16)
    return [*images, np.zeros((ROWS, COLUMNS), np.int32)]


def reference(left, right, out):
    width = BLOCK * COLUMNS
    gaps = (abs(left[:, :width].astype(int) - right[:, d : d + width]) for d in range(SHIFTS))
    sums = [each.reshape(ROWS, BLOCK, COLUMNS, BLOCK).sum(axis=(1, 3)) for each in gaps]
    return [np.min(sums, axis=0)]


def block_match(item, left, right, out):
    i, j = item.get_id(0), item.get_id(1)
    least = 1000000
    for shift in range(SHIFTS):
        total = 0
        for y in range(BLOCK):
            for x in range(BLOCK):
                row, column = BLOCK * i + y, BLOCK * j + x
                total += abs(int(left[row, column]) - int(right[row, column + shift]))
        least = min(least, total)
    out[i, j] = least


OPENCL = """
kernel void run(global const short *restrict left, global const short *restrict right,
                global int *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= ROWS || j >= COLUMNS);
    int least = 1000000;
    for (int shift = 0; shift < SHIFTS; shift++) {
        int total = 0;
        for (int y = 0; y < BLOCK; y++)
            for (int x = 0; x < BLOCK; x++) {
                INDEX at = (BLOCK * i + y) * (BLOCK * COLUMNS + SHIFTS) + BLOCK * j + x;
                total += abs(left[at] - right[at + shift]);
            }
        least = min(least, total);
    }
    out[i * COLUMNS + j] = least;
}
"""

CASE = Case(make_arrays, reference, block_match, OPENCL, (ROWS, COLUMNS))
