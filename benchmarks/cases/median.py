"""A running median of seven numbers, by a bubble sort of a private array."""

import numpy as np

from benchmarks.case import Case, kapi
from benchmarks.sizes import size

N, WINDOW = size(1_000_003, small=1009, card=30_000_001), 7


def make_arrays(rng):
    return [rng.random(N + WINDOW - 1, np.float32), np.zeros(N, np.float32)]


def reference(x, out):
    return [np.median(np.lib.stride_tricks.sliding_window_view(x, WINDOW), axis=1)]


def median(item, x, out):
    i = item.get_id(0)
    window = kapi.PrivateArray(WINDOW, x.dtype)
    for k in range(WINDOW):
        window[k] = x[i + k]
    for end in range(WINDOW - 1, 0, -1):
        for k in range(end):
            if window[k] > window[k + 1]:
                window[k], window[k + 1] = window[k + 1], window[k]
    out[i] = window[WINDOW // 2]


OPENCL = """
kernel void run(global const float *restrict x, global float *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float window[WINDOW];
    for (int k = 0; k < WINDOW; k++)
        window[k] = x[i + k];
    for (int end = WINDOW - 1; end > 0; end--)
        for (int k = 0; k < end; k++)
            if (window[k] > window[k + 1]) {
                float larger = window[k];
                window[k] = window[k + 1];
                window[k + 1] = larger;
            }
    out[i] = window[WINDOW / 2];
}
"""

CASE = Case(make_arrays, reference, median, OPENCL, (N,))
