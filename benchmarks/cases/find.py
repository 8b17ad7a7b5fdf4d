"""Where a pattern occurs in a text, by comparing until the first difference."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, LENGTH = size(4_000_037, small=1009, card=67_000_019), 7


def make_arrays(rng):
    text = rng.integers(4, size=N + LENGTH - 1, dtype=np.uint8)
    return [text, text[5 : 5 + LENGTH].copy(), np.zeros(N, np.uint8)]


def reference(text, pattern, found):
    return [(np.lib.stride_tricks.sliding_window_view(text, LENGTH) == pattern).all(axis=1)]


def find(item, text, pattern, found):
    i = item.get_id(0)
    matches = 1
    for k in range(len(pattern)):
        if text[i + k] != pattern[k]:
            matches = 0
            break
    found[i] = matches


OPENCL = """
kernel void run(global const uchar *restrict text, global const uchar *restrict pattern,
                global uchar *restrict found) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    int matches = 1;
    for (int k = 0; k < LENGTH; k++)
        if (text[i + k] != pattern[k]) {
            matches = 0;
            break;
        }
    found[i] = matches;
}
"""

CASE = Case(make_arrays, reference, find, OPENCL, (N,))
