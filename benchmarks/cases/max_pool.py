"""3 x 3 max pooling with a stride of 2 over a stack of images, clipped at the edges."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

IMAGES, HEIGHT, WIDTH = (
    size(97, small=3, card=997),
    size(227, small=23, card=227),
    size(229, small=29, card=229),
)
ROWS, COLUMNS = (HEIGHT + 1) // 2, (WIDTH + 1) // 2


def make_arrays(rng):
    x = rng.standard_normal((IMAGES, HEIGHT, WIDTH), np.float32)
    return [x, np.zeros((IMAGES, ROWS, COLUMNS), np.float32)]


def reference(x, out):
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1)), constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    return [windows[:, ::2, ::2].max(axis=(3, 4))]


def max_pool(item, x, out):
    n, i, j = item.get_id(0), item.get_id(1), item.get_id(2)
    largest = -math.inf
    for di in range(-1, 2):
        for dj in range(-1, 2):
            row, column = 2 * i + di, 2 * j + dj
            if 0 <= row < x.shape[1] and 0 <= column < x.shape[2]:
                largest = max(largest, x[n, row, column])
    out[n, i, j] = largest


OPENCL = """
kernel void run(global const float *restrict x, global float *restrict out) {
    INDEX n = get_global_id(2), i = get_global_id(1), j = get_global_id(0);
    GUARD(n >= IMAGES || i >= ROWS || j >= COLUMNS);
    float largest = -INFINITY;
    for (int di = -1; di < 2; di++)
        for (int dj = -1; dj < 2; dj++) {
            INDEX row = 2 * i + di, column = 2 * j + dj;
            if (0 <= row && row < HEIGHT && 0 <= column && column < WIDTH) {
                float value = x[(n * HEIGHT + row) * WIDTH + column];
                largest = value > largest ? value : largest;
            }
        }
    out[(n * ROWS + i) * COLUMNS + j] = largest;
}
"""

CASE = Case(make_arrays, reference, max_pool, OPENCL, (IMAGES, ROWS, COLUMNS))
