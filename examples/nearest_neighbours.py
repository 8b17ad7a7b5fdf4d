"""k-nearest neighbours. With k a constant, each work-item keeps its best k in private memory."""

import math

import dpnp
import numpy as np

import numba_ext as nx


@nx.device_func
def squared_distance(p, q):
    total = 0.0
    for d in range(p.size):
        total += (p[d] - q[d]) ** 2
    return total


@nx.kernel
def nearest_neighbours(item, queries, points, neighbours, k: nx.constexpr):
    i = item.get_id(0)
    distances = nx.private.array(k, points.dtype)
    distances[:] = math.inf

    for p in range(points.shape[0]):
        distance = squared_distance(queries[i], points[p])
        if distance < distances[k - 1]:
            slot = k - 1
            while slot > 0 and distances[slot - 1] > distance:
                distances[slot] = distances[slot - 1]
                neighbours[i, slot] = neighbours[i, slot - 1]
                slot -= 1
            distances[slot] = distance
            neighbours[i, slot] = p


def main():
    k = 5
    rng = np.random.default_rng(0)
    queries, points = rng.random((100, 3), np.float32), rng.random((500, 3), np.float32)
    neighbours = dpnp.zeros((len(queries), k), dtype="int32")
    arrays = dpnp.asarray(queries), dpnp.asarray(points), neighbours
    nx.call_kernel(nearest_neighbours, nx.Range(len(queries)), *arrays, k=k)

    expected = np.linalg.norm(queries[:, None] - points, axis=2).argsort(axis=1)[:, :k]
    np.testing.assert_array_equal(dpnp.asnumpy(neighbours), expected)
    print(f"The search for {k} neighbours of {len(queries)} queries matches NumPy.")


if __name__ == "__main__":
    main()
