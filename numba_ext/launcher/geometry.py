"""Lay an index space out in work-groups, and in submissions that dpctl accepts."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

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
    group: list[int] = []
    for extent, limit in zip(extents[::-1], limits.per_dimension[::-1], strict=True):
        room = min(budget, limit)
        unit = lanes if not group and extent > room >= lanes else 1
        pieces = _round_up(extent, room - room % unit) // (room - room % unit)
        group.append(_round_up(_round_up(extent, pieces) // pieces, unit))
        budget //= group[-1]
    return tuple(group[::-1])


def largest_dividing_group(extents: Sizes, limits: GroupLimits) -> Sizes:
    """Of groups of equal size, the one that is longest in the fastest-moving dimension."""
    groups: list[Sizes] = [()]
    for extent, limit in zip(extents, limits.per_dimension, strict=True):
        divisors = [n for n in range(1, min(extent, limit, limits.items) + 1) if extent % n == 0]
        groups = [(*g, n) for g in groups for n in divisors if math.prod(g) * n <= limits.items]
    return max(groups, key=lambda group: (math.prod(group), group[::-1]))


def in_one_piece(extents: Sizes, group: Sizes) -> list[int] | None:
    """The range rounded up to whole work-groups, if one submission can take it."""
    padded = list(map(_round_up, extents, group))
    return padded if math.prod(padded) <= MAX_ITEMS_AT_ONCE else None


def submissions(extents: Sizes, group: Sizes) -> Iterator[Submission]:
    """Boxes of whole work-groups that cover the range."""
    padded = list(map(_round_up, extents, group))
    box = list(group)
    for d in reversed(range(len(box))):
        repeats = MAX_ITEMS_AT_ONCE // math.prod(box)
        box[d] = min(padded[d], box[d] * repeats)
    for offsets in itertools.product(*map(range, [0] * len(box), padded, box)):
        yield Submission(
            offsets, [min(b, p - o) for b, p, o in zip(box, padded, offsets, strict=True)]
        )


def _round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
