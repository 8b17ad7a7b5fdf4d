"""Lay an index space out in work-groups, and in submissions that a driver accepts."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from numba_ext.analysis.mapping.hardware import Hardware
from numba_ext.analysis.mapping.search import Choice
from numba_ext.ir.schedule import Axis, Schedule

Sizes = tuple[int, ...]

MAX_ITEMS_AT_ONCE = 2**31 - 1

# A CPU runs a work-group as a vectorised loop on one core, so it likes long rows, and enough
# groups to even out its cores' loads.
_CPU_GROUP, _CPU_GROUPS_PER_CORE, _CPU_LANES = 8192, 8, 16
_LIGHT_CPU_GROUP = 2048  # Without loops, fewer items are not worth waking another core.
_GPU_GROUP, _GPU_LANES = 256, 32


class GroupLimits(NamedTuple):
    items: int
    per_dimension: Sizes


class Grid(NamedTuple):
    """The threads of a launch. Without a schedule, they are its work-items."""

    threads: Sizes
    group: Sizes
    # For each dimension of a schedule, the work-items, and those that a thread loops over.
    extents: Sizes = ()
    repeats: Sizes = ()


class Submission(NamedTuple):
    offsets: Sizes
    sizes: list[int]


def choose_group(
    extents: Sizes, limits: GroupLimits, cores: int, is_cpu: bool, is_light: bool = False
) -> Sizes:
    """A work-group for a kernel that does not care. The range is rounded up to it."""
    lanes = min(_CPU_LANES if is_cpu else _GPU_LANES, limits.items)
    share = math.prod(extents) // (cores * _CPU_GROUPS_PER_CORE)
    least = _LIGHT_CPU_GROUP if is_light else lanes
    budget = min(max(min(share, _CPU_GROUP), least) if is_cpu else _GPU_GROUP, limits.items)
    return _fill(extents, limits._replace(items=budget), lanes)


def _fill(extents: Sizes, limits: GroupLimits, lanes: int) -> Sizes:
    """Cut each dimension into even pieces, from the last, whose pieces are whole vectors."""
    budget, group = limits.items, list[int]()
    for extent, limit in zip(extents[::-1], limits.per_dimension[::-1], strict=True):
        room = min(budget, limit)
        unit = lanes if not group and extent > room >= lanes else 1
        pieces = round_up(extent, room - room % unit) // (room - room % unit)
        group.append(round_up(round_up(extent, pieces) // pieces, unit))
        budget //= group[-1]
    return tuple(group[::-1])


def lay_out(
    extents: Sizes, choice: Choice, limits: GroupLimits, hardware: Hardware, is_light: bool
) -> Grid:
    schedule = choice.schedule or Schedule(tuple(map(Axis, range(len(extents)))))
    repeats, last = hardware.repeats(extents, schedule), schedule.axes[-1]

    threads = tuple(
        schedule.threads(axis, extents[axis.dimension], repeats[axis.dimension])
        for axis in schedule.axes
    )
    if schedule.staging:
        return Grid(threads, schedule.staging.group, extents, repeats)
    *others, longest = limits.per_dimension
    if schedule.bins and not schedule.shares_bins:  # A driver may keep a whole group's on a stack.
        limits = limits._replace(items=min(limits.items, hardware.machine(schedule).lanes))
    if schedule.spacing(last) == 1 and not (hardware.is_cpu and last.is_looped):
        longest = min(longest, choice.row or longest)
        if schedule.is_flush:
            longest = min(longest, threads[-1] - threads[-1] % _CPU_LANES or threads[-1])
        limits = limits._replace(per_dimension=(*others, longest))
        is_light &= not schedule.is_looped
        group = choose_group(threads, limits, hardware.cores, hardware.is_cpu, is_light)
        if schedule.is_flush:
            threads = (*threads[:-1], round_up(threads[-1], group[-1]))
        return Grid(threads, group, extents, repeats)
    share = math.prod(threads) // (hardware.cores * _CPU_GROUPS_PER_CORE)
    rows = min(share if hardware.is_cpu else _GPU_GROUP, limits.items) // schedule.width
    group = _fill(threads[:-1], GroupLimits(max(rows, 1), tuple(others)), 1)
    return Grid(threads, (*group, schedule.width), extents, repeats)


def largest_dividing_group(extents: Sizes, limits: GroupLimits) -> Sizes:
    """Of groups of equal size, the one that is longest in the fastest-moving dimension."""
    groups: list[Sizes] = [()]
    for extent, limit in zip(extents, limits.per_dimension, strict=True):
        divisors = [n for n in range(1, min(extent, limit, limits.items) + 1) if extent % n == 0]
        groups = [(*g, n) for g in groups for n in divisors if math.prod(g) * n <= limits.items]
    return max(groups, key=lambda group: (math.prod(group), group[::-1]))


def only_submission(extents: Sizes, group: Sizes, most_groups: Sizes) -> list[int] | None:
    """The sizes of the submission, if the range takes exactly one."""
    boxes = list(itertools.islice(submissions(extents, group, most_groups), 2))
    return boxes[0].sizes if len(boxes) == 1 else None


def submissions(extents: Sizes, group: Sizes, most_groups: Sizes) -> Iterator[Submission]:
    """Boxes of whole work-groups that cover the range. `most_groups` has three dimensions."""
    if 0 in extents:
        return
    padded = list(map(round_up, extents, group))
    box = list(group)
    for d in reversed(range(len(box))):
        repeats = min(MAX_ITEMS_AT_ONCE // math.prod(box), most_groups[d - len(box)])
        box[d] = min(padded[d], box[d] * repeats)
    for offsets in _corners(padded, box):
        yield Submission(
            offsets, [min(b, p - o) for b, p, o in zip(box, padded, offsets, strict=True)]
        )


def _corners(sizes: list[int], box: list[int]) -> Iterator[Sizes]:
    """Lazily, unlike `itertools.product`: a huge range has billions."""
    if not sizes:
        yield ()
        return
    for start in range(0, sizes[0], box[0]):
        for rest in _corners(sizes[1:], box[1:]):
            yield start, *rest


def round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
