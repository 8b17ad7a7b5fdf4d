"""The 7-point Laplacian of a cube of doubles, with a range over the interior alone."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

NZ, NY, NX = (
    size(139, small=7, card=401),
    size(149, small=11, card=409),
    size(151, small=13, card=419),
)


def make_arrays(rng):
    return [rng.random((NZ + 2, NY + 2, NX + 2)), np.zeros((NZ + 2, NY + 2, NX + 2))]


def reference(u, out):
    around = sum(np.roll(u, step, axis) for axis in range(3) for step in (-1, 1))
    return [np.pad((around - 6 * u)[1:-1, 1:-1, 1:-1], 1)]


def laplacian(item, u, out):
    i, j, k = item.get_id(0) + 1, item.get_id(1) + 1, item.get_id(2) + 1
    around = u[i - 1, j, k] + u[i + 1, j, k] + u[i, j - 1, k] + u[i, j + 1, k]
    out[i, j, k] = around + u[i, j, k - 1] + u[i, j, k + 1] - 6.0 * u[i, j, k]


OPENCL = """
kernel void run(global const double *restrict u, global double *restrict out) {
    INDEX i = get_global_id(2), j = get_global_id(1), k = get_global_id(0);
    GUARD(i >= NZ || j >= NY || k >= NX);
    INDEX row = NX + 2, plane = (NY + 2) * row, at = (i + 1) * plane + (j + 1) * row + k + 1;
    double around = u[at - plane] + u[at + plane] + u[at - row] + u[at + row];
    out[at] = around + u[at - 1] + u[at + 1] - 6 * u[at];
}
"""

CASE = Case(make_arrays, reference, laplacian, OPENCL, (NZ, NY, NX), streams=True)
