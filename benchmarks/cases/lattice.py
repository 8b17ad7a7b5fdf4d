"""A step of a lattice gas on a torus: nine populations move, and relax to their mean."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(401, small=19, card=4099), size(613, small=23, card=4093)


def make_arrays(rng):
    before = rng.random((9, HEIGHT, WIDTH), np.float32)
    return [before, np.zeros_like(before)]


def reference(before, after):
    moved = np.array([np.roll(before[q], (q // 3 - 1, q % 3 - 1), (0, 1)) for q in range(9)])
    return [0.4 * moved + 0.6 * moved.mean(axis=0)]


def lattice(item, before, after):
    i, j = item.get_id(0), item.get_id(1)
    height, width = before.shape[1], before.shape[2]
    density = 0.0
    for q in range(9):
        density += before[q, (i + height + 1 - q // 3) % height, (j + width + 1 - q % 3) % width]
    for q in range(9):
        moved = before[q, (i + height + 1 - q // 3) % height, (j + width + 1 - q % 3) % width]
        after[q, i, j] = 0.4 * moved + 0.6 * density / 9.0


OPENCL = """
#define MOVED(q) before[(q * HEIGHT + (i + HEIGHT + 1 - q / 3) % HEIGHT) * WIDTH \\
                        + (j + WIDTH + 1 - q % 3) % WIDTH]
kernel void run(global const float *restrict before, global float *restrict after) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= HEIGHT || j >= WIDTH);
    float density = 0;
    for (int q = 0; q < 9; q++) density += MOVED(q);
    for (int q = 0; q < 9; q++)
        after[(q * HEIGHT + i) * WIDTH + j] = 0.4f * MOVED(q) + 0.6f * density / 9;
}
"""

CASE = Case(make_arrays, reference, lattice, OPENCL, (HEIGHT, WIDTH))
