"""Assignments whose two sides may share memory."""

import math
from typing import Any, NamedTuple

from numba.core import types

from numba_ext.ir.inputs import Input, InputKind
from numba_ext.target import hazards, memory
from numba_ext.target.builtins import indexing
from numba_ext.target.builtins.arrays.primitives import at, put
from numba_ext.target.codegen import I64, Codegen
from numba_ext.target.expressions import ArrayLike, Expression
from numba_ext.target.registry import primitive
from numba_ext.target.types import GENERIC
from numba_ext.target.values import Array, Constant, Scalar, Value

MESSAGE = "the two sides overlap: assign a copy() of the right one"


class Operand(NamedTuple):
    """An array that a right side reads, and the outermost copy of it that the user asked for."""

    array: Array
    is_pointwise: bool
    copy: Expression | None

    @property
    def test(self) -> Any:
        """Tells at run time whether writing a target may change what is still to be read."""
        return clashes if self.is_pointwise else may_share


def shared_operands(source: ArrayLike, target: Array) -> list[Operand]:
    """Those that may lie in the target's memory, as far as is known at compile time."""
    found = []
    pending: list[tuple[ArrayLike, bool, Expression | None]] = [(source, True, None)]
    seen = set(pending)
    while pending:
        x, is_pointwise, copy = pending.pop()
        if isinstance(x, Array):
            same_space = x.tag.space == target.tag.space or GENERIC in (
                x.tag.space,
                target.tag.space,
            )
            if same_space and x.tag.roots & target.tag.roots:
                found.append(Operand(x, is_pointwise, copy))
            continue
        inner = is_pointwise and x.tag.is_pointwise, copy or (x if x.tag.is_copy else None)
        for step in ((each, *inner) for each in x.operands if isinstance(each, ArrayLike)):
            if step not in seen:
                seen.add(step)
                pending.append(step)
    return found


@primitive
def _may_overlap(cg: Codegen, x: Array, y: Array) -> Value:
    """Of two different arguments, the launch knows it."""
    bases = [*hazards.bases(x.data), *hazards.bases(y.data)]
    if len(bases) != 2 or len(cg.global_arrays.keys() & bases) != 2:
        return Constant(True)
    source = Input(InputKind.OVERLAP, *sorted(cg.global_arrays[each] for each in bases))
    return cg.call(bool, Scalar(types.int64, cg.input(source)))


@primitive
def _address_of(cg: Codegen, array: Array) -> Value:
    return Scalar(types.int64, cg.builder.ptrtoint(array.data, I64))


@primitive
def _view_at(cg: Codegen, array: Array, position: Value) -> Value:
    """`array[position, ...]`. An unchecked index tells the provers that it is in bounds."""
    place = memory.position(cg, position, array.shape[0], "", checked=False)
    return indexing.array_rows(cg, array, [place])


# What follows is written in the kernel language.


def second(_old: Any, new: Any) -> Any:
    return new


def require_apart(test: Any, target: Any, source: Any) -> None:
    if _may_overlap(target, source) and test(target, source):
        raise ValueError(MESSAGE)


def clashes(target: Any, source: Any) -> bool:
    """Whether writing an element may destroy one of the source at another position."""
    return not is_same(target, source) and may_share(target, source)


def is_same(x: Any, y: Any) -> bool:
    if x.ndim != y.ndim or x.itemsize != y.itemsize:
        return False
    return bool(
        (_address_of(x) == _address_of(y)) & (x.shape == y.shape) & (x.strides == y.strides)
    )


def may_share(x: Any, y: Any) -> bool:
    """Columns or blocks of one matrix span the same bytes, but lie in each other's gaps."""
    if not _spans_meet(x, y):
        return False
    step = math.gcd(*x.strides, *y.strides)
    if _interleave(x, y, step, (0, x.itemsize), (0, y.itemsize)):
        return False
    if x.ndim == 0 or y.ndim == 0:
        return True
    return not _interleave(x, y, math.gcd(x.strides[0], y.strides[0]), _span(x, 1), _span(y, 1))


