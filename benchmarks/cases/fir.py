"""A filter of 63 taps along a signal."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, TAPS = size(1_000_003, small=1009, card=16_000_057), 63


def make_arrays(rng):
    signal, taps = rng.random(N + TAPS - 1, np.float32), rng.random(TAPS, np.float32)
    return [signal, taps, np.zeros(N, np.float32)]


def reference(signal, taps, out):
    return [np.correlate(signal, taps)]


def fir(item, signal, taps, out):
    i = item.get_id(0)
    total = 0.0
    for k in range(len(taps)):
        total += taps[k] * signal[i + k]
    out[i] = total


OPENCL = """
kernel void run(global const float *restrict signal, global const float *restrict taps,
                global float *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float total = 0;
    for (INDEX k = 0; k < TAPS; k++)
        total += taps[k] * signal[i + k];
    out[i] = total;
}
"""

CASE = Case(make_arrays, reference, fir, OPENCL, (N,))
