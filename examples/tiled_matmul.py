"""A matrix product through local memory. The tile is a constant: each size compiles once."""

import dpnp
import numpy as np

import numba_ext as nx
from numba_ext import kernel_api as kapi


@nx.kernel
def tiled_matmul(item, a, b, c, tile: nx.constexpr):
    a_tile = nx.local.array((tile, tile), a.dtype)
    b_tile = nx.local.array((tile, tile), b.dtype)
    i, j = item.get_global_id(0), item.get_global_id(1)
    row, column = item.get_local_id(0), item.get_local_id(1)

    total = 0.0
    for start in range(0, a.shape[1], tile):
        a_tile[row, column] = a[i, start + column]
        b_tile[row, column] = b[start + row, j]
        kapi.group_barrier(item.get_group())
        for k in range(tile):
            total += a_tile[row, k] * b_tile[k, column]
        kapi.group_barrier(item.get_group())
    c[i, j] = total


def matmul(a, b, tile):
    """The product of matrices whose extents are all multiples of `tile`."""
    c = dpnp.empty_like(a, shape=(a.shape[0], b.shape[1]))
    nx.call_kernel(tiled_matmul, nx.NdRange(c.shape, (tile, tile)), a, b, c, tile)
    return c


def main():
    rng = np.random.default_rng(0)
    a, b = rng.random((64, 96), np.float32), rng.random((96, 32), np.float32)
    for tile in (8, 16):
        c = matmul(dpnp.asarray(a), dpnp.asarray(b), tile)
        np.testing.assert_allclose(dpnp.asnumpy(c), a @ b, rtol=1e-5)
    print(f"The product of {a.shape} and {b.shape} in tiles of 8 and 16 matches NumPy.")


if __name__ == "__main__":
    main()
