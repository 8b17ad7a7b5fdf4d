"""A GPU's two further ways to reach memory: 16 bytes at a time, and through local memory.

The costs follow NVIDIA's description of a core. Its first cache and its local memory give a warp
128 bytes in a cycle, and a barrier takes two cycles and some waiting.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from numba_ext.analysis.mapping.hardware import GPU
from numba_ext.analysis.mapping.staging import STAGED_BYTES
from numba_ext.analysis.mapping.workload import Stream, Workload
from numba_ext.ir.schedule import VECTOR_BYTES, Schedule, Staging

_BYTES_PER_CYCLE = 128
_ISSUE = GPU.dense - 1  # What an access costs beyond the cycles for its bytes.
_BARRIERS = 2 * 8  # Of a batch.
_LONG_ROW = 2**14  # In a shorter one, a thread that runs its items one by one holds up too much.
_STEPS = (32, 16)  # With fewer, a warp would fetch only a small part of each cache line.
# The sizes of work-groups along the last axes, by the number of those.
_GROUPS: dict[int, list[tuple[int, ...]]] = {1: [(256,), (128,)], 2: [(16, 16), (8, 32)]}


def aligned_variants(schedule: Schedule, workload: Workload) -> Iterator[Schedule]:
    """The schedule with neighbours in each thread, if some of their accesses then merge."""
    aligned, last = schedule._replace(width=1, is_aligned=True), schedule.axes[-1]
    extents = workload.extents
    if last.items == 1 or (
        extents[last.dimension] % last.items and extents[last.dimension] < _LONG_ROW
    ):
        return
    if any(share_left(stream, aligned, extents) < 1 for stream in workload.streams):
        yield aligned


def aligned_access(stream: Stream, schedule: Schedule) -> float:
    """The cycles for one instruction, of whose lanes each is a whole tile from the next."""
    last = schedule.axes[-1]
    spanned = GPU.lanes * last.items * abs(stream.slopes[last.dimension] or 0)
    most = GPU.scatter if stream.is_store else GPU.gather
    return min(_ISSUE + max(spanned / _BYTES_PER_CYCLE, 1), most)


def share_left(stream: Stream, schedule: Schedule, extents: Sequence[int]) -> float:
    """Of the instructions, once the accesses that fill an aligned vector have become one."""
    *others, last = schedule.axes
    slope = stream.slopes[last.dimension]
    is_linear = last.dimension not in stream.bent | stream.masked
    if not (slope and is_linear and schedule.is_aligned and stream.is_aligned):
        return 1
    moves = [stream.step or 0, *(stream.slopes[axis.dimension] for axis in others)]
    width = math.gcd(VECTOR_BYTES, last.items * slope, *(1 if x is None else x for x in moves))
    if width <= stream.size:
        return 1
    turn = (extents[last.dimension] - 1) // 2 % last.items  # That of the item that was sampled.
    addresses = {x + (k - turn) * slope for x in stream.addresses for k in range(last.items)}
    vectors = Counter(address // width for address in addresses)
    return sum(1 if n * stream.size == width else n for n in vectors.values()) / len(addresses)


def staged_variants(schedule: Schedule, workload: Workload) -> Iterator[Schedule]:
    """The schedule with each of a few work-groups, staging the arrays for which that is cheaper."""
    section = next((x for x in workload.sections if any(y.is_stageable for y in x.streams)), None)
    if not section or section.serial or schedule.interior:
        return
    streams = [stream for stream in section.streams if stream.is_stageable]
    free = [axis for axis in schedule.axes if not axis.is_whole][-2:]
    for sizes in _GROUPS[len(free)]:
        group = tuple(dict(zip(free, sizes, strict=True)).get(axis, 1) for axis in schedule.axes)
        tiles = zip(schedule.axes, group, strict=True)
        if any(workload.extents[axis.dimension] < axis.items * size for axis, size in tiles):
            continue
        for steps in (steps for steps in _STEPS if 2 * steps <= section.trips):
            staged = schedule._replace(width=group[-1], staging=Staging(group, steps))
            if staging := _choose_arrays(staged, Staging(group, steps), streams):
                yield staged._replace(staging=staging)
                break


def _choose_arrays(
    schedule: Schedule, staging: Staging, streams: Sequence[Stream]
) -> Staging | None:
    """Those of which a warp's reads are spread out, or several threads read the same."""
    last, threads = schedule.axes[-1].dimension, math.prod(staging.group)
    arguments = {
        stream.argument
        for stream in streams
        if _lanes(stream, schedule) < threads or abs(stream.slopes[last] or 0) > stream.size
    }
    streams = [stream for stream in streams if stream.argument in arguments]
    # A record is padded to a power of two, and a row by one record.
    records = (1 << (_reads(x, schedule) - 1).bit_length() for x in streams)
    rows = (x.size * n * (_lanes(x, schedule) + 1) for x, n in zip(streams, records, strict=True))
    if not streams or staging.steps * sum(rows) > STAGED_BYTES:
        return None
    along_loop = (x.argument for x in streams if abs(x.step or 0) == _nearest(x, schedule))
    return staging._replace(arguments=_numbers(arguments), along_loop=_numbers({*along_loop}))


def _numbers(arguments: set[int | None]) -> frozenset[int]:
    return frozenset(number for number in arguments if number is not None)


def is_staged(stream: Stream, schedule: Schedule) -> bool:
    staging = schedule.staging
    return bool(staging and stream.is_stageable and stream.argument in staging.arguments)


def staged_reads(stream: Stream, schedule: Schedule) -> float:
    """The cycles for a thread's reads in one iteration, with its share of fetching them."""
    staging = schedule.staging
    assert staging
    reads, in_warp, room = _reads(stream, schedule), 1, GPU.lanes
    for axis in reversed(schedule.axes):
        threads = min(schedule.spacing(axis), room)
        in_warp *= threads if axis.dimension in stream.varies else 1
        room //= threads
    loads = math.ceil(reads * stream.size / VECTOR_BYTES)
    reading = loads * _ISSUE + max(in_warp * reads * stream.size / _BYTES_PER_CYCLE, loads)
    # Each element is loaded in short runs, has its address computed, and is stored.
    spread = GPU.lanes * _nearest(stream, schedule) / _BYTES_PER_CYCLE
    fetching = min(2 * GPU.dense * max(spread, 1), GPU.gather) + 2 * GPU.dense
    share = _lanes(stream, schedule) / math.prod(staging.group)
    return reading + reads * share * fetching + _BARRIERS / staging.steps / len(staging.arguments)


def _reads(stream: Stream, schedule: Schedule) -> int:
    items = (axis.items for axis in schedule.axes if axis.dimension in stream.varies)
    return len(stream.addresses) * math.prod(items)


def _lanes(stream: Stream, schedule: Schedule) -> int:
    """The threads of a work-group that read different elements."""
    return math.prod(schedule.spacing(x) for x in schedule.axes if x.dimension in stream.varies)


def _nearest(stream: Stream, schedule: Schedule) -> int:
    """The bytes between the elements that neighbouring threads fetch, in the better order."""
    axes = [x for x in schedule.axes if x.dimension in stream.varies and schedule.spacing(x) > 1]
    moves = [stream.step, *(stream.slopes[axis.dimension] for axis in axes[-1:])]
    return min((abs(move) for move in moves if move), default=_BYTES_PER_CYCLE)
