"""The greatest common divisor of each pair, by Euclid's algorithm."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(100_003, small=1009, card=8_000_009)


def make_arrays(rng):
    return [*rng.integers(1, 10**6, (2, N)), np.zeros(N, np.int64)]


def reference(xs, ys, out):
    return [np.gcd(xs, ys)]


def gcd(item, xs, ys, out):
    i = item.get_id(0)
    x, y = xs[i], ys[i]
    while y != 0:
        x, y = y, x % y
    out[i] = x


OPENCL = """
kernel void run(global const long *restrict xs, global const long *restrict ys,
                global long *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    long x = xs[i], y = ys[i];
    while (y != 0) {
        long rest = x % y;
        x = y;
        y = rest;
    }
    out[i] = x;
}
"""

CASE = Case(make_arrays, reference, gcd, OPENCL, (N,))
