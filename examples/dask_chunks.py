"""Spreads a kernel over the chunks of a Dask array. Needs dask[distributed].

Dask pickles the kernel to its workers. With cache=True, workers that share a disk cache load what
another has compiled; NUMBA_EXT_CACHE_DIR names its directory.
"""

import dask.array as da
import dpnp
import numpy as np
from dask.distributed import Client, LocalCluster

import numba_ext as nx


@nx.kernel(cache=True)
def polynomial(item, x, y, coefficients: nx.constexpr):
    i = item.get_id(0)
    total = 0.0
    for coefficient in coefficients:
        total = total * x[i] + coefficient
    y[i] = total


def evaluate_chunk(chunk, coefficients):
    x = dpnp.asarray(chunk)
    y = dpnp.empty_like(x)
    nx.call_kernel(polynomial, nx.Range(x.size), x, y, coefficients)
    return dpnp.asnumpy(y)


def evaluate(x, coefficients):
    return x.map_blocks(evaluate_chunk, coefficients, meta=np.empty(0, x.dtype))


def local_cluster():
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main():
    coefficients = (2.0, -3.0, 0.5, 1.0)
    x = np.linspace(-1, 1, 80_000, dtype=np.float32)
    chunked = da.from_array(x, chunks=10_000)
    with local_cluster() as cluster, Client(cluster):
        y = evaluate(chunked, coefficients).compute()

    np.testing.assert_allclose(y, np.polyval(coefficients, x), atol=1e-5)
    print(f"The polynomial over {chunked.npartitions} chunks on two workers matches NumPy.")


if __name__ == "__main__":
    main()
