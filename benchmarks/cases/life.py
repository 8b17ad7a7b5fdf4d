"""A step of the game of life, on bytes, with edges that wrap around."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, M = size(1009, small=31, card=8191), size(1013, small=37, card=8209)


def make_arrays(rng):
    return [rng.integers(2, size=(N, M), dtype=np.uint8), np.zeros((N, M), np.uint8)]


def reference(cells, out):
    block = sum(np.roll(cells, (di, dj), (0, 1)) for di in (-1, 0, 1) for dj in (-1, 0, 1))
    return [(block == 3) | (block - cells == 3)]


def life(item, cells, out):
    i, j = item.get_id(0), item.get_id(1)
    n, m = cells.shape
    block = 0
    for di in range(-1, 2):
        for dj in range(-1, 2):
            block += int(cells[(i + di) % n, (j + dj) % m])
    out[i, j] = 1 if block == 3 or block - int(cells[i, j]) == 3 else 0


OPENCL = """
kernel void run(global const uchar *restrict cells, global uchar *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= N || j >= M);
    int block = 0;
    for (int di = -1; di < 2; di++)
        for (int dj = -1; dj < 2; dj++)
            block += cells[(i + di + N) % N * M + (j + dj + M) % M];
    out[i * M + j] = block == 3 || block - cells[i * M + j] == 3;
}
"""

CASE = Case(make_arrays, reference, life, OPENCL, (N, M))
