"""Estimate the time of a work-item under a schedule, in cycles of one core."""

import itertools
import math
from collections.abc import Container

from numba_ext.analysis.mapping import gpu_memory
from numba_ext.analysis.mapping.hardware import (
    CACHE_BYTES,
    CACHE_LINE,
    GPU,
    PAGE,
    SCALAR_CPU,
    VECTOR_CPU,
    Hardware,
)
from numba_ext.analysis.mapping.sums import Sum
from numba_ext.analysis.mapping.workload import Dimensions, Kind, Section, Stream, Workload
from numba_ext.ir.schedule import Schedule

_BYTES_PER_CYCLE = 12  # From beyond a core's own caches.
_WINDOW = 100  # A core looks so many cycles ahead, and overlaps the chains of loops that short.
_OVERHEAD = 4  # Of a vector of work-items, in instructions. It keeps a trivial gain from counting.
_MASKED_AT_ONCE = 4  # More work-items that branch have too many masks for a core's registers.
_MOST_ROWS = 64  # A core follows so many from one vector of work-items to the next.
_START_OF_A_RUN = 256  # In the bytes that would come in that time.
# By their size, the distance between neighbours' loads up to which a driver always shuffles.
_SHUFFLED_BYTES = {1: 64, 2: 64, 4: 16}
_MOST_UNROLLED = 128  # The iterations of a loop that a driver unrolls.
_WAYS = 8  # The lines in a set of a CPU's first cache.
_GPU_GROUP, _BYTES_IN_FLIGHT = 256, 16


def estimate(
    workload: Workload, schedule: Schedule, hardware: Hardware, edges: Container[int] = ()
) -> float:
    """Along the dimensions `edges`, only some work-items run this code."""
    last = schedule.axes[-1]
    cycles = _Costs(workload, schedule, hardware, last.dimension in edges).per_item()
    if hardware.machine(schedule) is not VECTOR_CPU or _has_whole_vectors(schedule):
        return cycles
    # The driver runs what is left of a row, after its whole vectors, in scalar code.
    left = workload.extents[last.dimension] % VECTOR_CPU.lanes / workload.extents[last.dimension]
    scalar = _Costs(workload, schedule._replace(is_vectorized=False), hardware).per_item()
    return (1 - left) * cycles + left * scalar


def _has_whole_vectors(schedule: Schedule) -> bool:
    return schedule.is_flush or schedule.is_looped or schedule.axes[-1].items > 1


