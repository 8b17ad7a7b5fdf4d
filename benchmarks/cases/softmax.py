"""The softmax of each row, with one work-item for each row."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M = size(4001, small=31, card=65_537), size(251, small=37, card=251)


def make_arrays(rng):
    return [rng.standard_normal((N, M), np.float32), np.zeros((N, M), np.float32)]


def reference(a, out):
    return [np.exp(a) / np.exp(a).sum(axis=1, keepdims=True)]


def softmax(item, a, out):
    i = item.get_id(0)
    largest = a[i, 0]
    for j in range(a.shape[1]):
        largest = max(largest, a[i, j])
    total = 0.0
    for j in range(a.shape[1]):
        out[i, j] = math.exp(a[i, j] - largest)
        total += out[i, j]
    for j in range(a.shape[1]):
        out[i, j] /= total


OPENCL = """
kernel void run(global const float *restrict a, global float *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float largest = a[i * M], total = 0;
    for (INDEX j = 0; j < M; j++)
        largest = max(largest, a[i * M + j]);
    for (INDEX j = 0; j < M; j++) {
        out[i * M + j] = exp(a[i * M + j] - largest);
        total += out[i * M + j];
    }
    for (INDEX j = 0; j < M; j++)
        out[i * M + j] /= total;
}
"""

CASE = Case(make_arrays, reference, softmax, OPENCL, (N,))
