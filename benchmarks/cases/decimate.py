"""A low-pass filter of which only every fifth output is kept."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, TAPS, FACTOR = size(300_007, small=211, card=10_000_019), 37, 5


def make_arrays(rng):
    signal = rng.random(N * FACTOR + TAPS, np.float32)
    return [signal, rng.random(TAPS, np.float32), np.zeros(N, np.float32)]


def reference(signal, taps, out):
    return [np.correlate(signal.astype(float), taps)[: N * FACTOR : FACTOR]]


def decimate(item, signal, taps, out):
    i = item.get_id(0)
    total = 0.0
    for k in range(len(taps)):
        total += taps[k] * signal[FACTOR * i + k]
    out[i] = total


OPENCL = """
kernel void run(global const float *restrict signal, global const float *restrict taps,
                global float *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float total = 0;
    for (INDEX k = 0; k < TAPS; k++) total += taps[k] * signal[FACTOR * i + k];
    out[i] = total;
}
"""

CASE = Case(make_arrays, reference, decimate, OPENCL, (N,))
