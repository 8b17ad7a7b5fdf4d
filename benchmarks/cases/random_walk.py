"""Where random walks end, each with a linear congruential generator of its own."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, STEPS = size(100_003, small=101, card=4_000_037), 251


def make_arrays(rng):
    return [rng.integers(2**31, size=N, dtype=np.int32), np.zeros(N, np.int32)]


def reference(seeds, ends):
    state, position = seeds.astype(np.int64), np.zeros(N, np.int32)
    for _ in range(STEPS):
        state = (state * 1103515245 + 12345) % 2**31
        position += np.where(state >> 16 & 1, 1, -1)
    return [position]


def random_walk(item, seeds, ends):
    i = item.get_id(0)
    state, position = int(seeds[i]), 0
    for _ in range(STEPS):
        state = (state * 1103515245 + 12345) % 2**31
        position += 1 if state >> 16 & 1 else -1
    ends[i] = position


OPENCL = """
kernel void run(global const int *restrict seeds, global int *restrict ends) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    uint state = seeds[i];
    int position = 0;
    for (int step = 0; step < STEPS; step++) {
        state = (state * 1103515245u + 12345u) & 0x7fffffffu;
        position += state >> 16 & 1 ? 1 : -1;
    }
    ends[i] = position;
}
"""

_SIGNED_32_BITS = "warp", "taichi"
CASE = Case(make_arrays, reference, random_walk, OPENCL, (N,), not_for=_SIGNED_32_BITS)
