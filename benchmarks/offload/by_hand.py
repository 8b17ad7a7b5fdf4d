"""Some of the `prange` programs as hand-written kernels, under the same names and signatures."""

import math

import numba_ext as nx


@nx.kernel
def _sharpen(item, picture, out):
    i, j = item.get_id(0) + 1, item.get_id(1) + 1
    around = picture[i - 1, j] + picture[i + 1, j] + picture[i, j - 1] + picture[i, j + 1]
    out[i, j] = 3 * picture[i, j] - 0.5 * around


def sharpen(picture, out):
    rows, columns = picture.shape
    nx.call_kernel(_sharpen, nx.Range(rows - 2, columns - 2), picture, out)


@nx.kernel
def _pairwise_distances(item, x, y, out):
    i, j = item.get_id(0), item.get_id(1)
    square = 0.0
    for d in range(x.shape[1]):
        gap = x[i, d] - y[j, d]
        square += gap * gap
    out[i, j] = math.sqrt(square)


def pairwise_distances(x, y, out):
    nx.call_kernel(_pairwise_distances, nx.Range(x.shape[0], y.shape[0]), x, y, out)


@nx.kernel
def _syrk(item, alpha, a, c):
    i = item.get_id(0)
    for j in range(i + 1):
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * a[j, k]
        c[i, j] += alpha * total


def syrk(alpha, a, c):
    nx.call_kernel(_syrk, nx.Range(a.shape[0]), alpha, a, c)


@nx.kernel
def _thomas(item, diagonal, x):
    s, n = item.get_id(0), x.shape[1]
    for j in range(1, n):
        factor = 1 / diagonal[s, j - 1]
        diagonal[s, j] -= factor
        x[s, j] += factor * x[s, j - 1]
    x[s, n - 1] /= diagonal[s, n - 1]
    for j in range(n - 2, -1, -1):
        x[s, j] = (x[s, j] + x[s, j + 1]) / diagonal[s, j]


def thomas(diagonal, x):
    nx.call_kernel(_thomas, nx.Range(x.shape[0]), diagonal, x)


BY_HAND = {each.__name__: each for each in (sharpen, pairwise_distances, syrk, thomas)}
