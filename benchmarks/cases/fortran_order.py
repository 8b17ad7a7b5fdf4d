"""Standardises the columns of a table of doubles in Fortran order, as a data frame holds them."""

import numpy as np

from benchmarks.case import Case
from benchmarks.sizes import size

ROWS, COLUMNS = size(30_011, small=101, card=300_007), size(101, small=11, card=101)


def make_arrays(rng):
    table = rng.random((COLUMNS, ROWS)).T
    return [table, table.mean(axis=0), 1 / table.std(axis=0), np.zeros(table.shape, order="F")]


def reference(table, mean, scale, out):
    return [(table - mean) * scale]


def fortran_order(item, table, mean, scale, out):
    i, j = item.get_id(0), item.get_id(1)
    out[i, j] = (table[i, j] - mean[j]) * scale[j]


OPENCL = """
kernel void run(global const double *restrict table, global const double *restrict mean,
                global const double *restrict scale, global double *restrict out) {
    INDEX i = get_global_id(0), j = get_global_id(1);
    GUARD(i >= ROWS || j >= COLUMNS);
    out[j * ROWS + i] = (table[j * ROWS + i] - mean[j]) * scale[j];
}
"""

CASE = Case(
    make_arrays,
    reference,
    fortran_order,
    OPENCL,
    (ROWS, COLUMNS),
    first_id_is_fast=True,
    streams=True,
)
