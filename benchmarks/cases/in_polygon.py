"""Whether each point lies in a polygon, by counting the edges that a ray from it crosses."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, CORNERS = size(100_003, small=101, card=4_000_037), 151


def make_arrays(rng):
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    corners = rng.uniform(0.5, 1, (CORNERS, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    points = rng.uniform(-1, 1, (N, 2))
    return [corners.astype(np.float32), points.astype(np.float32), np.zeros(N, np.int32)]


def reference(corners, points, out):
    (x, y), inside = points.T, np.zeros(N, np.int32)
    for (x0, y0), (x1, y1) in zip(np.roll(corners, 1, axis=0), corners, strict=True):
        inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (x1 - x0) * (y - y0) / (y1 - y0))
    return [inside]


def in_polygon(item, corners, points, out):
    i = item.get_id(0)
    x, y = points[i, 0], points[i, 1]
    inside = 0
    for k in range(len(corners)):
        x0, y0, x1, y1 = corners[k - 1, 0], corners[k - 1, 1], corners[k, 0], corners[k, 1]
        if (y0 > y) != (y1 > y) and x < x0 + (x1 - x0) * (y - y0) / (y1 - y0):
            inside = 1 - inside
    out[i] = inside


OPENCL = """
kernel void run(global const float *restrict corners, global const float *restrict points,
                global int *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float x = points[2 * i], y = points[2 * i + 1];
    int inside = 0;
    for (int k = 0; k < CORNERS; k++) {
        int before = k > 0 ? k - 1 : CORNERS - 1;
        float x0 = corners[2 * before], y0 = corners[2 * before + 1];
        float x1 = corners[2 * k], y1 = corners[2 * k + 1];
        if ((y0 > y) != (y1 > y) && x < x0 + (x1 - x0) * (y - y0) / (y1 - y0))
            inside = 1 - inside;
    }
    out[i] = inside;
}
"""

# On an edge, one rounding changes the answer.
# Taichi has no negative indices.
CASE = Case(make_arrays, reference, in_polygon, OPENCL, (N,), may_differ=0.001, not_for=["taichi"])
