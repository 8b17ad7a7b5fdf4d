"""Paths, ranks and dynamic programmes."""

import numpy as np
import numpy as xp

from benchmarks.offload.program import program


def _roads(rng, n):
    return (rng.integers(1, 1000, (n, n), np.int32) * (1 - np.eye(n, dtype=np.int32)),)


@program(_roads, tiny=(9,), small=(37,), large=(163,))
def floyd_warshall(distance):
    for k in range(distance.shape[0]):
        distance[:] = xp.minimum(distance, distance[:, k : k + 1] + distance[k])


def _links(rng, pages, links_each, steps):
    sources = rng.integers(0, pages, (pages, links_each))
    return sources, np.maximum(np.bincount(sources.ravel(), minlength=pages), 1), 0.85, steps


@program(_links, tiny=(13, 3, 3), small=(1021, 5, 5), large=(200_003, 5, 5))
def pagerank(sources, links_out, damping, steps):
    pages = len(links_out)
    rank = xp.full(pages, 1 / pages)
    for _ in range(steps):
        share = rank / links_out
        rank = (1 - damping) / pages + damping * share[sources].sum(axis=1)
    return rank, xp.sort(rank)[-3:]


def _goods(rng, count, capacity):
    return rng.integers(1, capacity // 3, count), rng.integers(1, 100, count), capacity


@program(_goods, tiny=(7, 23), small=(19, 4001), large=(11, 1_000_003))
def knapsack(weights, values, capacity):
    best = xp.zeros(capacity + 1, dtype=values.dtype)
    for item in range(len(weights)):
        weight = int(weights[item])
        best[weight:] = xp.maximum(best[weight:], best[:-weight] + values[item])
    return best[-1]


def _strands(rng, first, second):
    return rng.integers(0, 4, first, np.uint8), rng.integers(0, 4, second, np.uint8)


@program(_strands, style="serial", tiny=(6, 7), small=(59, 67), large=(307, 311))
def edit_distance(a, b):
    table = xp.zeros((len(a) + 1, len(b) + 1), dtype=xp.int32)
    table[:, 0] = xp.arange(len(a) + 1)
    table[0, :] = xp.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            if a[i - 1] == b[j - 1]:
                table[i, j] = table[i - 1, j - 1]
            else:
                table[i, j] = 1 + min(table[i - 1, j], table[i, j - 1], table[i - 1, j - 1])
    return table
