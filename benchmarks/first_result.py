"""The shortest useful program: python -m benchmarks.first_result LIBRARY prints 3.0."""

import importlib
import sys

import dpnp

nx = importlib.import_module(sys.argv[1])


@nx.kernel
def add(item, a, b, c):
    i = item.get_id(0)
    c[i] = a[i] + b[i]


a, b, c = (dpnp.full(64, value, dtype="float32") for value in (1, 2, 0))
nx.call_kernel(add, nx.Range(64), a, b, c)
print(float(c[0]), flush=True)
