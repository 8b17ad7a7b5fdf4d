"""Solves Kepler's equation for many orbits, with five of Newton's steps."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(300_007, small=1009, card=30_000_001)


def make_arrays(rng):
    return [6 * rng.random(N), 0.6 * rng.random(N), np.zeros(N)]


def reference(means, eccentricities, out):
    angle = means
    for _ in range(5):
        error = angle - eccentricities * np.sin(angle) - means
        angle = angle - error / (1 - eccentricities * np.cos(angle))
    return [angle]


def newton(item, means, eccentricities, out):
    i = item.get_id(0)
    angle, e = means[i], eccentricities[i]
    for _ in range(5):
        angle -= (angle - e * math.sin(angle) - means[i]) / (1.0 - e * math.cos(angle))
    out[i] = angle


OPENCL = """
kernel void run(global const double *restrict means, global const double *restrict eccentricities,
                global double *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    double angle = means[i], e = eccentricities[i];
    for (int step = 0; step < 5; step++)
        angle -= (angle - e * sin(angle) - means[i]) / (1 - e * cos(angle));
    out[i] = angle;
}
"""

CASE = Case(make_arrays, reference, newton, OPENCL, (N,))
