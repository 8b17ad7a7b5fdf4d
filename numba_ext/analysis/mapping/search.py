"""Find the schedule that the cost model likes best. Nothing is run."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from numba_ext.analysis.mapping import gpu_memory
from numba_ext.analysis.mapping.costs import estimate
from numba_ext.analysis.mapping.hardware import CACHE_BYTES, CACHE_LINE, Hardware
from numba_ext.analysis.mapping.workload import Workload
from numba_ext.ir.ops import Op
from numba_ext.ir.schedule import Axis, Bins, Schedule

_FACTORS = (2, 4, 8, 16)
_MOST_ITEMS, _MOST_WHOLE = 16, 8
_MOST_SCALAR_ITEMS = 8  # Each needs a general register or two, of which a CPU has 16.
_MOST_INSTRUCTIONS = 2500  # Of a thread's code. The driver's time to compile grows with them.
_WORTH_A_CHANGE = 1.1  # The model is too rough to follow for less.
_PRICE_OF_CODE = 5e-5  # Of an instruction, as a share of the time. Long code spills registers.
_MOST_BIN_REGISTERS = 32
_MOST_RUNS = 8  # That a core fetches ahead in at once.
_GPU_LOOPED_WIDTH = 256


class Features(NamedTuple):
    """Tests turn these off."""

    axes: bool = True
    rows: bool = True
    coarsening: bool = True
    interior: bool = True
    tiling: bool = True
    privatization: bool = True
    loop_bounds: bool = True
    vectors: bool = True
    staging: bool = True


class Choice(NamedTuple):
    schedule: Schedule | None = None
    row: int | None = None  # The most threads that a work-group should have along the last axis.
    cycles: float = math.inf  # For a work-item, marked up for each change.


class Inside(NamedTuple):
    """The kernel as it is away from the edges of its range."""

    workload: Workload
    sides: tuple[int, ...]
    edges: Sequence[int]  # The dimension of each edge that it leaves out.


class Search:
    """`spans` has the number and the size of the elements that each array's bins would need."""

    def __init__(
        self,
        workload: Workload,
        inside: Inside | None,
        hardware: Hardware,
        spans: Mapping[int, tuple[int, int]],
        features: Features,
    ) -> None:
        self.workload, self.inside, self._hardware = workload, inside, hardware
        self.spans, self._features, self._extents = spans, features, workload.extents
        self._size = sum(1 for _ in workload.function)
        axes = tuple(map(Axis, range(len(self._extents))))
        self._plain = Schedule(axes, has_rows=workload.has_rows)

    def best(self) -> Choice:
        variants = self._endings if self._hardware.is_cpu else self._for_gpu
        best = min((x for each in self._candidates() for x in variants(each)), key=self._price)
        row = self._row(best) if self._features.tiling else None
        is_needed = best != self._plain or best.has_rows
        return Choice(best if is_needed else None, row, self._price(best))

    def _candidates(self) -> Iterator[Schedule]:
        features, inside = self._features, self.inside
        for layout in self._layouts() if features.axes else [self._plain]:
            yield layout
            if features.privatization and self.workload.contributions:
                yield from self._looped(layout)
            if features.coarsening:
                yield from self._coarsened(layout, self.workload)
            if inside and inside.workload.allows_lock_step({}):
                yield (split := layout._replace(interior=inside.sides))
                if features.coarsening:
                    yield from self._coarsened(split, inside.workload)

    def _endings(self, schedule: Schedule) -> Iterator[Schedule]:
        """The ways in which a row that is no multiple of a CPU's vectors can end."""
        yield schedule
        last, lanes = schedule.axes[-1], self._hardware.machine(schedule).lanes
        whole, left = divmod(self._extents[last.dimension], lanes)
        is_open = whole and left and last.items == 1 and not schedule.is_looped
        if is_open and self._features.coarsening:
            workload = self.inside.workload if self.inside and schedule.interior else self.workload
            if workload.allows_lock_step({}):
                yield schedule._replace(is_flush=True)

    def _for_gpu(self, schedule: Schedule) -> Iterator[Schedule]:
        yield schedule
        workload = self.inside.workload if self.inside and schedule.interior else self.workload
        if self._features.vectors:
            yield from gpu_memory.aligned_variants(schedule, workload)
        if self._features.staging and not schedule.is_looped and workload.allows_lock_step({}):
            yield from gpu_memory.staged_variants(schedule, workload)

    def _price(self, schedule: Schedule) -> float:
        changes = (
            schedule.axes[-1].dimension != self._plain.axes[-1].dimension,
            not schedule.is_vectorized,
            schedule.items > 1 or schedule.is_looped,
            bool(schedule.interior),
            schedule.has_rows,
            schedule.width > 1 or schedule.is_aligned,
            bool(schedule.staging),
            schedule.is_flush / 3,  # It adds next to no code.
        )
        code = _PRICE_OF_CODE * self._size * schedule.items
        return self.cycles(schedule) * math.pow(_WORTH_A_CHANGE, sum(changes)) * (1 + code)

    def cycles(self, schedule: Schedule) -> float:
        if not (schedule.interior and self.inside):
            return estimate(self.workload, schedule, self._hardware)
        # A thread at an edge runs the whole kernel, and holds up the other lanes of its vector.
        tiles = {axis.dimension: axis.items for axis in schedule.axes}
        tiles[schedule.axes[-1].dimension] *= self._hardware.machine(schedule).lanes
        at_edges = min(sum(tiles[d] / self._extents[d] for d in self.inside.edges), 1)
        axes = tuple(Axis(axis.dimension) for axis in schedule.axes)
        slow = estimate(self.workload, schedule._replace(axes=axes, width=1), self._hardware)
        fast = estimate(self.inside.workload, schedule, self._hardware, self.inside.edges)
        return fast + at_edges * slow

    def _layouts(self) -> Iterator[Schedule]:
        """Each dimension as the last. The others go from far apart in memory to close together."""
        streams, dimensions = self.workload.streams, range(len(self._extents))

        def distance(dimension: int) -> float:
            return sum(x.frequency * math.log2(abs(x.slopes[dimension] or 0) + 1) for x in streams)

        for last in reversed(dimensions):
            others = [d for d in dimensions if d != last]
            if last != dimensions[-1]:
                others.sort(key=distance, reverse=True)
            axes = tuple(map(Axis, (*others, last)))
            yield self._plain._replace(axes=axes)
            if self._hardware.is_cpu:
                yield self._plain._replace(axes=axes, is_vectorized=False)

    def _coarsened(self, layout: Schedule, workload: Workload) -> Iterator[Schedule]:
        code, lanes = list(workload.function), self._hardware.machine(layout).lanes
        if any(inst.op is Op.ALLOCA for inst in code):  # The model does not know what those cost.
            return

        def options(axis: Axis) -> Iterator[Axis]:
            extent, is_last = self._extents[axis.dimension], axis == layout.axes[-1]
            most = extent // (max(lanes, 2) if is_last else 2)
            after = layout.axes[layout.axes.index(axis) + 1 :]
            row = math.prod(self._extents[each.dimension] for each in after)
            if after and row < lanes and not self._hardware.is_cpu:
                most = 1  # A warp spans several short rows, and they must stay neighbours.
            yield from (axis, *(axis._replace(items=n) for n in _FACTORS if n <= most))
            if 1 < extent <= _MOST_WHOLE and not is_last:
                yield axis._replace(items=extent, is_whole=True)

        most_items = _MOST_ITEMS if lanes > 1 else _MOST_SCALAR_ITEMS
        for axes in itertools.product(*map(options, layout.axes)):
            schedule = layout._replace(axes=axes)
            fits = 1 < schedule.items <= min(most_items, _MOST_INSTRUCTIONS / len(code))
            several = {axis.dimension: not axis.is_whole for axis in axes if axis.items > 1}
            if fits and workload.allows_lock_step(several):
                yield schedule._replace(width=(width := self._width(axes[-1], lanes)))
                if self._hardware.is_cpu and width > lanes:  # A thread's vectors then adjoin.
                    yield schedule._replace(width=lanes)

    def _width(self, last: Axis, lanes: int) -> int:
        """One vector, unless the work-group has no other axis along which to grow."""
        if last.items == 1 or lanes == 1:
            return 1
        extent = self._extents[last.dimension]
        if math.prod(self._extents) // extent >= _MOST_ITEMS:
            return lanes
        most = extent // (last.items * 16 * self._hardware.cores)
        return max(n for n in (lanes, 64, 256) if n <= max(most, lanes))

    def _looped(self, layout: Schedule) -> Iterator[Schedule]:
        hardware, lanes = self._hardware, self._hardware.machine(layout).lanes
        for loops in itertools.product((True, False), repeat=len(layout.axes)):
            axes = tuple(x._replace(is_looped=y) for x, y in zip(layout.axes, loops, strict=True))
            if not (looped := {axis.dimension for axis in axes if axis.is_looped}):
                continue
            width = lanes if hardware.is_cpu or len(axes) > 1 else _GPU_LOOPED_WIDTH
            schedule = layout._replace(axes=axes, width=width if loops[-1] else 1)
            yield schedule
            bins, room = {}, hardware.bin_bytes // (lanes if hardware.is_cpu else 1)
            for total, _, dimensions in self.workload.contributions:
                # On a GPU, the registers of a group are also joined in bins.
                in_register = dimensions is not None and looped.isdisjoint(dimensions)
                if (in_register and hardware.is_cpu) or total.argument in bins:
                    continue
                span, size = self.spans.get(total.argument, (0, 0))
                if span and size == total.type.size and total.is_by_elements:
                    capacity = 1 << (span - 1).bit_length()
                    if capacity * total.type.size <= room:
                        bins[total.argument] = Bins(total.argument, capacity)
                        room -= capacity * total.type.size
            if bins:
                yield schedule._replace(bins=tuple(bins.values()), shares_bins=not hardware.is_cpu)
            few = [Bins(n, self.spans[n][0], in_registers=True) for n in bins]
            packing = {
                x.total.argument: x.total.bins_per_register for x in self.workload.contributions
            }
            registers = sum(each.capacity / packing[each.argument] for each in few)
            if hardware.is_cpu and 0 < registers <= _MOST_BIN_REGISTERS:
                yield schedule._replace(bins=tuple(few))

    def _row(self, schedule: Schedule) -> int | None:
        """Short enough that what one row of threads reads is still cached for the next row."""
        *others, last = (axis.dimension for axis in schedule.axes)
        kept = 0.0
        for stream in self.workload.streams:
            own = abs(stream.slopes[last] or 0)
            slopes = (stream.slopes[d] for d in others if self._extents[d] > _MOST_WHOLE)
            near = [x for x in slopes if x is not None and abs(x) < min(own, CACHE_LINE)]
            if any(near) and own >= CACHE_LINE:  # Each thread then reads a run of its own.
                kept += stream.frequency * CACHE_BYTES / _MOST_RUNS
            elif near:
                is_run = stream.step is not None and 0 < abs(stream.step) < CACHE_LINE
                kept += stream.frequency * (stream.size if is_run else min(own, CACHE_LINE))
        if not kept:
            return None
        lanes = max(self._hardware.machine(schedule).lanes, _MOST_RUNS)
        return max(int(CACHE_BYTES / kept / schedule.axes[-1].items) // lanes, 1) * lanes
