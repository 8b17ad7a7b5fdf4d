"""Warps an image: each pixel is sampled between four others, where a map says."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(1009, small=31, card=4093), size(1511, small=37, card=4099)


def make_arrays(rng):
    v, u = np.meshgrid(np.linspace(0, 1, HEIGHT), np.linspace(0, 1, WIDTH), indexing="ij")
    ys = (HEIGHT - 2) * (0.1 + 0.8 * v + 0.1 * np.sin(5 * u))
    xs = (WIDTH - 2) * (0.1 + 0.8 * u + 0.1 * np.cos(3 * v))
    image = rng.random((HEIGHT, WIDTH), np.float32)
    return [image, ys.astype(np.float32), xs.astype(np.float32), np.zeros_like(image)]


def reference(image, ys, xs, out):
    top, left = ys.astype(int), xs.astype(int)
    rows, columns = ((0, 1 - ys % 1), (1, ys % 1)), ((0, 1 - xs % 1), (1, xs % 1))
    return [sum(wy * wx * image[top + di, left + dj] for di, wy in rows for dj, wx in columns)]


def bilinear(item, image, ys, xs, out):
    i, j = item.get_id(0), item.get_id(1)
    top, left = int(ys[i, j]), int(xs[i, j])
    fy, fx = ys[i, j] - top, xs[i, j] - left
    upper = (1.0 - fx) * image[top, left] + fx * image[top, left + 1]
    lower = (1.0 - fx) * image[top + 1, left] + fx * image[top + 1, left + 1]
    out[i, j] = (1.0 - fy) * upper + fy * lower


OPENCL = """
kernel void run(global const float *restrict image, global const float *restrict ys,
                global const float *restrict xs, global float *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0), at = i * WIDTH + j;
    GUARD(i >= HEIGHT || j >= WIDTH);
    int top = ys[at], left = xs[at], corner = top * WIDTH + left;
    float fy = ys[at] - top, fx = xs[at] - left;
    float upper = (1 - fx) * image[corner] + fx * image[corner + 1];
    float lower = (1 - fx) * image[corner + WIDTH] + fx * image[corner + WIDTH + 1];
    out[at] = (1 - fy) * upper + fy * lower;
}
"""

CASE = Case(make_arrays, reference, bilinear, OPENCL, (HEIGHT, WIDTH), indices_from_data=True)
