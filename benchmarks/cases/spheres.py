"""The depth at which each pixel's ray first meets one of some spheres."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

HEIGHT, WIDTH = size(467, small=23, card=4099), size(619, small=31, card=4093)
SPHERES = 43


def make_arrays(rng):
    centres = rng.random((SPHERES, 3)) * (HEIGHT, WIDTH, 100) + (0, 0, 100)
    radii = HEIGHT * (0.02 + 0.1 * rng.random(SPHERES))
    depth = np.zeros((HEIGHT, WIDTH), np.float32)
    return [centres.astype(np.float32), radii.astype(np.float32), depth]


def reference(centres, radii, depth):
    nearest = np.full(depth.shape, 1000.0)
    i, j = np.ogrid[:HEIGHT, :WIDTH]
    for (y, x, z), radius in zip(centres.astype(float), radii.astype(float), strict=True):
        inside = radius**2 - (i - y) ** 2 - (j - x) ** 2
        nearest = np.where(inside > 0, np.minimum(nearest, z - np.sqrt(abs(inside))), nearest)
    return [nearest]


def spheres(item, centres, radii, depth):
    i, j = item.get_id(0), item.get_id(1)
    nearest = 1000.0
    for s in range(len(radii)):
        dy, dx = centres[s, 0] - i, centres[s, 1] - j
        inside = radii[s] * radii[s] - dy * dy - dx * dx
        if inside > 0.0:
            nearest = min(nearest, centres[s, 2] - math.sqrt(inside))
    depth[i, j] = nearest


OPENCL = """
kernel void run(global const float *restrict centres, global const float *restrict radii,
                global float *restrict depth) {
    INDEX i = get_global_id(1), j = get_global_id(0);
    GUARD(i >= HEIGHT || j >= WIDTH);
    float nearest = 1000;
    for (int s = 0; s < SPHERES; s++) {
        float dy = centres[3 * s] - i, dx = centres[3 * s + 1] - j;
        float inside = radii[s] * radii[s] - dy * dy - dx * dx;
        if (inside > 0) {
            float hit = centres[3 * s + 2] - sqrt(inside);
            nearest = hit < nearest ? hit : nearest;
        }
    }
    depth[i * WIDTH + j] = nearest;
}
"""

CASE = Case(make_arrays, reference, spheres, OPENCL, (HEIGHT, WIDTH), may_differ=0.001)
