"""numba-cuda, on its own kind of array, which it launches fastest."""

import warnings
from collections.abc import Sequence
from functools import partial

import cupy
from numba import cuda

from benchmarks.case import Case, Launch
from benchmarks.cuda.contestants import FACTOR, SMALL
from benchmarks.cuda.device import at_best_block_size
from benchmarks.translate import to_numba_cuda
from benchmarks.translate.source import define, parse

PACKAGE = "numba-cuda"

warnings.filterwarnings("ignore", "Grid size .* under-utilization")


@cuda.jit
def triad(a, b, c):
    i = cuda.grid(1)
    c[i] = a[i] + FACTOR * b[i]


def triad_launch(*arrays: cupy.ndarray) -> Launch:
    return partial(triad[1, SMALL], *map(cuda.as_cuda_array, arrays))


def case_launch(case: Case, arrays: Sequence[cupy.ndarray]) -> Launch:
    own = [cuda.as_cuda_array(array) for array in arrays]
    kernel = cuda.jit(to_numba_cuda.kernel_function(case, arrays, cuda)).specialize(*own)
    _, launch = at_best_block_size(
        case,
        lambda grid: partial(kernel[grid.blocks, grid.threads], *own),
        kernel.get_max_threads_per_block(),
    )
    return launch


def first_launch(source: str, array: cupy.ndarray) -> Launch:
    to_numba_cuda.translate(tree := parse(source), id_order=[0])
    function = define(tree, {"cuda": cuda})
    own = cuda.as_cuda_array(array)
    return lambda: cuda.jit(function)[1, own.size](own)