def starts_after(x: Any, y: Any) -> bool:
    return bool(_address_of(x) > _address_of(y))


def _interleave(x: Any, y: Any, period: int, of_x: tuple[int, int], of_y: tuple[int, int]) -> bool:
    """Whether two spans of bytes stay apart when each is repeated with a period."""
    start = (_address_of(x) + of_x[0] - _address_of(y) - of_y[0]) % max(period, 1)
    return bool((of_y[1] - of_y[0] <= start) & (start + of_x[1] - of_x[0] <= period))


def _spans_meet(x: Any, y: Any) -> bool:
    (x_low, x_high), (y_low, y_high) = _span(x), _span(y)
    gap = _address_of(x) - _address_of(y)
    return bool((gap + x_low < y_high) & (y_low < gap + x_high) & (x.size > 0) & (y.size > 0))


def _update_each(target: Any, source: Any, combine: Any) -> None:
    for k in range(len(target)):
        if target.ndim == 1:
            put(combine(at(target, k), at(source, k)), target, k)
        else:
            _update_each(at(target, k), at(source, k), combine)


def update_with_care(target: Any, source: Any, combine: Any) -> None:
    if _may_overlap(target, source) and _spans_meet(target, source):
        _update_overlapping(target, source, combine)
    else:
        _update_each(target, source, combine)


def _update_overlapping(target: Any, source: Any, combine: Any) -> None:
    """NumPy copies the source first. With no memory for that, find an order that needs none.

    Rows are taken from whichever end destroys nothing that is still to be read.
    """
    gap = _address_of(target) - _address_of(source)
    target_step, source_step = target.strides[0], source.strides[0]
    (target_low, target_high), (source_low, source_high) = _span(target, 1), _span(source, 1)

    def destroys(k: int, first: int, last: int) -> bool:
        """Whether a row of the target may share memory with these rows of the source."""
        at, p, q = gap + k * target_step, first * source_step, last * source_step
        meets = (at + target_low < max(p, q) + source_high) & (first <= last)
        if target.ndim == 1:
            reach = target.itemsize - 1  # It may fall in a gap between two elements.
            meets &= (at + reach) % max(abs(source_step), 1) < source.itemsize + reach
        return bool(meets & (min(p, q) + source_low < at + target_high))

    is_mirror_image = (target.dtype == source.dtype) & (
        (-target_step, *target.strides[1:]) == source.strides
    )
    low, high = 0, len(target) - 1
    while low <= high:
        from_top = destroys(low, low + 1, high)
        if from_top & destroys(high, low, high - 1):
            crosses = gap + low * target_step == high * source_step
            if not (is_mirror_image & crosses):
                raise ValueError(MESSAGE)
            _exchange(_view_at(target, low), _view_at(target, high), combine)
            low, high = low + 1, high - 1
            continue
        k = high if from_top else low
        row, origin = _view_at(target, k), _view_at(source, k)
        if row.ndim == 0:
            row[()] = combine(row[()], origin[()])
        else:
            _update_overlapping(row, origin, combine)
        low, high = low + 1 - from_top, high - from_top


def _exchange(x: Any, y: Any, combine: Any) -> None:
    """Update two views, of which each is the other's source."""
    if x.ndim == 0:
        x[()], y[()] = combine(x[()], y[()]), combine(y[()], x[()])
    else:
        for k in range(len(x)):
            _exchange(_view_at(x, k), _view_at(y, k), combine)


def _span(array: Any, first_axis: int = 0) -> tuple[int, int]:
    """The bytes that the axes from this one on reach, counted from the first element."""
    low, high = 0, array.itemsize
    for extent, stride in zip(array.shape[first_axis:], array.strides[first_axis:]):  # noqa: B905
        low += min((extent - 1) * stride, 0)
        high += max((extent - 1) * stride, 0)
    return low, high
