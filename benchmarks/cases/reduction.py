"""A tree reduction in local memory, to one sum for each work-group."""

import numpy as np

from benchmarks.case import Case, kapi, prange
from benchmarks.sizes import size

N, GROUP = size(4_000_037, small=1009, card=67_000_019), 256
GROUPS = -(-N // GROUP)


def make_arrays(rng):
    return [rng.random(N, np.float32), np.zeros(GROUPS, np.float32)]


def reference(values, sums):
    return [np.add.reduceat(values, np.arange(0, N, GROUP))]


def reduction(item, values, sums, partial):
    group, lane, i = item.get_group(), item.get_local_id(0), item.get_global_id(0)
    partial[lane] = values[i] if i < len(values) else 0.0
    stride = GROUP // 2
    while stride > 0:
        kapi.group_barrier(group)
        if lane < stride:
            partial[lane] += partial[lane + stride]
        stride //= 2
    if lane == 0:
        sums[group.get_group_id(0)] = partial[0]


OPENCL = """
kernel void run(global const float *restrict values, global float *restrict sums) {
    local float partial[GROUP];
    INDEX lane = get_local_id(0), i = get_global_id(0);
    partial[lane] = i < N ? values[i] : 0;
    for (INDEX stride = GROUP / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < stride)
            partial[lane] += partial[lane + stride];
    }
    if (lane == 0)
        sums[get_group_id(0)] = partial[0];
}
"""


def parallel_loop(values, sums):
    for group in prange(GROUPS):
        total = np.float32(0)
        for value in values[group * GROUP : (group + 1) * GROUP]:
            total += value
        sums[group] = total


CASE = Case(
    make_arrays,
    reference,
    reduction,
    OPENCL,
    (N,),
    local_size=(GROUP,),
    local_arrays=[((GROUP,), np.float32)],
    parallel_loop=parallel_loop,
    streams=True,
)
