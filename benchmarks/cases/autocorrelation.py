"""For each of many series, the sums of its products with itself at some lags."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

SERIES, N, LAGS = size(307, small=29, card=50_021), size(911, small=67, card=911), 41


def make_arrays(rng):
    return [rng.random((SERIES, N), np.float32), np.zeros((SERIES, LAGS), np.float32)]


def reference(x, out):
    x = x.astype(float)
    return [np.stack([(x[:, lag:] * x[:, : N - lag]).sum(axis=1) for lag in range(LAGS)], axis=1)]


def autocorrelation(item, x, out):
    s, lag = item.get_id(0), item.get_id(1)
    total = 0.0
    for t in range(x.shape[1] - lag):
        total += x[s, t] * x[s, t + lag]
    out[s, lag] = total


OPENCL = """
kernel void run(global const float *restrict x, global float *restrict out) {
    INDEX s = get_global_id(1), lag = get_global_id(0);
    GUARD(s >= SERIES || lag >= LAGS);
    float total = 0;
    for (INDEX t = 0; t < N - lag; t++) total += x[s * N + t] * x[s * N + t + lag];
    out[s * LAGS + lag] = total;
}
"""

CASE = Case(make_arrays, reference, autocorrelation, OPENCL, (SERIES, LAGS))
