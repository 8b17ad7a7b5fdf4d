"""The sum of the values for each of a thousand keys, by `+=` from every work-item."""

import numpy as np

from benchmarks.case import Case, prange
from benchmarks.sizes import size

N, KEYS = size(1_000_003, small=1009, card=16_000_057), size(1009, small=101, card=1009)
CHUNKS = 16


def make_arrays(rng):
    return [rng.integers(KEYS, size=N), rng.random(N), np.zeros(KEYS)]


def reference(keys, values, sums):
    return [np.bincount(keys, values, minlength=KEYS)]


def group_sums(item, keys, values, sums):
    i = item.get_id(0)
    sums[keys[i]] += values[i]


OPENCL = """
kernel void run(global const long *restrict keys, global const double *restrict values,
                global double *restrict sums) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    atomic_add_double(&sums[keys[i]], values[i]);
}
"""


def parallel_loop(keys, values, sums):
    # Numba has no atomics on the host, and a loop that owns its sums needs none.
    partial = np.zeros((CHUNKS, KEYS))
    for chunk in prange(CHUNKS):
        for i in range(chunk * N // CHUNKS, (chunk + 1) * N // CHUNKS):
            partial[chunk, keys[i]] += values[i]
    for chunk in range(CHUNKS):
        for key in range(KEYS):
            sums[key] += partial[chunk, key]


CASE = Case(
    make_arrays,
    reference,
    group_sums,
    OPENCL,
    (N,),
    parallel_loop=parallel_loop,
    shared="sums",
    indices_from_data=True,
    streams=True,
)
