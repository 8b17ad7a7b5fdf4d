"""The area of each triangle of a flat mesh."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N, POINTS = size(400_009, small=1009, card=20_000_003), size(200_003, small=503, card=10_000_019)


def make_arrays(rng):
    near = np.arange(N)[:, None] // 2 + rng.integers(-300, 300, (N, 3))
    return [rng.random((POINTS, 2)), (near % POINTS).astype(np.int32), np.zeros(N)]


def reference(points, corners, areas):
    u, v = (points[corners[:, k]] - points[corners[:, 0]] for k in (1, 2))
    return [abs(u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]) / 2]


def mesh_areas(item, points, corners, areas):
    t = item.get_id(0)
    a, b, c = corners[t, 0], corners[t, 1], corners[t, 2]
    ux, uy = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
    vx, vy = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
    areas[t] = 0.5 * abs(ux * vy - uy * vx)


OPENCL = """
kernel void run(global const double *restrict points, global const int *restrict corners,
                global double *restrict areas) {
    INDEX t = get_global_id(0);
    GUARD(t >= N);
    int a = 2 * corners[3 * t], b = 2 * corners[3 * t + 1], c = 2 * corners[3 * t + 2];
    double ux = points[b] - points[a], uy = points[b + 1] - points[a + 1];
    double vx = points[c] - points[a], vy = points[c + 1] - points[a + 1];
    areas[t] = 0.5 * fabs(ux * vy - uy * vx);
}
"""

CASE = Case(make_arrays, reference, mesh_areas, OPENCL, (N,), indices_from_data=True)
