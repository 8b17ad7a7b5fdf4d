"""A histogram with atomics. Each work-group counts in local memory, then adds its counts once."""

import dpnp
import numpy as np

import numba_ext as nx
from numba_ext import kernel_api as kapi


@nx.kernel
def histogram(item, values, counts, bins: nx.constexpr):
    partial = nx.local.array(bins, counts.dtype)
    lane, lanes = item.get_local_id(0), item.get_local_range(0)

    for b in range(lane, bins, lanes):
        partial[b] = 0
    kapi.group_barrier(item.get_group())

    for i in range(item.get_global_id(0), values.size, item.get_global_range(0)):
        kapi.AtomicRef(partial, values[i]).fetch_add(1)
    kapi.group_barrier(item.get_group())

    for b in range(lane, bins, lanes):
        kapi.AtomicRef(counts, b).fetch_add(partial[b])


def main():
    bins = 101
    heads = np.random.default_rng(0).binomial(bins - 1, 0.5, size=20_000)
    counts = dpnp.zeros(bins, dtype="int32")
    nx.call_kernel(histogram, nx.NdRange((512,), (64,)), dpnp.asarray(heads), counts, bins)

    counts = dpnp.asnumpy(counts)
    np.testing.assert_array_equal(counts, np.bincount(heads, minlength=bins))
    print(f"Most often {counts.argmax()} heads in 100 tosses; the histogram matches NumPy.")


if __name__ == "__main__":
    main()
