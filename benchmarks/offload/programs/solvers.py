"""Linear systems and factorisations."""

import numpy as np
import numpy as xp
from numba import prange

from benchmarks.offload.program import program


def _definite(rng, n):
    """A symmetric matrix whose diagonal dominates, so that nothing needs a pivot."""
    a = rng.random((n, n)) - 0.5
    return (a + a.T + n * np.eye(n),)


def _system(rng, n):
    return *_definite(rng, n), rng.random(n)


def _springs(rng, n, steps):
    return 2.5 + rng.random(n), rng.random(n), 1e-12, steps


def _times_matrix(diagonal, x):
    y = diagonal * x
    y[1:] -= x[:-1]
    y[:-1] -= x[1:]
    return y


@program(_springs, tiny=(23, 40), small=(4099, 8), large=(1_000_003, 3))
def conjugate_gradient(diagonal, b, tolerance, most_steps):
    """For a tridiagonal matrix that is never stored."""
    x = xp.zeros_like(b)
    residual = b.copy()
    direction = b.copy()
    error = xp.sum(residual * residual)
    steps = 0
    while steps < most_steps and error > tolerance:
        image = _times_matrix(diagonal, direction)
        length = error / xp.sum(direction * image)
        x += length * direction
        residual -= length * image
        previous, error = error, xp.sum(residual * residual)
        direction = residual + error / previous * direction
        steps += 1
    return x, steps


@program(_system, tiny=(7,), small=(37,), large=(307,))
def triangular_solve(upper, b):
    x = xp.empty_like(b)
    x[-1] = b[-1] / upper[-1, -1]
    for i in range(len(b) - 2, -1, -1):
        x[i] = (b[i] - xp.dot(upper[i, i + 1 :], x[i + 1 :])) / upper[i, i]
    return x


@program(_definite, tiny=(7,), small=(29,), large=(127,))
def cholesky(a):
    lower = xp.zeros_like(a)
    lower[:, 0] = a[:, 0] / xp.sqrt(a[0, 0])
    for j in range(1, a.shape[0]):
        column = a[j:, j] - lower[j:, :j] @ lower[j, :j]
        lower[j:, j] = column / xp.sqrt(column[0])
    return lower


@program(_definite, tiny=(7,), small=(29,), large=(163,))
def lu(a):
    for k in range(a.shape[0] - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k : k + 1] * a[k, k + 1 :]


def _vectors(rng, count, length):
    return (rng.standard_normal((count, length)),)


@program(_vectors, tiny=(5, 11), small=(13, 307), large=(19, 53_003))
def gram_schmidt(vectors):
    """Makes the rows orthonormal, and returns the triangle that restores them."""
    count = vectors.shape[0]
    r = xp.zeros((count, count), dtype=vectors.dtype)
    for k in range(count):
        r[k, k] = xp.linalg.norm(vectors[k])
        vectors[k] /= r[k, k]
        if k + 1 < count:
            r[k, k + 1 :] = vectors[k + 1 :] @ vectors[k]
            vectors[k + 1 :] -= xp.outer(r[k, k + 1 :], vectors[k])
    return r


def _many_systems(rng, systems, n):
    return 3 + rng.random((systems, n)), rng.random((systems, n))


def _thomas_in_numpy(diagonal, x):
    for j in range(1, x.shape[1]):
        x[:, j] += x[:, j - 1] / diagonal[:, j - 1]
        diagonal[:, j] -= 1 / diagonal[:, j - 1]
    x[:, -1] /= diagonal[:, -1]
    for j in range(x.shape[1] - 2, -1, -1):
        x[:, j] = (x[:, j] + x[:, j + 1]) / diagonal[:, j]


@program(
    _many_systems,
    style="prange",
    in_numpy=_thomas_in_numpy,
    tiny=(5, 7),
    small=(67, 61),
    large=(4099, 251),
)
def thomas(diagonal, x):
    """A tridiagonal system in each row, as in one half of an ADI step."""
    systems, n = x.shape
    for s in prange(systems):
        for j in range(1, n):
            factor = 1 / diagonal[s, j - 1]
            diagonal[s, j] -= factor
            x[s, j] += factor * x[s, j - 1]
        x[s, n - 1] /= diagonal[s, n - 1]
        for j in range(n - 2, -1, -1):
            x[s, j] = (x[s, j] + x[s, j + 1]) / diagonal[s, j]
