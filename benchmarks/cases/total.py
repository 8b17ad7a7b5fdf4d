"""The sum of an array of doubles, by `+=` from every work-item."""

import numpy as np

from benchmarks.case import Case, prange
from benchmarks.sizes import size

N = size(2_000_003, small=1009, card=33_000_001)


def make_arrays(rng):
    return [rng.random(N), np.zeros(1)]


def reference(values, out):
    return [values.sum(keepdims=True)]


def total(item, values, out):
    out[0] += values[item.get_id(0)]


OPENCL = """
kernel void run(global const double *restrict values, global double *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    atomic_add_double(out, values[i]);
}
"""


def parallel_loop(values, out):
    result = 0.0
    for i in prange(N):
        result += values[i]
    out[0] += result


CASE = Case(
    make_arrays,
    reference,
    total,
    OPENCL,
    (N,),
    parallel_loop=parallel_loop,
    shared="out",
    streams=True,
)
