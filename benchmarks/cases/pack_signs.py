"""The signs of eight numbers, as the bits of a byte."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(400_009, small=127, card=10_000_019)


def make_arrays(rng):
    return [rng.standard_normal(8 * N, np.float32), np.zeros(N, np.uint8)]


def reference(x, out):
    return [np.packbits(x > 0, bitorder="little")]


def pack_signs(item, x, out):
    i = item.get_id(0)
    bits = 0
    for k in range(8):
        if x[8 * i + k] > 0.0:
            bits |= 1 << k
    out[i] = bits


OPENCL = """
kernel void run(global const float *restrict x, global uchar *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    int bits = 0;
    for (int k = 0; k < 8; k++)
        if (x[8 * i + k] > 0) bits |= 1 << k;
    out[i] = bits;
}
"""

CASE = Case(make_arrays, reference, pack_signs, OPENCL, (N,))
