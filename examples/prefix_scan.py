"""A cumulative sum of any length, built from scans over work-groups."""

import math
import operator

import dpnp
import numpy as np

import numba_ext as nx
from numba_ext import kernel_api as kapi

GROUP = 64


@nx.kernel
def scan_groups(item, values, sums, totals):
    group, i = item.get_group(), item.get_global_id(0)
    # Every item of the group takes part in the scan, even one past the end.
    value = values[i] if i < values.size else 0
    running = kapi.inclusive_scan_over_group(group, value, operator.add)
    if i < values.size:
        sums[i] = running
    if item.get_local_id(0) == GROUP - 1:
        totals[group.get_group_id(0)] = running


@nx.kernel
def add_earlier_groups(item, sums, scanned_totals):
    i = item.get_id(0)
    if i >= GROUP:
        sums[i] += scanned_totals[i // GROUP - 1]


def cumsum(values):
    sums = dpnp.empty_like(values)
    totals = dpnp.empty_like(values, shape=math.ceil(values.size / GROUP))
    nx.call_kernel(scan_groups, nx.NdRange((totals.size * GROUP,), (GROUP,)), values, sums, totals)
    if totals.size > 1:
        nx.call_kernel(add_earlier_groups, nx.Range(sums.size), sums, cumsum(totals))
    return sums


def main():
    values = np.random.default_rng(0).integers(100, size=5000)
    sums = dpnp.asnumpy(cumsum(dpnp.asarray(values)))
    np.testing.assert_array_equal(sums, np.cumsum(values))
    print(f"The cumulative sum of {values.size} values ends at {sums[-1]} and matches NumPy.")


if __name__ == "__main__":
    main()
