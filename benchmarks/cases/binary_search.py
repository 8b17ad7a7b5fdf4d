"""Where each key belongs in a sorted table, as `np.searchsorted` says."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, ENTRIES = size(200_003, small=101, card=8_000_009), size(100_003, small=1009, card=1_000_003)


def make_arrays(rng):
    table = np.sort(rng.random(ENTRIES, np.float32))
    return [table, rng.random(N, np.float32), np.zeros(N, np.int32)]


def reference(table, keys, out):
    return [np.searchsorted(table, keys)]


def binary_search(item, table, keys, out):
    i = item.get_id(0)
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) // 2
        if table[middle] < keys[i]:
            low = middle + 1
        else:
            high = middle
    out[i] = low


OPENCL = """
kernel void run(global const float *restrict table, global const float *restrict keys,
                global int *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    int low = 0, high = ENTRIES;
    while (low < high) {
        int middle = (low + high) >> 1;
        if (table[middle] < keys[i])
            low = middle + 1;
        else
            high = middle;
    }
    out[i] = low;
}
"""

CASE = Case(make_arrays, reference, binary_search, OPENCL, (N,), indices_from_data=True)
