"""The gravitational acceleration of every body by all the others."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(3001, small=101, card=32_771)
SOFTENING = 0.01


def make_arrays(rng):
    return [rng.random((N, 3), np.float32), rng.random(N, np.float32), np.zeros((N, 3), np.float32)]


def reference(position, mass, out):
    def acceleration(here):
        offset = columns - here[:, None]
        squared = (offset * offset).sum(axis=0) + SOFTENING
        return offset @ (mass / (squared * np.sqrt(squared)))

    columns = np.array(position.T, float, order="C")
    return [np.array([acceleration(here) for here in position])]


def nbody(item, position, mass, out):
    i = item.get_id(0)
    x, y, z = position[i, 0], position[i, 1], position[i, 2]
    ax, ay, az = 0.0, 0.0, 0.0
    for j in range(len(mass)):
        dx, dy, dz = position[j, 0] - x, position[j, 1] - y, position[j, 2] - z
        squared = dx * dx + dy * dy + dz * dz + SOFTENING
        pull = mass[j] / (squared * math.sqrt(squared))
        ax += pull * dx
        ay += pull * dy
        az += pull * dz
    out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


OPENCL = """
kernel void run(global const float *restrict position, global const float *restrict mass,
                global float *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float x = position[3 * i], y = position[3 * i + 1], z = position[3 * i + 2];
    float ax = 0, ay = 0, az = 0;
    for (INDEX j = 0; j < N; j++) {
        float dx = position[3 * j] - x, dy = position[3 * j + 1] - y, dz = position[3 * j + 2] - z;
        float squared = dx * dx + dy * dy + dz * dz + SOFTENING;
        float pull = mass[j] / (squared * sqrt(squared));
        ax += pull * dx;
        ay += pull * dy;
        az += pull * dz;
    }
    out[3 * i] = ax;
    out[3 * i + 1] = ay;
    out[3 * i + 2] = az;
}
"""

CASE = Case(make_arrays, reference, nbody, OPENCL, (N,))
