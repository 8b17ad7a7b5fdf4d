"""A histogram: atomics on each work-group's local counts, which are then merged."""

import numpy as np

from benchmarks.case import Case, kapi, prange
from benchmarks.sizes import size

N, BINS, PER_ITEM = size(2_000_003, small=1009, card=67_000_019), 256, 64
PER_GROUP = BINS * PER_ITEM  # A work-group has one item for each bin.
GROUPS = -(-N // PER_GROUP)


def make_arrays(rng):
    return [rng.integers(BINS, size=N, dtype=np.int32), np.zeros(BINS, np.int32)]


def reference(values, counts):
    return [np.bincount(values, minlength=BINS)]


def histogram(item, values, counts, partial):
    group, lane = item.get_group(), item.get_local_id(0)
    partial[lane] = 0
    kapi.group_barrier(group)
    first = group.get_group_id(0) * PER_GROUP + lane
    for k in range(PER_ITEM):
        if first + k * BINS < len(values):
            kapi.AtomicRef(
                partial,
                values[first + k * BINS],
                memory_scope=kapi.MemoryScope.WORK_GROUP,
                address_space=kapi.AddressSpace.LOCAL,
            ).fetch_add(np.int32(1))
    kapi.group_barrier(group)
    kapi.AtomicRef(counts, lane).fetch_add(partial[lane])


OPENCL = """
kernel void run(global const int *restrict values, global int *restrict counts) {
    local int partial[BINS];
    INDEX lane = get_local_id(0);
    partial[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    INDEX first = get_group_id(0) * PER_GROUP + lane;
    for (INDEX k = 0; k < PER_ITEM; k++)
        if (first + k * BINS < N)
            atomic_add(&partial[values[first + k * BINS]], 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&counts[lane], partial[lane]);
}
"""


def parallel_loop(values, counts):
    # Numba has no atomics on the host, and a loop that owns its counts needs none.
    partial = np.zeros((GROUPS, BINS), np.int32)
    for group in prange(GROUPS):
        for value in values[group * PER_GROUP : (group + 1) * PER_GROUP]:
            partial[group, value] += 1
    for group in range(GROUPS):
        for b in range(BINS):
            counts[b] += partial[group, b]


CASE = Case(
    make_arrays,
    reference,
    histogram,
    OPENCL,
    (GROUPS * BINS,),
    local_size=(BINS,),
    local_arrays=[((BINS,), np.int32)],
    parallel_loop=parallel_loop,
    indices_from_data=True,
    streams=True,
)
