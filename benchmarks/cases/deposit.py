"""Spreads each particle's mass over the two nearest cells of a grid."""

import numpy as np

from benchmarks.case import Case, prange
from benchmarks.sizes import size

N, CELLS, CHUNKS = size(500_009, small=1009, card=30_000_001), 1021, 16


def make_arrays(rng):
    places = (CELLS - 2) * rng.random(N)
    return [places, rng.random(N), np.zeros(CELLS)]


def reference(places, masses, grid):
    cells, parts = places.astype(int), places % 1
    lower = np.bincount(cells, masses * (1 - parts), CELLS)
    return [lower + np.bincount(cells + 1, masses * parts, CELLS)]


def deposit(item, places, masses, grid):
    i = item.get_id(0)
    cell = int(places[i])
    part = places[i] - cell
    grid[cell] += masses[i] * (1.0 - part)
    grid[cell + 1] += masses[i] * part


def parallel_loop(places, masses, grid):
    partial = np.zeros((CHUNKS, CELLS))
    for chunk in prange(CHUNKS):
        for i in range(chunk * N // CHUNKS, (chunk + 1) * N // CHUNKS):
            cell = int(places[i])
            partial[chunk, cell] += masses[i] * (1.0 - (places[i] - cell))
            partial[chunk, cell + 1] += masses[i] * (places[i] - cell)
    grid += partial.sum(axis=0)


OPENCL = """
kernel void run(global const double *restrict places, global const double *restrict masses,
                global double *restrict grid) {
    INDEX i = get_global_id(0);
    GUARD(i >= N);
    int cell = places[i];
    double part = places[i] - cell;
    atomic_add_double(&grid[cell], masses[i] * (1 - part));
    atomic_add_double(&grid[cell + 1], masses[i] * part);
}
"""

CASE = Case(
    make_arrays,
    reference,
    deposit,
    OPENCL,
    (N,),
    parallel_loop=parallel_loop,
    shared="grid",
    indices_from_data=True,
)
