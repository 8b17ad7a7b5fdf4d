"""Many tridiagonal systems, each solved by one work-item with Thomas's algorithm."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

SYSTEMS, N = size(9001, small=13, card=500_009), 83


def make_arrays(rng):
    diagonal, right = 4 + rng.random((SYSTEMS, N)), rng.random((SYSTEMS, N))
    return [diagonal, right, np.zeros_like(right), np.zeros_like(right)]


def reference(diagonal, right, pivots, x):
    pivots, x = diagonal.copy(), right.copy()
    for k in range(1, N):
        pivots[:, k] -= 1 / pivots[:, k - 1]
        x[:, k] -= x[:, k - 1] / pivots[:, k - 1]
    x[:, -1] /= pivots[:, -1]
    for k in range(N - 2, -1, -1):
        x[:, k] = (x[:, k] - x[:, k + 1]) / pivots[:, k]
    return [pivots, x]


def tridiagonal(item, diagonal, right, pivots, x):
    s, n = item.get_id(0), x.shape[1]
    pivots[s, 0], x[s, 0] = diagonal[s, 0], right[s, 0]
    for k in range(1, n):
        factor = 1.0 / pivots[s, k - 1]
        pivots[s, k] = diagonal[s, k] - factor
        x[s, k] = right[s, k] - factor * x[s, k - 1]
    x[s, n - 1] /= pivots[s, n - 1]
    for k in range(n - 2, -1, -1):
        x[s, k] = (x[s, k] - x[s, k + 1]) / pivots[s, k]


OPENCL = """
kernel void run(global const double *restrict diagonal, global const double *restrict right,
                global double *restrict pivots, global double *restrict x) {
    INDEX s = get_global_id(0), at = s * N;
    GUARD(s >= SYSTEMS);
    pivots[at] = diagonal[at];
    x[at] = right[at];
    for (int k = 1; k < N; k++) {
        double factor = 1 / pivots[at + k - 1];
        pivots[at + k] = diagonal[at + k] - factor;
        x[at + k] = right[at + k] - factor * x[at + k - 1];
    }
    x[at + N - 1] /= pivots[at + N - 1];
    for (int k = N - 2; k >= 0; k--) x[at + k] = (x[at + k] - x[at + k + 1]) / pivots[at + k];
}
"""

CASE = Case(make_arrays, reference, tridiagonal, OPENCL, (SYSTEMS,))
