"""One stage of a Walsh-Hadamard transform of many signals."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

SIGNALS, N, SPAN = size(1009, small=3, card=40_009), 1024, 32


def make_arrays(rng):
    x = rng.random((SIGNALS, N), np.float32)
    return [x, np.array([SPAN]), np.zeros_like(x)]


def reference(x, spans, out):
    low, high = np.moveaxis(x.reshape(SIGNALS, -1, 2, SPAN), 2, 0)
    return [np.stack([low + high, low - high], axis=2).reshape(x.shape)]


def butterfly(item, x, spans, out):
    s, t = item.get_id(0), item.get_id(1)
    span = int(spans[0])
    k = t // span * 2 * span + t % span
    out[s, k] = x[s, k] + x[s, k + span]
    out[s, k + span] = x[s, k] - x[s, k + span]


OPENCL = """
kernel void run(global const float *restrict x, global const long *restrict spans,
                global float *restrict out) {
    INDEX s = get_global_id(1), t = get_global_id(0), span = spans[0];
    GUARD(s >= SIGNALS || t >= N / 2);
    INDEX k = s * N + t / span * 2 * span + t % span;
    out[k] = x[k] + x[k + span];
    out[k + span] = x[k] - x[k + span];
}
"""

CASE = Case(make_arrays, reference, butterfly, OPENCL, (SIGNALS, N // 2), indices_from_data=True)
