"""A histogram of 11 bins over the numbers from 0 to 1, by `+=` from every work-item."""

import numpy as np

from benchmarks.case import Case, prange
from benchmarks.sizes import size

N, BINS = size(2_000_003, small=1009, card=67_000_019), 11
CHUNKS, PADDING = 16, 32


def make_arrays(rng):
    # Multiples of 1/1024 make the products exact, so that every contestant chooses the same bin.
    return [rng.integers(1024, size=N).astype(np.float32) / 1024, np.zeros(BINS, np.int32)]


def reference(values, counts):
    return [np.bincount((values * BINS).astype(int), minlength=BINS)]


def few_bins(item, values, counts):
    counts[int(values[item.get_id(0)] * len(counts))] += 1


OPENCL = """
kernel void run(global const float *restrict values, global int *restrict counts) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    atomic_add(&counts[(int)(values[i] * BINS)], 1);
}
"""


def parallel_loop(values, counts):
    # Numba has no atomics on the host. The padding keeps two threads off one cache line.
    partial = np.zeros((CHUNKS, BINS + PADDING), np.int32)
    for chunk in prange(CHUNKS):
        for value in values[chunk * N // CHUNKS : (chunk + 1) * N // CHUNKS]:
            partial[chunk, int(value * np.float32(BINS))] += 1
    for chunk in range(CHUNKS):
        for b in range(BINS):
            counts[b] += partial[chunk, b]


CASE = Case(
    make_arrays,
    reference,
    few_bins,
    OPENCL,
    (N,),
    parallel_loop=parallel_loop,
    shared="counts",
    indices_from_data=True,
    streams=True,
)
