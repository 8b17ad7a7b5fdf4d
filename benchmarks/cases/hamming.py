"""The number of bits in which each of some codes differs from each of others."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M, WORDS = size(307, small=17, card=4099), size(401, small=19, card=4093), 3


def make_arrays(rng):
    a, b = (rng.integers(2**31, size=(n, WORDS), dtype=np.int32) for n in (N, M))
    return [a, b, np.zeros((N, M), np.int32)]


def reference(a, b, out):
    return [np.unpackbits((a[:, None] ^ b).view(np.uint8), axis=2).sum(axis=2)]


def hamming(item, a, b, out):
    i, j = item.get_id(0), item.get_id(1)
    count = 0
    for w in range(a.shape[1]):
        bits = a[i, w] ^ b[j, w]
        while bits != 0:
            bits &= bits - 1
            count += 1
    out[i, j] = count


OPENCL = """
kernel void run(global const int *restrict a, global const int *restrict b,
                global int *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= N || j >= M);
    int count = 0;
    for (int w = 0; w < WORDS; w++)
        for (int bits = a[i * WORDS + w] ^ b[j * WORDS + w]; bits != 0; bits &= bits - 1)
            count++;
    out[i * M + j] = count;
}
"""

CASE = Case(make_arrays, reference, hamming, OPENCL, (N, M))
