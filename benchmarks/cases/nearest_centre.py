"""The nearest of many centres, stored each time that a nearer one is found."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, CLUSTERS, DIMS = size(100_003, small=101, card=2_000_003), 61, 7


def make_arrays(rng):
    # Small whole numbers make distances exact, so that every contestant breaks ties alike.
    points = rng.integers(1024, size=(N, DIMS)).astype(np.float32)
    return [points, points[:CLUSTERS].copy(), np.zeros(N, np.int32)]


def reference(points, centres, labels):
    points, centres = points.astype(float), centres.astype(float)
    return [np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)]


def nearest_centre(item, points, centres, labels):
    i = item.get_id(0)
    least = math.inf
    for c in range(centres.shape[0]):
        distance = 0.0
        for d in range(centres.shape[1]):
            distance += (points[i, d] - centres[c, d]) ** 2
        if distance < least:
            least, labels[i] = distance, c


OPENCL = """
kernel void run(global const float *restrict points, global const float *restrict centres,
                global int *restrict labels) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float least = INFINITY;
    for (int c = 0; c < CLUSTERS; c++) {
        float distance = 0;
        for (int d = 0; d < DIMS; d++) {
            float difference = points[i * DIMS + d] - centres[c * DIMS + d];
            distance += difference * difference;
        }
        if (distance < least) {
            least = distance;
            labels[i] = c;
        }
    }
}
"""

CASE = Case(make_arrays, reference, nearest_centre, OPENCL, (N,))
