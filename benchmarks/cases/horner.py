"""A polynomial at many points, by Horner's rule."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, TERMS = size(300_007, small=1009, card=30_000_001), 43


def make_arrays(rng):
    return [rng.random(TERMS), rng.random(N), np.zeros(N)]


def reference(coefficients, x, out):
    return [np.polyval(coefficients[::-1], x)]


def horner(item, coefficients, x, out):
    i = item.get_id(0)
    out[i] = 0.0
    for k in range(len(coefficients) - 1, -1, -1):
        out[i] = out[i] * x[i] + coefficients[k]


OPENCL = """
kernel void run(global const double *restrict coefficients, global const double *restrict x,
                global double *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    out[i] = 0;
    for (int k = TERMS - 1; k >= 0; k--)
        out[i] = out[i] * x[i] + coefficients[k];
}
"""

CASE = Case(make_arrays, reference, horner, OPENCL, (N,))
