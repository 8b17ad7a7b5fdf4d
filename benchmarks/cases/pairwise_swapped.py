"""The pairwise distances, with the first id along the rows, as in OpenCL and CUDA."""

import math

from benchmarks.case import Case
from benchmarks.cases.pairwise import OPENCL, M, N, make_arrays, reference


def pairwise_swapped(item, x, y, out):
    i, j = item.get_id(1), item.get_id(0)
    total = 0.0
    for d in range(x.shape[1]):
        difference = x[i, d] - y[j, d]
        total += difference * difference
    out[i, j] = math.sqrt(total)


CASE = Case(make_arrays, reference, pairwise_swapped, OPENCL, (M, N), first_id_is_fast=True)
