"""Layers of neural networks, and clustering."""

import math

import numpy as np
import numpy as xp
from numba import prange

from benchmarks.offload.program import program


def _normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def _scores(rng, *shape):
    return (3 * _normal(rng, *shape),)


@program(_scores, tiny=(2, 5, 11), small=(3, 37, 41), large=(13, 397, 401))
def softmax(scores):
    weights = xp.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _tokens(rng, count, width):
    return _normal(rng, count, width), _normal(rng, width), _normal(rng, width)


@program(_tokens, tiny=(5, 13), small=(61, 67), large=(2711, 769))
def layer_norm(x, gain, bias):
    centred = x - x.mean(axis=1, keepdims=True)
    variance = (centred**2).mean(axis=1, keepdims=True)
    return gain * centred / xp.sqrt(variance + 1e-5) + bias


def _network(rng, batch, inputs, hidden, outputs):
    first = _normal(rng, inputs, hidden) / inputs**0.5, _normal(rng, hidden)
    second = _normal(rng, hidden, outputs) / hidden**0.5, _normal(rng, outputs)
    return _normal(rng, batch, inputs), *first, *second


def _gelu(x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


@program(_network, tiny=(5, 7, 11, 3), small=(61, 29, 67, 11), large=(4099, 61, 509, 11))
def mlp(x, w1, b1, w2, b2):
    hidden = _gelu(x @ w1 + b1)
    return 1 / (1 + xp.exp(-(hidden @ w2 + b2)))


def _images(rng, batch, channels, rows, columns):
    images = _normal(rng, batch, channels, rows, columns)
    return images, _normal(rng, channels, 3, 3), _normal(rng, channels)


@program(_images, tiny=(2, 3, 6, 8), small=(2, 5, 20, 22), large=(5, 19, 104, 110))
def convolution_layer(images, filters, bias):
    """A filter for each channel, then ReLU and the maximum of each square of four."""
    batch, channels, rows, columns = images.shape
    rows, columns = rows - 2, columns - 2
    out = xp.zeros((batch, channels, rows, columns), dtype=images.dtype)
    for i in range(3):
        for j in range(3):
            out += images[:, :, i : i + rows, j : j + columns] * filters[:, i, j, None, None]
    out = xp.maximum(out + bias[:, None, None], 0)
    return out.reshape(batch, channels, rows // 2, 2, columns // 2, 2).max(axis=(3, 5))


def _clusters(rng, count, clusters, steps):
    points = rng.random((count, 3))
    return points, points[:clusters].copy(), steps


@program(_clusters, tiny=(19, 3, 2), small=(1021, 5, 3), large=(70_001, 5, 2))
def kmeans(points, centres, steps):
    for _ in range(steps):
        labels = ((points[:, None, :] - centres) ** 2).sum(axis=2).argmin(axis=1)
        members = labels[:, None] == xp.arange(len(centres))
        totals = (members[:, :, None] * points[:, None, :]).sum(axis=0)
        centres[:] = totals / members.sum(axis=0)[:, None]
    return labels


def _points_and_centres(rng, count, clusters):
    return rng.random((count, 3)), rng.random((clusters, 3)), np.zeros(count, np.int32)


def _squared_distances(x, y):
    return sum((x[:, None, d] - y[:, d]) ** 2 for d in range(x.shape[1]))


def _assign_in_numpy(points, centres, labels):
    squares = _squared_distances(points, centres)
    before, labels[:] = labels.copy(), squares.argmin(axis=1)
    return squares.min(axis=1).sum(), (before != labels).sum()


@program(
    _points_and_centres,
    style="prange",
    in_numpy=_assign_in_numpy,
    tiny=(11, 3),
    small=(1021, 5),
    large=(350_003, 7),
)
def assign_clusters(points, centres, labels):
    inertia = 0.0
    moved = 0
    for i in prange(points.shape[0]):
        nearest, least = 0, math.inf
        for c in range(centres.shape[0]):
            square = 0.0
            for d in range(points.shape[1]):
                square += (points[i, d] - centres[c, d]) ** 2
            if square < least:
                nearest, least = c, square
        inertia += least
        if labels[i] != nearest:
            labels[i] = nearest
            moved += 1
    return inertia, moved


def _two_sets(rng, first, second):
    x, y = rng.random((first, 3), np.float32), rng.random((second, 3), np.float32)
    return x, y, np.zeros((first, second), np.float32)


def _distances_in_numpy(x, y, out):
    np.sqrt(_squared_distances(x, y), out=out)


@program(
    _two_sets,
    style="prange",
    in_numpy=_distances_in_numpy,
    tiny=(5, 7),
    small=(61, 67),
    large=(1409, 1423),
)
def pairwise_distances(x, y, out):
    for i in prange(x.shape[0]):
        for j in prange(y.shape[0]):
            square = 0.0
            for d in range(x.shape[1]):
                gap = x[i, d] - y[j, d]
                square += gap * gap
            out[i, j] = math.sqrt(square)
