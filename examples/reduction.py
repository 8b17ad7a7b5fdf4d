"""One tree reduction for any associative operator: a function can be a constant too."""

import math
import operator

import dpnp
import numpy as np

import numba_ext as nx
from numba_ext import kernel_api as kapi

GROUP = 64


@nx.kernel
def reduce_groups(item, values, results, identity, op: nx.constexpr):
    partial = nx.local.array(GROUP, values.dtype)
    group, i, lane = item.get_group(), item.get_global_id(0), item.get_local_id(0)
    partial[lane] = values[i] if i < values.size else identity

    stride = GROUP // 2
    while stride > 0:
        kapi.group_barrier(group)
        if lane < stride:
            partial[lane] = op(partial[lane], partial[lane + stride])
        stride //= 2
    if group.leader:
        results[group.get_group_id(0)] = partial[0]


@nx.device_func
def larger_magnitude(x, y):
    return x if abs(x) >= abs(y) else y


def reduce(values, op, identity):
    """Each pass leaves one value for every work-group, until one is left."""
    while values.size > 1:
        results = dpnp.empty_like(values, shape=math.ceil(values.size / GROUP))
        space = nx.NdRange((results.size * GROUP,), (GROUP,))
        nx.call_kernel(reduce_groups, space, values, results, identity, op)
        values = results
    return float(values[0])


def main():
    host = np.random.default_rng(0).normal(-1, 1, 5000).astype(np.float32)
    values = dpnp.asarray(host)

    total = reduce(values, operator.add, 0.0)
    largest = reduce(values, max, -math.inf)
    extreme = reduce(values, larger_magnitude, 0.0)

    expected = host.sum(), host.max(), host[np.abs(host).argmax()]
    np.testing.assert_allclose((total, largest, extreme), expected, rtol=1e-5)
    print(f"Sum {total:.1f}, maximum {largest:.2f}, extreme {extreme:.2f}: each matches NumPy.")


if __name__ == "__main__":
    main()
