"""The cross products of pairs of vectors, in double precision."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(200_003, small=1009, card=20_000_003)


def make_arrays(rng):
    return [rng.random((N, 3)), rng.random((N, 3)), np.zeros((N, 3))]


def reference(a, b, out):
    return [np.cross(a, b)]


def cross(item, a, b, out):
    i = item.get_id(0)
    for k in range(3):
        out[i, k] = a[i, (k + 1) % 3] * b[i, (k + 2) % 3] - a[i, (k + 2) % 3] * b[i, (k + 1) % 3]


OPENCL = """
kernel void run(global const double *restrict a, global const double *restrict b,
                global double *restrict out) {
    INDEX i = get_global_id(0), at = 3 * i;
    GUARD(i >= N);
    for (int k = 0; k < 3; k++)
        out[at + k] = a[at + (k + 1) % 3] * b[at + (k + 2) % 3]
                      - a[at + (k + 2) % 3] * b[at + (k + 1) % 3];
}
"""

CASE = Case(make_arrays, reference, cross, OPENCL, (N,))
