"""The matrix product through tiles in local memory."""

import numpy as np

from benchmarks.case import Case, kapi, prange
from benchmarks.cases.matmul import K, M, N, make_arrays, reference

TILE = 16


def tiled_matmul(item, a, b, c, a_tile, b_tile):
    i, j = item.get_global_id(0), item.get_global_id(1)
    row, column = item.get_local_id(0), item.get_local_id(1)
    n, depth = a.shape
    m = b.shape[1]
    total = 0.0
    for start in range(0, depth, TILE):
        a_tile[row, column] = a[i, start + column] if i < n and start + column < depth else 0.0
        b_tile[row, column] = b[start + row, j] if start + row < depth and j < m else 0.0
        kapi.group_barrier(item.get_group())
        for k in range(TILE):
            total += a_tile[row, k] * b_tile[k, column]
        kapi.group_barrier(item.get_group())
    if i < n and j < m:
        c[i, j] = total


OPENCL = """
kernel void run(global const float *restrict a, global const float *restrict b,
                global float *restrict c) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    INDEX i = get_global_id(1), j = get_global_id(0);
    INDEX row = get_local_id(1), column = get_local_id(0);
    float total = 0;
    for (INDEX start = 0; start < K; start += TILE) {
        a_tile[row][column] = i < N && start + column < K ? a[i * K + start + column] : 0;
        b_tile[row][column] = start + row < K && j < M ? b[(start + row) * M + j] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            total += a_tile[row][k] * b_tile[k][column];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < N && j < M)
        c[i * M + j] = total;
}
"""


def parallel_loop(a, b, c):
    # A tile is a band of whole rows here, which lets the innermost loop vectorise.
    for band in prange(-(-N // TILE)):
        top, bottom = band * TILE, min(band * TILE + TILE, N)
        c[top:bottom] = 0
        for start in range(0, K, TILE):
            for i in range(top, bottom):
                for k in range(start, min(start + TILE, K)):
                    scale = a[i, k]
                    for j in range(M):
                        c[i, j] += scale * b[k, j]


CASE = Case(
    make_arrays,
    reference,
    tiled_matmul,
    OPENCL,
    (N, M),
    local_size=(TILE, TILE),
    local_arrays=[((TILE, TILE), np.float32)] * 2,
    parallel_loop=parallel_loop,
)
