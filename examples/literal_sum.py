"""`literally` makes an argument a compile-time constant, so that it can size a private array."""

import dpnp  # noqa: I001
import numba_ext as nx
from numba import literally


@nx.kernel
def total(a, n):
    literally(n)
    scratch = nx.private.array(n, dtype=a.dtype)
    if nx.get_local_id(0) == 0:
        for j in range(n):
            scratch[j] = a[j]
        for j in range(n):
            a[0] += scratch[j]


a = dpnp.ones(10, dtype="float32")
nx.call_kernel(total, nx.Range(a.shape[0]), a, a.shape[0])  # or total[a.shape[0],](a, a.shape[0])
print("Result:", float(a[0]))  # Result: 11.0
