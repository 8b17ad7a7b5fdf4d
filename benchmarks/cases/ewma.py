"""An exponentially weighted mean down each column of a table of time series."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

STEPS, SERIES, ALPHA = size(757, small=31, card=757), size(5003, small=37, card=100_003), 0.1


def make_arrays(rng):
    return [rng.random((STEPS, SERIES)), np.zeros((STEPS, SERIES))]


def reference(x, out):
    mean = x.copy()
    for t in range(1, STEPS):
        mean[t] = mean[t - 1] + ALPHA * (x[t] - mean[t - 1])
    return [mean]


def ewma(item, x, out):
    s = item.get_id(0)
    out[0, s] = x[0, s]
    for t in range(1, x.shape[0]):
        out[t, s] = out[t - 1, s] + ALPHA * (x[t, s] - out[t - 1, s])


OPENCL = """
kernel void run(global const double *restrict x, global double *restrict out) {
    INDEX s = get_global_id(0);
    GUARD(s >= SERIES);
    double mean = out[s] = x[s];
    for (INDEX t = 1; t < STEPS; t++)
        out[t * SERIES + s] = mean = mean + 0.1 * (x[t * SERIES + s] - mean);
}
"""

CASE = Case(make_arrays, reference, ewma, OPENCL, (SERIES,), streams=True)
