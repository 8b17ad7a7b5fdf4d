"""k-nearest neighbours, by insertion into a sorted private array."""

import math

import numpy as np

from benchmarks.case import Case, kapi
from benchmarks.sizes import size

QUERIES, POINTS = size(2003, small=31, card=131_071), size(2039, small=101, card=1021)
DIMS, K = 3, 5


def make_arrays(rng):
    # Small whole numbers make distances exact, so that every contestant breaks ties alike.
    queries = rng.integers(1024, size=(QUERIES, DIMS)).astype(np.float32)
    points = rng.integers(1024, size=(POINTS, DIMS)).astype(np.float32)
    return [queries, points, np.zeros((QUERIES, K), np.int32)]


def reference(queries, points, out):
    def nearest(some):
        distances = sum((some[:, d, None] - points[:, d]) ** 2 for d in range(DIMS))
        ranked = distances.astype(np.int64) * POINTS + np.arange(POINTS)
        return np.sort(np.partition(ranked, K)[:, :K]) % POINTS

    return [np.concatenate([nearest(some) for some in np.array_split(queries, 16)])]


def knn(item, queries, points, out):
    i = item.get_id(0)
    least = kapi.PrivateArray(K, queries.dtype)
    nearest = kapi.PrivateArray(K, out.dtype)
    for k in range(K):
        least[k] = math.inf
        nearest[k] = -1
    for p in range(len(points)):
        distance = 0.0
        for d in range(points.shape[1]):
            difference = queries[i, d] - points[p, d]
            distance += difference * difference
        if distance < least[K - 1]:
            slot = K - 1
            while slot > 0 and least[slot - 1] > distance:
                least[slot] = least[slot - 1]
                nearest[slot] = nearest[slot - 1]
                slot -= 1
            least[slot] = distance
            nearest[slot] = p
    for k in range(K):
        out[i, k] = nearest[k]


OPENCL = """
kernel void run(global const float *restrict queries, global const float *restrict points,
                global int *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= QUERIES);
    float least[K];
    int nearest[K];
    for (int k = 0; k < K; k++) {
        least[k] = INFINITY;
        nearest[k] = -1;
    }
    for (int p = 0; p < POINTS; p++) {
        float distance = 0;
        for (int d = 0; d < DIMS; d++) {
            float difference = queries[i * DIMS + d] - points[p * DIMS + d];
            distance += difference * difference;
        }
        if (distance < least[K - 1]) {
            int slot = K - 1;
            for (; slot > 0 && least[slot - 1] > distance; slot--) {
                least[slot] = least[slot - 1];
                nearest[slot] = nearest[slot - 1];
            }
            least[slot] = distance;
            nearest[slot] = p;
        }
    }
    for (int k = 0; k < K; k++)
        out[i * K + k] = nearest[k];
}
"""

CASE = Case(make_arrays, reference, knn, OPENCL, (QUERIES,), indices_from_data=True)
