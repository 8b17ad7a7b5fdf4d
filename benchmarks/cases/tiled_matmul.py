"""The matrix product through tiles in local memory."""

import numpy as np
from numba import njit, prange

from benchmarks.case import Case
from benchmarks.cases.matmul import N, make_arrays, reference

TILE = 16


def make_kernel(kapi, real):
    zero = real(0)

    def tiled_matmul(item, a, b, c, a_tile, b_tile):
        i, j = item.get_global_id(0), item.get_global_id(1)
        row, column = item.get_local_id(0), item.get_local_id(1)
        total = zero
        for start in range(0, N, TILE):
            a_tile[row, column] = a[i, start + column]
            b_tile[row, column] = b[start + row, j]
            kapi.group_barrier(item.get_group())
            for k in range(TILE):
                total += a_tile[row, k] * b_tile[k, column]
            kapi.group_barrier(item.get_group())
        c[i, j] = total

    return tiled_matmul


OPENCL = """
kernel void run(global const float *restrict a, global const float *restrict b,
                global float *restrict c) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    size_t i = get_global_id(1), j = get_global_id(0);
    size_t row = get_local_id(1), column = get_local_id(0);
    float total = 0;
    for (int start = 0; start < N; start += TILE) {
        a_tile[row][column] = a[i * N + start + column];
        b_tile[row][column] = b[(start + row) * N + j];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            total += a_tile[row][k] * b_tile[k][column];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[i * N + j] = total;
}
"""


@njit(parallel=True)
def parallel_loop(a, b, c):
    # A tile is a band of whole rows here, which lets the innermost loop vectorise.
    for band in prange(N // TILE):
        top = band * TILE
        c[top : top + TILE] = 0
        for start in range(0, N, TILE):
            for i in range(top, top + TILE):
                for k in range(start, start + TILE):
                    scale = a[i, k]
                    for j in range(N):
                        c[i, j] += scale * b[k, j]


CASE = Case(
    make_arrays,
    reference,
    make_kernel,
    OPENCL,
    {"N": N, "TILE": TILE},
    parallel_loop,
    global_size=(N, N),
    local_size=(TILE, TILE),
    local_arrays=[((TILE, TILE), np.float32)] * 2,
)
