"""The assignment step of k-means: each point finds its nearest centre."""

import math

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, CLUSTERS, DIMS = size(1_000_003, small=1009, card=8_000_009), 13, 3


def make_arrays(rng):
    # Small whole numbers make distances exact, so that every contestant breaks ties alike.
    points = rng.integers(1024, size=(N, DIMS)).astype(np.float32)
    return [points, points[:CLUSTERS].copy(), np.zeros(N, np.int32)]


def reference(points, centres, labels):
    points, centres = points.astype(float), centres.astype(float)
    return [np.argmin((centres**2).sum(axis=1) - 2 * points @ centres.T, axis=1)]


def kmeans(item, points, centres, labels):
    i = item.get_id(0)
    nearest, least = 0, math.inf
    for c in range(len(centres)):
        distance = 0.0
        for d in range(points.shape[1]):
            difference = points[i, d] - centres[c, d]
            distance += difference * difference
        if distance < least:
            nearest, least = c, distance
    labels[i] = nearest


OPENCL = """
kernel void run(global const float *restrict points, global const float *restrict centres,
                global int *restrict labels) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    int nearest = 0;
    float least = INFINITY;
    for (int c = 0; c < CLUSTERS; c++) {
        float distance = 0;
        for (int d = 0; d < DIMS; d++) {
            float difference = points[i * DIMS + d] - centres[c * DIMS + d];
            distance += difference * difference;
        }
        if (distance < least) {
            nearest = c;
            least = distance;
        }
    }
    labels[i] = nearest;
}
"""

CASE = Case(make_arrays, reference, kmeans, OPENCL, (N,))
