"""The Mandelbrot set: neighbouring work-items leave their loops at different times."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(601, small=23, card=4099), size(797, small=29, card=4093)
LIMIT = 100


def make_arrays(rng):
    xs = np.linspace(-2, 0.7, WIDTH, dtype=np.float32)
    ys = np.linspace(-1.2, 1.2, HEIGHT, dtype=np.float32)
    return [xs, ys, np.zeros((HEIGHT, WIDTH), np.int32)]


def reference(xs, ys, out):
    c = (xs + 1j * ys[:, None]).ravel()
    steps, inside, z = np.zeros(c.size, np.int32), np.arange(c.size), c
    for _ in range(LIMIT):
        stays = z.real**2 + z.imag**2 <= 4
        inside, z = inside[stays], z[stays]
        steps[inside] += 1
        z = z * z + c[inside]
    return [steps.reshape(out.shape)]


def mandelbrot(item, xs, ys, out):
    i, j = item.get_id(0), item.get_id(1)
    x, y = xs[j], ys[i]
    steps = 0
    while steps < LIMIT and x * x + y * y <= 4.0:
        x, y = x * x - y * y + xs[j], 2.0 * x * y + ys[i]
        steps += 1
    out[i, j] = steps


OPENCL = """
kernel void run(global const float *restrict xs, global const float *restrict ys,
                global int *restrict out) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= HEIGHT || j >= WIDTH);
    float x = xs[j], y = ys[i];
    int steps = 0;
    for (; steps < LIMIT && x * x + y * y <= 4; steps++) {
        float next = x * x - y * y + xs[j];
        y = 2 * x * y + ys[i];
        x = next;
    }
    out[i * WIDTH + j] = steps;
}
"""

# At the set's edge, one rounding changes the count.
CASE = Case(make_arrays, reference, mandelbrot, OPENCL, (HEIGHT, WIDTH), may_differ=0.005)
