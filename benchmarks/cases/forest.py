"""The sum of many decision trees of one depth, each stored level by level."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

N = size(20_011, small=101, card=2_000_003)
FEATURES, TREES, DEPTH = 23, 17, 6


def make_arrays(rng):
    nodes = TREES, 2**DEPTH
    tests = rng.integers(FEATURES, size=nodes, dtype=np.int32), rng.random(nodes, np.float32)
    x = rng.random((N, FEATURES), np.float32)
    return [x, *tests, rng.random(nodes, np.float32), np.zeros(N, np.float32)]


def reference(x, features, limits, leaves, out):
    node, rows, trees = np.ones((N, TREES), int), *np.ogrid[:N, :TREES]
    for _ in range(DEPTH):
        node = 2 * node + (x[rows, features[trees, node]] > limits[trees, node])
    return [leaves[trees, node - 2**DEPTH].sum(axis=1)]


def forest(item, x, features, limits, leaves, out):
    i = item.get_id(0)
    total = 0.0
    for tree in range(len(leaves)):
        node = 1
        for _ in range(DEPTH):
            node = 2 * node + (1 if x[i, features[tree, node]] > limits[tree, node] else 0)
        total += leaves[tree, node - leaves.shape[1]]
    out[i] = total


OPENCL = """
kernel void run(global const float *restrict x, global const int *restrict features,
                global const float *restrict limits, global const float *restrict leaves,
                global float *restrict out) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    float total = 0;
    for (int tree = 0; tree < TREES; tree++) {
        int node = 1, first = tree << DEPTH;
        for (int level = 0; level < DEPTH; level++)
            node = 2 * node + (x[i * FEATURES + features[first + node]] > limits[first + node]);
        total += leaves[first + node - (1 << DEPTH)];
    }
    out[i] = total;
}
"""

CASE = Case(make_arrays, reference, forest, OPENCL, (N,), indices_from_data=True)
