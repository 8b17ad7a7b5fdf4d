"""The sum of two weighted images of bytes, which stops at white."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, COLUMNS = size(2003, small=31, card=8191), size(2999, small=37, card=8209)


def make_arrays(rng):
    a, b = rng.integers(256, size=(2, ROWS, COLUMNS), dtype=np.uint8)
    return [a, b, np.zeros_like(a)]


def reference(a, b, out):
    return [np.minimum((3 * a.astype(np.int32) + 4 * b.astype(np.int32)) // 5, 255)]


def blend(item, a, b, out):
    i, j = item.get_id(0), item.get_id(1)
    out[i, j] = min((3 * int(a[i, j]) + 4 * int(b[i, j])) // 5, 255)


OPENCL = """
kernel void run(global const uchar *restrict a, global const uchar *restrict b,
                global uchar *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= ROWS || j >= COLUMNS);
    out[i * COLUMNS + j] = min((3 * a[i * COLUMNS + j] + 4 * b[i * COLUMNS + j]) / 5, 255);
}
"""

CASE = Case(make_arrays, reference, blend, OPENCL, (ROWS, COLUMNS), streams=True)
