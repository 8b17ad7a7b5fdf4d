"""The upper triangle of the covariance of a table's columns."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

SAMPLES, N = size(1009, small=37, card=1009), size(307, small=31, card=2003)


def make_arrays(rng):
    x = rng.random((SAMPLES, N), np.float32)
    return [x, x.mean(axis=0) / 2, np.zeros((N, N), np.float32)]


def reference(x, centre, out):
    return [np.triu((x - centre).T @ (x - centre) / SAMPLES)]


def covariance(item, x, centre, out):
    i, j = item.get_id(0), item.get_id(1)
    if j >= i:
        total = 0.0
        for k in range(x.shape[0]):
            total += (x[k, i] - centre[i]) * (x[k, j] - centre[j])
        out[i, j] = total / x.shape[0]


OPENCL = """
kernel void run(global const float *restrict x, global const float *restrict centre,
                global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= N || j >= N);
    if (j >= i) {
        float total = 0;
        for (INDEX k = 0; k < SAMPLES; k++)
            total += (x[k * N + i] - centre[i]) * (x[k * N + j] - centre[j]);
        out[i * N + j] = total / SAMPLES;
    }
}
"""

CASE = Case(make_arrays, reference, covariance, OPENCL, (N, N))
