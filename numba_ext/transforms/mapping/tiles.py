"""The work-items of one thread, along one axis."""

from typing import NamedTuple

from numba_ext.ir.builder import Builder, Operand
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.schedule import Axis, Schedule
from numba_ext.ir.types import I64
from numba_ext.ir.values import Constant, Value


class Tile(NamedTuple):
    """A run of ids from `start`, which some neighbouring threads deal out among themselves."""

    axis: Axis
    start: Value
    lane: Value  # This thread's place among those.
    spacing: int
    extent: Value  # Of the range.
    length: Value | None = None  # If it is moved back where it would stick out of the range.

    def id(self, builder: Builder, start: Value, turn: Operand) -> Value:
        """That of the thread's item number `turn`, if the tile began at `start`."""
        if isinstance(turn, Value):
            offset: Operand = builder.binary(Op.MUL, turn, self.spacing, "nsw")
        else:
            offset = turn * self.spacing
        return builder.add(builder.add(start, self.lane, "nsw"), offset, "nsw")


def tiles_of(builder: Builder, schedule: Schedule) -> list[Tile]:
    tiles, zero = [], Constant(I64, 0)
    for position, axis in enumerate(schedule.axes):
        spacing = schedule.spacing(axis)
        if axis.is_whole:
            tiles.append(Tile(axis, zero, zero, 1, Constant(I64, axis.items)))
            continue
        is_flush = schedule.is_flush and axis == schedule.axes[-1]
        is_of_group = spacing > 1 or is_flush or schedule.staging
        counter = Intrinsic.GROUP_ID if is_of_group else Intrinsic.GLOBAL_ID
        lane = builder.emit(Intrinsic.LOCAL_ID, I64, attribute=position) if is_of_group else zero
        length: Value = Constant(I64, axis.items * spacing)
        if axis.is_looped:
            length = builder.mul(repeats_of(builder, axis), spacing)
        elif is_flush:
            length = builder.input(Input(InputKind.LOCAL_SIZE, position))
        start = builder.binary(
            Op.MUL, builder.emit(counter, I64, attribute=position), length, "nsw"
        )
        extent = builder.input(Input(InputKind.EXTENT, axis.dimension))
        moves = axis.items > 1 or is_flush or schedule.staging
        tiles.append(Tile(axis, start, lane, spacing, extent, length if moves else None))
    return tiles


def repeats_of(builder: Builder, axis: Axis) -> Value:
    return builder.input(Input(InputKind.REPEATS, axis.dimension))


def least(builder: Builder, x: Value, y: Value) -> Value:
    return builder.select(builder.compare(Predicate.SLT, x, y), x, y)
