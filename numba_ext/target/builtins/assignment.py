"""Assignment to the elements of an array, one or many."""

import operator
from functools import partial
from typing import Any

import numpy as np
from numba.core import types, utils

from numba_ext.target import memory
from numba_ext.target.builtins import indexing
from numba_ext.target.codegen import I64, Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.registry import builtin, method, primitive
from numba_ext.target.reports import require
from numba_ext.target.types import GENERIC
from numba_ext.target.values import NONE, Array, Constant, Scalar, Tuple, Value, is_number

_MISMATCH = "the shapes of this assignment do not match"


@builtin(operator.setitem, Array)
def _setitem(cg: Codegen, array: Array, index: Value, value: Value) -> Value:
    memory.require_writable(array)
    if not indexing.names_element(indices := indexing.subscripts(cg, array, index)):
        _update(_second, cg, indexing.view(cg, array, indices), value)
        return NONE
    value = memory.element_if_0d(cg, value)
    memory.store(cg, memory.element_address(cg, array, indices), array.dtype, value)
    return NONE


@builtin(operator.setitem, Tuple)
def _immutable(cg: Codegen, x: Tuple, index: Value, value: Value) -> Value:
    raise Refusal("a tuple cannot be assigned to: use a private array", TypeError)


@method(Array, "fill", is_number)
def _fill(cg: Codegen, array: Array, value: Value) -> Value:
    _update(_second, cg, array, value)
    return NONE


def _update(combine: Any, cg: Codegen, target: Array, source: Value) -> Value:
    """Set each element to `combine(itself, its source)`, with NumPy's broadcasting."""
    memory.require_writable(target)
    if not (is_number(source) or isinstance(source, Array | Tuple)):
        raise Refusal(f"{source} cannot be assigned to an array", TypeError)
    if isinstance(source, Array):
        while source.ndim > target.ndim:
            source = _only_row(cg, source)
        source = _broadcast(cg, source, target)
        if source.ndim and _may_overlap(source, target):
            cg.call(_update_with_care, target, source, combine)
            return target
    cg.call(_update_each, target, source, combine)
    return target


for _symbol, _in_place in utils.INPLACE_BINOPS_TO_OPERATORS.items():
    builtin(_in_place, Array)(partial(_update, utils.BINOPS_TO_OPERATORS[_symbol[:-1]]))


def _only_row(cg: Codegen, array: Array) -> Array:
    require(cg, cg.call(operator.eq, array.shape[0], 1), ValueError, _MISMATCH)
    return indexing.trailing_axes(cg, array, [Constant(0)])


def _broadcast(cg: Codegen, source: Array, target: Array) -> Array:
    added = target.ndim - source.ndim
    axes = zip(source.shape, source.strides, target.shape[added:], strict=True)
    strides = [Constant(0)] * added + [cg.call(_broadcast_stride, *axis) for axis in axes]
    return Array.of(source.tag._replace(layout="A"), source.parts[0], target.shape, strides)


def _may_overlap(x: Array, y: Array) -> bool:
    same_space = x.tag.space == y.tag.space or GENERIC in (x.tag.space, y.tag.space)
    return same_space and bool(x.tag.roots & y.tag.roots)


@primitive
def _address_of(cg: Codegen, array: Array) -> Value:
    return Scalar(types.int64, cg.builder.ptrtoint(array.data, I64))


@primitive
def _row(cg: Codegen, array: Array, position: Value) -> Value:
    """`array[position, ...]`, for a position that is known to be in bounds."""
    return indexing.trailing_axes(cg, array, [position])


# What follows is written in the kernel language.


def _second(_old: Any, new: Any) -> Any:
    return new


def _broadcast_stride(extent: int, stride: int, wanted: int) -> int:
    if extent != wanted and extent != 1:
        raise ValueError(_MISMATCH)
    return stride if extent == wanted else 0


def _update_each(target: Any, source: Any, combine: Any) -> None:
    if target.ndim == 0:
        target[()] = combine(target[()], source[()] if isinstance(source, np.ndarray) else source)
    elif isinstance(source, tuple) and _depth(source) == target.ndim:
        if len(source) != len(target) and len(source) != 1:
            raise ValueError(_MISMATCH)
        for k in range(len(target)):
            _update_at(target, k, source[k if len(source) > 1 else 0], combine)
    else:
        for k in range(len(target)):
            _update_at(target, k, source[k] if isinstance(source, np.ndarray) else source, combine)


def _update_at(target: Any, k: int, source: Any, combine: Any) -> None:
    if target.ndim == 1:
        target[k] = combine(target[k], source)
    else:
        _update_each(target[k], source, combine)


def _depth(source: Any) -> int:
    return 1 + _depth(source[0]) if isinstance(source, tuple) else 0


def _update_with_care(target: Any, source: Any, combine: Any) -> None:
    (target_low, target_high), (source_low, source_high) = _span(target), _span(source)
    gap = _address_of(target) - _address_of(source)
    if (gap + target_low < source_high) & (source_low < gap + target_high):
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
                raise ValueError("the two sides overlap: copy through a private array")
            _exchange(_row(target, low), _row(target, high), combine)
            low, high = low + 1, high - 1
            continue
        k = high if from_top else low
        row, origin = _row(target, k), _row(source, k)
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
            _exchange(_row(x, k), _row(y, k), combine)


def _span(array: Any, first_axis: int = 0) -> tuple[int, int]:
    """The bytes that the axes from this one on reach, counted from the first element."""
    low, high = 0, array.itemsize
    for extent, stride in zip(array.shape[first_axis:], array.strides[first_axis:]):  # noqa: B905
        low += min((extent - 1) * stride, 0)
        high += max((extent - 1) * stride, 0)
    return low, high