class _Costs:
    def __init__(
        self, workload: Workload, schedule: Schedule, hardware: Hardware, is_masked: bool = False
    ) -> None:
        self._is_masked = is_masked
        self._workload, self._schedule, self._hardware = workload, schedule, hardware
        self._machine, self._last = hardware.machine(schedule), schedule.axes[-1].dimension

    def per_item(self) -> float:
        workload, machine, items = self._workload, self._machine, self._schedule.items
        of_thread = sum(map(self._section, workload.sections)) + self._sums()
        computing = (of_thread / items + _OVERHEAD * machine.work[Kind.SIMPLE]) / machine.lanes
        fetching = sum(map(self._traffic, workload.streams)) * self._starving()
        return (computing + fetching) * self._waste()

    def _waste(self) -> float:
        """The factor that idle lanes, spare copies and idle cores cost."""
        schedule, hardware, threads, waste = self._schedule, self._hardware, 1, 1.0
        repeats = hardware.repeats(self._workload.extents, schedule)
        for axis in schedule.axes:
            extent = self._workload.extents[axis.dimension]
            tile = axis.items * schedule.spacing(axis)
            if hardware.is_cpu and axis.dimension == self._last and _has_whole_vectors(schedule):
                tile = max(tile, self._machine.lanes * (2 if schedule.is_flush else 1))
            waste *= math.ceil(extent / tile) * tile / extent
            threads *= math.ceil(extent / axis.items / repeats[axis.dimension])
        return waste * max(hardware.enough_threads(schedule) / threads, 1)

    def _copies(self, varies: Dimensions) -> int:
        return math.prod(axis.items for axis in self._schedule.axes if axis.dimension in varies)

    def _words(self, size: int, varies: Dimensions) -> float:
        """The registers that a value takes. One that all lanes share is a scalar."""
        return max(size / 4, 1) if self._machine.lanes > 1 and self._last in varies else 1

    def _section(self, section: Section) -> float:
        machine, arithmetic = self._machine, 0.0
        for (kind, size, varies), count in section.work.items():
            is_shared = self._last not in varies and kind is not Kind.ATOMIC
            unit = SCALAR_CPU if machine is VECTOR_CPU and is_shared else machine
            arithmetic += count * self._copies(varies) * unit.work[kind] * self._words(size, varies)
        memory = sum(x.frequency * self._stream(x, section.trips) for x in section.streams)
        if machine is GPU:  # Each access takes an instruction, and its address about one more.
            direct = (x for x in section.streams if not gpu_memory.is_staged(x, self._schedule))
            issued = sum(x.frequency * self._instructions(x) for x in direct)
            arithmetic += 2 * issued * machine.work[Kind.SIMPLE]
        held = sum(self._copies(x) * self._words(size, x) for _, size, x in section.carried if x)
        memory += section.frequency * max(held - machine.registers, 0) * machine.dense
        chain = sum(machine.latency[kind] * count for kind, count in section.chain.items())
        if section.is_search and machine is VECTOR_CPU:  # A core cannot foresee what comes after.
            turns = max(self._copies(section.serial) / _MASKED_AT_ONCE, 1)
            return max(arithmetic, memory) + section.frequency * chain * turns
        masked = Dimensions().union(*(stream.masked for stream in section.streams))
        if machine is VECTOR_CPU and self._last in masked:
            arithmetic *= max(self._copies(masked) / _MASKED_AT_ONCE, 1)
        waiting = section.frequency * chain * min(chain * section.trips / _WINDOW, 1)
        waiting *= self._copies(section.serial)
        # Loads and arithmetic have units of their own, but never overlap perfectly.
        return max(arithmetic, memory, waiting) + 0.3 * min(arithmetic, memory)

    def _stream(self, stream: Stream, trips: int) -> float:
        schedule = self._schedule
        if gpu_memory.is_staged(stream, schedule):
            return gpu_memory.staged_reads(stream, schedule)
        if schedule.is_aligned and stream.slopes[self._last]:
            return self._instructions(stream) * gpu_memory.aligned_access(stream, schedule)
        return self._accesses(stream) * self._access(stream, trips) * self._crowding(stream)

    def _instructions(self, stream: Stream) -> float:
        merged = gpu_memory.share_left(stream, self._schedule, self._workload.extents)
        return self._accesses(stream) * merged

    def _accesses(self, stream: Stream, grain: int = 1) -> int:
        """How many different ones a thread makes. A stencil's work-items have some in common.

        Those that are less than `grain` bytes from the one before do not count.
        """
        addresses, apart = set(stream.addresses), 1
        for axis in (axis for axis in self._schedule.axes if axis.dimension in stream.varies):
            slope = stream.slopes[axis.dimension]
            if not slope or axis.dimension in stream.bent or len(stream.addresses) == 1:
                apart *= axis.items
            elif axis.items > 1:
                moves = range(0, axis.items * (step := slope * self._schedule.spacing(axis)), step)
                addresses = set(map(sum, itertools.product(addresses, moves)))
        gaps = (y - x for x, y in itertools.pairwise(sorted(addresses)))
        return (1 + sum(gap >= grain for gap in gaps)) * apart

    def _access(self, stream: Stream, trips: int) -> float:
        machine, slope = self._machine, stream.slopes[self._last]
        if slope == 0 and self._last not in stream.bent:
            return machine.shared_load
        dense = machine.dense * self._words(stream.size, stream.varies)
        apart = machine.scatter if stream.is_store else machine.gather
        rows = [x.items for x in self._schedule.axes[:-1] if stream.slopes[x.dimension] is None]
        if slope is None and machine is VECTOR_CPU:  # Neighbouring rows' data mostly points nearby.
            return apart * (0.6 + 0.4 / math.prod(rows))
        if slope is None or (self._last in stream.bent and machine is not GPU):
            return apart
        if machine is VECTOR_CPU and min(abs(slope), abs(stream.step or slope)) >= CACHE_LINE:
            return 2 * apart  # It waits for as many lines as it has lanes.
        if (gaps := abs(slope) / stream.size) <= 1 or machine is GPU:
            return min(dense * max(gaps, 1), apart)
        return 2 * dense if self._is_shuffled(stream, trips, abs(slope)) else apart

    def _is_shuffled(self, stream: Stream, trips: int, slope: int) -> bool:
        """Whether the driver moves whole vectors and shuffles them, in place of a gather."""
        if self._is_masked or self._last in stream.masked or self._schedule.width > 1:
            return False
        is_run = 0 < abs(stream.step or 0) <= slope and trips <= _MOST_UNROLLED
        covered = self._accesses(stream) * (trips if is_run else 1) * stream.size / slope
        if stream.is_store:  # It must leave no gaps.
            return slope <= 4 * max(stream.size, 4) and covered >= 1
        return slope <= _SHUFFLED_BYTES.get(stream.size, 0) or (slope < 32 and covered >= 2)

    def _starving(self) -> float:
        """A GPU reaches its bandwidth only if each thread waits for enough bytes at once."""
        if self._hardware.is_cpu or self._schedule.is_looped or len(self._workload.sections) > 1:
            return 1
        loads = (stream for stream in self._workload.streams if not stream.is_store)
        awaited = sum(x.size * self._accesses(x) for x in loads if self._last in x.varies)
        return math.sqrt(max(_BYTES_IN_FLIGHT / (awaited or _BYTES_IN_FLIGHT), 1))

    def _crowding(self, stream: Stream) -> int:
        """Lines that are whole pages apart share one set of a CPU's cache, which holds a few."""
        slopes = ((axis, stream.slopes[axis.dimension]) for axis in self._schedule.axes)
        lines = math.prod(axis.items for axis, slope in slopes if slope and slope % PAGE == 0)
        return 6 if self._hardware.is_cpu and lines > _WAYS else 1

    def _traffic(self, stream: Stream) -> float:
        """What it costs to bring in a work-item's share of the array."""
        schedule, size = self._schedule, stream.size
        if (slope := stream.slopes[self._last]) is None:
            return 0
        used = min(stream.frequency * size * len(stream.addresses), stream.share)
        # Parts of the array that are far apart do not stay cached from one use to the next.
        used += size / 2 * max(self._accesses(stream, CACHE_BYTES) / schedule.items - 1, 0)

        # Where work-groups are tiles, a line that is not used up is used again, at some cost.
        inner = (stream.slopes[axis.dimension] for axis in schedule.axes if axis.is_whole)
        nearest = min([CACHE_LINE, *(abs(move) for move in (slope, stream.step, *inner) if move)])
        if nearest > len(stream.addresses) * size:
            used *= min(nearest / size, 3)

        # A CPU fetches ahead in several runs at once, but only in one for each page.
        rows = [axis for axis in schedule.axes[:-1] if axis.items > 1 and not axis.is_whole]
        used *= 1 + 0.02 * math.prod(axis.items for axis in rows)
        is_cut = schedule.is_flush and abs(slope) * self._workload.extents[self._last] < PAGE
        is_mixed = any(0 < abs(stream.slopes[axis.dimension] or 0) < PAGE for axis in rows)
        if self._hardware.is_cpu and slope and (is_cut or is_mixed):
            used *= 1.4
        return used * self._striding(stream) / _BYTES_PER_CYCLE

    def _striding(self, stream: Stream) -> float:
        """Far down columns that nobody else reads, a core waits for the start of each row's run."""
        schedule, is_own = self._schedule, stream.share >= stream.frequency * stream.size
        is_long = stream.frequency > _MOST_ROWS and abs(stream.step or 0) >= PAGE / 2
        if not (self._machine is VECTOR_CPU and is_own and is_long):
            return 1
        vectors = schedule.axes[-1].items if schedule.width == VECTOR_CPU.lanes else 1
        return 1 + _START_OF_A_RUN / (vectors * VECTOR_CPU.lanes * stream.size)

    def _test_bins(self, total: Sum, capacity: int) -> float:
        """For one update of bins in registers."""
        machine, schedule = self._machine, self._schedule
        if not total.items_per_byte:
            return capacity * (1 + total.type.size / 4) * machine.work[Kind.SIMPLE]
        repeats = self._hardware.repeats(self._workload.extents, schedule)
        *_, turns = (repeats[axis.dimension] for axis in schedule.axes if axis.is_looped)
        unpacking = capacity * 4 * machine.dense / min(turns, total.items_per_byte)
        return (4 + 2 * capacity / total.bins_per_register) * machine.work[Kind.SIMPLE] + unpacking

    def _sums(self) -> float:
        """For one turn of a thread."""
        schedule, machine, extents = self._schedule, self._machine, self._workload.extents
        looped = {axis.dimension for axis in schedule.axes if axis.is_looped}
        turns = math.prod(self._hardware.repeats(extents, schedule))
        atomic, bins = machine.work[Kind.ATOMIC], {x.argument: x for x in schedule.bins}
        sharers = _GPU_GROUP if schedule.shares_bins else 1
        cycles, binned = 0.0, dict.fromkeys(bins, 0.0)
        for total, frequency, dimensions in self._workload.contributions:
            if looped and dimensions is not None and looped.isdisjoint(dimensions):
                cycles += frequency * machine.latency[Kind.SIMPLE]
                frequency = 1 / turns
            each = atomic
            if total.argument in bins:
                _, capacity, in_registers = bins[total.argument]
                each = self._test_bins(total, capacity) if in_registers else machine.bin_update
                binned[total.argument] += frequency * turns * sharers
            cycles += frequency * schedule.items * each
        for argument, capacity, _ in schedule.bins:
            flush = capacity * 4 * machine.dense + min(capacity, binned[argument]) * atomic
            cycles += flush / (turns * sharers)
        return cycles
