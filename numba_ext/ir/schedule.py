"""How the work-items of a `Range` are laid onto a device's threads."""

import math
from typing import NamedTuple

VECTOR_BYTES = 16  # The most that a GPU's thread loads or stores at once.


class Axis(NamedTuple):
    """One dimension of the device's threads."""

    dimension: int  # Of the range.
    items: int = 1  # A thread runs so many in lock step. The range must hold a whole tile of them.
    is_whole: bool = False  # Those are all that the range has, so their ids are constants.
    is_looped: bool = False  # A thread runs `InputKind.REPEATS` items, one after the other.


class Bins(NamedTuple):
    """A copy of an array, which collects atomic updates until its owner has finished."""

    argument: int
    capacity: int  # In elements. The array spans no more, and has no negative stride.
    in_registers: bool = False  # An update then tests each bin. They must not be shared.


class Staging(NamedTuple):
    """A work-group fetches what a loop reads of some arrays into local memory, in batches."""

    # Its size along each axis. A thread's items are so far apart, and the range holds a whole
    # group's tile. The last group along an axis is moved back, so no thread is padding.
    group: tuple[int, ...]
    steps: int  # The iterations of a batch.
    arguments: frozenset[int] = frozenset()
    along_loop: frozenset[int] = frozenset()  # Those in which iterations are closer than threads.


class Schedule(NamedTuple):
    """A thread has either items in lock step, or loops. Without a schedule it has one item."""

    axes: tuple[Axis, ...]  # Neighbouring threads differ in the last.
    # If a thread has several items along the last axis, they are so far apart. Above 1, that must
    # be the work-group's size along it, so that neighbouring threads have neighbouring items.
    width: int = 1
    is_vectorized: bool = True  # A CPU's driver should run threads as the lanes of vectors.
    # With one item along the last axis: the last work-group is moved back into the range, and not
    # cut short, so that it has whole vectors. It must be no longer than the range.
    is_flush: bool = False
    # If any, the decisions of `analysis.mapping.interior`, for code that leaves out the edges.
    interior: tuple[int, ...] = ()
    bins: tuple[Bins, ...] = ()
    shares_bins: bool = False  # They belong to a work-group, and not to a thread.
    has_rows: bool = False  # The range's one dimension counts as two: see `analysis.mapping.rows`.
    # With a width of 1: each tile starts at a multiple of its length along the last axis, so that
    # its accesses can be aligned vectors. The items of one that sticks out run one by one.
    is_aligned: bool = False
    staging: Staging | None = None

    @property
    def items(self) -> int:
        return math.prod(axis.items for axis in self.axes)

    @property
    def is_looped(self) -> bool:
        return any(axis.is_looped for axis in self.axes)

    @property
    def is_tiled(self) -> bool:
        """Whether it needs `transforms.mapping.coarsen`."""
        return self.items > 1 or self.is_flush or bool(self.interior or self.staging)

    @property
    def is_padded(self) -> bool:
        """Whether a launch may have further threads, which must return at once."""
        return not (self.is_looped or self.staging)

    def spacing(self, axis: Axis) -> int:
        """From one of a thread's items to the next."""
        if self.staging:
            return self.staging.group[self.axes.index(axis)]
        return self.width if axis == self.axes[-1] and (axis.items > 1 or axis.is_looped) else 1

    def threads(self, axis: Axis, extent: int, repeats: int = 1) -> int:
        """How many cover so many work-items along an axis."""
        spacing = self.spacing(axis)
        return -(-extent // (axis.items * repeats * spacing)) * spacing
