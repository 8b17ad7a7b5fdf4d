"""The few numbers by which the cost model knows a device.

A CPU's were measured on a core with AVX-512. A GPU's follow from NVIDIA's description of a warp.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from numba_ext.analysis.mapping.workload import Kind
from numba_ext.ir.schedule import Schedule

CACHE_LINE, PAGE, CACHE_BYTES = 64, 4096, 2**15
# Where a thread loops over work-items, each loop ends with some atomic updates.
_CPU_LOOPS_PER_CORE, _GPU_LOOPS_PER_CORE, _MOST_REPEATS = 4, 4096, 2**22
_GPU_THREADS_PER_CORE = 1024


class Machine(NamedTuple):
    """The cycles that one instruction takes of a core, for all its lanes and for 32 bits."""

    lanes: int
    registers: int  # What a thread can carry through a loop.
    work: Mapping[Kind, float]
    latency: Mapping[Kind, float]
    shared_load: float  # All lanes have one address.
    dense: float  # They have neighbouring elements.
    gather: float
    scatter: float
    bin_update: float


def _by_kind(*cycles: float) -> dict[Kind, float]:
    return dict(zip(Kind, cycles, strict=True))


VECTOR_CPU = Machine(
    lanes=16,
    registers=22,
    work=_by_kind(0.5, 8, 24, 400),
    latency=_by_kind(3.5, 15, 50, 0),
    shared_load=0.5,
    dense=2,
    gather=32,
    scatter=80,
    bin_update=160,
)
SCALAR_CPU = Machine(
    lanes=1,
    registers=12,
    work=_by_kind(0.3, 4, 16, 25),
    latency=_by_kind(3, 12, 40, 0),
    shared_load=0.4,
    dense=0.5,
    gather=0.5,
    scatter=1,
    bin_update=2.5,
)
GPU = Machine(
    lanes=32,
    registers=48,
    work=_by_kind(0.25, 2, 5, 64),
    latency=_by_kind(0, 0, 0, 0),  # Other warps fill the time that one waits.
    shared_load=1,
    dense=1.5,
    gather=24,
    scatter=32,
    bin_update=4,
)


class Hardware(NamedTuple):
    is_cpu: bool
    cores: int
    bin_bytes: int  # The most that the bins of a thread's vector, or of a work-group, may take.

    def machine(self, schedule: Schedule) -> Machine:
        if not self.is_cpu:
            return GPU
        return VECTOR_CPU if schedule.is_vectorized else SCALAR_CPU

    def enough_threads(self, schedule: Schedule) -> int:
        """To keep it busy."""
        lanes = self.machine(schedule).lanes
        return self.cores * (2 * lanes if self.is_cpu else _GPU_THREADS_PER_CORE)

    def repeats(self, extents: Sequence[int], schedule: Schedule) -> tuple[int, ...]:
        """For each dimension, the items that a thread loops over: all that leave enough threads."""
        lanes = self.machine(schedule).lanes
        wanted = _CPU_LOOPS_PER_CORE * lanes if self.is_cpu else _GPU_LOOPS_PER_CORE
        budget = min(math.ceil(math.prod(extents) / (self.cores * wanted)), _MOST_REPEATS)
        repeats = [1] * len(extents)
        for axis in reversed(schedule.axes):
            if axis.is_looped:
                turns = math.ceil(extents[axis.dimension] / schedule.spacing(axis))
                repeats[axis.dimension] = math.ceil(turns / math.ceil(turns / budget))
                budget = math.ceil(budget / repeats[axis.dimension])
        return tuple(repeats)
