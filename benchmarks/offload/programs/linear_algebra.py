"""Products of matrices and vectors, dense and sparse."""

import numpy as np
import numpy as xp
from numba import prange

from benchmarks.offload.program import program


def _three_matrices(rng, rows, inner, columns):
    shapes = (rows, inner), (inner, columns), (rows, columns)
    return 1.5, 0.75, *(rng.random(shape, np.float32) for shape in shapes)


@program(_three_matrices, tiny=(5, 7, 9), small=(61, 53, 67), large=(1021, 257, 1031))
def gemm(alpha, beta, a, b, c):
    c[:] = alpha * (a @ b) + beta * c


def _regression(rng, rows, columns):
    return rng.standard_normal((rows, columns)), rng.random(columns), rng.random(rows), 0.1


@program(_regression, tiny=(11, 7), small=(67, 61), large=(2053, 1021))
def ridge_gradient(a, x, y, penalty):
    return a.T @ (a @ x - y) / len(y) + penalty * x


def _matrix_and_pair(rng, n):
    return rng.random((n, n)), *rng.random((2, n))


@program(_matrix_and_pair, tiny=(9,), small=(67,), large=(1409,))
def rank_two_update(a, u, v):
    a += xp.outer(u, v) + xp.outer(v, u)
    return a @ u


def _factor(rng, n, inner):
    return 0.5, rng.random((n, inner)), rng.random((n, n))


def _syrk_in_numpy(alpha, a, c):
    c += np.tril(alpha * a @ a.T)


@program(
    _factor, style="prange", in_numpy=_syrk_in_numpy, tiny=(6, 5), small=(61, 13), large=(1021, 37)
)
def syrk(alpha, a, c):
    """Adds a matrix times its transpose to the lower triangle."""
    for i in prange(a.shape[0]):
        for j in range(i + 1):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * a[j, k]
            c[i, j] += alpha * total


def _sparse(rng, n, longest):
    starts = np.append(0, rng.integers(0, longest + 1, n).cumsum()).astype(np.int32)
    columns = rng.integers(0, n, starts[-1], np.int32)
    return starts, columns, rng.random(starts[-1]), rng.random(n)


def _spmv_in_numpy(starts, columns, values, x):
    rows = np.repeat(np.arange(len(x)), np.diff(starts))
    return np.bincount(rows, values * x[columns], len(x))


@program(
    _sparse,
    style="prange",
    in_numpy=_spmv_in_numpy,
    tiny=(13, 4),
    small=(1021, 8),
    large=(250_007, 16),
)
def spmv(starts, columns, values, x):
    y = xp.empty_like(x)
    for row in prange(len(starts) - 1):
        total = 0.0
        for k in range(int(starts[row]), int(starts[row + 1])):
            total += values[k] * x[columns[k]]
        y[row] = total
    return y
