"""What compile-time constants gain: over run-time sizes, and when autotuned."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

import numba_ext as nx
from benchmarks.cases import convolution, kmeans, pairwise
from benchmarks.device import checked, to_device
from benchmarks.results import Figure, Settings
from benchmarks.timing import progress, turn_of, typical_in_turn
from examples.tiled_matmul import tiled_matmul

TILES = (4, 8, 16, 32, 64)
CUSTOMARY_TILE = 16


def convolve(item, image, weights, out, width):
    i, j = item.get_id(0), item.get_id(1)
    total = 0.0
    for di in range(width):
        for dj in range(width):
            total += image[i + di, j + dj] * weights[di, dj]
    out[i, j] = total


def assign(item, points, centroids, labels, clusters, dims):
    i = item.get_id(0)
    nearest, least = 0, math.inf
    for c in range(clusters):
        distance = 0.0
        for d in range(dims):
            difference = points[i, d] - centroids[c, d]
            distance += difference * difference
        if distance < least:
            nearest, least = c, distance
    labels[i] = nearest


def distances(item, x, y, out, dims):
    i, j = item.get_id(0), item.get_id(1)
    total = 0.0
    for d in range(dims):
        difference = x[i, d] - y[j, d]
        total += difference * difference
    out[i, j] = math.sqrt(total)


def literals(settings: Settings) -> Iterator[Figure]:
    for name, case, function, sizes in (
        ("convolution", convolution.CASE, convolve, {"width": convolution.SPAN}),
        ("kmeans", kmeans.CASE, assign, {"clusters": kmeans.CLUSTERS, "dims": kmeans.DIMS}),
        ("pairwise", pairwise.CASE, distances, {"dims": pairwise.DIMS}),
    ):
        host = case.arrays()
        arrays, expected = to_device(host), case.reference(*host)
        turns = {}
        for form, static in (("run-time", ()), ("literal", tuple(sizes))):
            kernel = nx.kernel(static_argnames=static)(function)
            launch = partial(nx.call_kernel, kernel, nx.Range(*case.items), *arrays, **sizes)
            turns[form] = turn_of(checked(f"{name}, {form}", launch, arrays, expected))
        times = typical_in_turn(turns, settings.rounds)
        yield Figure(f"Run-time sizes over literals, {name}", times["run-time"], times["literal"])


def autotuning(settings: Settings) -> Iterator[Figure]:
    shape = (448, 448)  # A multiple of every tile.
    a, b = np.random.default_rng(0).random((2, *shape), np.float32)
    arrays, expected = to_device([a, b, np.zeros_like(a)]), [a @ b]
    tiles = [tile for tile in TILES if tile * tile <= arrays[0].sycl_device.max_work_group_size]
    configs = [{"tile": tile, "local_size": (tile, tile)} for tile in tiles]
    tuned = nx.autotune(configs=configs, key=["a", "b"])(tiled_matmul)

    launches = {"tuned": partial(nx.call_kernel, tuned, nx.Range(*shape), *arrays)}
    for tile in tiles:
        space = nx.NdRange(shape, (tile, tile))
        launches[f"tile {tile}"] = partial(nx.call_kernel, tiled_matmul, space, *arrays, tile)
    turns = {who: turn_of(checked(who, run, arrays, expected)) for who, run in launches.items()}
    times = typical_in_turn(turns, settings.rounds)
    progress("  " + ", ".join(f"{who} {s * 1e3:.2f} ms" for who, s in times.items()))

    (winner,) = tuned.best.values()
    seconds = times.pop("tuned")
    slowest = max(times, key=times.__getitem__)
    for label, fixed in (("customary", f"tile {CUSTOMARY_TILE}"), ("slowest", slowest)):
        name = f"Tiled matrix product, {label} {fixed} over autotuned tile {winner['tile']}"
        yield Figure(name, times[fixed], seconds)
