"""The grids and blocks that can run a case. CUDA's x is the case's fastest dimension."""

import itertools
import math
from typing import NamedTuple

from benchmarks.case import Case

WARP = 32
_MOST_BLOCKS = 65_535  # In y and in z.
_EDGES = [2**n for n in range(3, 11)], [2**n for n in range(6)], [1, 4]


class Grid(NamedTuple):
    blocks: tuple[int, ...]
    threads: tuple[int, ...]


def grids_for(case: Case, most_threads: int) -> list[Grid]:
    """Each is the case's range, rounded up to whole blocks."""
    sizes = case.ordered_items[::-1]
    if case.local_size:
        shapes = [case.local_size[::-1]]
    else:
        shapes = itertools.product(*_EDGES[: len(sizes)])
        shapes = [shape for shape in shapes if WARP <= math.prod(shape) <= most_threads]
    grids = [Grid(tuple(-(-n // k) for n, k in zip(sizes, s, strict=True)), s) for s in shapes]
    return [grid for grid in grids if max(grid.blocks[1:], default=1) <= _MOST_BLOCKS]
