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
from numba_ext.target.types import GENERIC
from numba_ext.target.values import NONE, Array, Constant, Scalar, Tuple, Value, is_number


@builtin(operator.setitem, Array)
def _setitem(cg: Codegen, array: Array, index: Value, value: Value) -> Value:
    memory.require_writable(array)
    if not indexing.names_element(indices := indexing.subscripts(cg, array, index)):
        _update(_second, cg, indexing.view(cg, array, indices), value)
        return NONE
    if isinstance(value, Array) and not value.ndim:
        value = indexing.subarray(cg, value, [])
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
        if source.ndim > target.ndim:
            raise Refusal(f"cannot assign {source.ndim} dimensions to {target.ndim}", ValueError)
        source = _broadcast(cg, source, target)
        if source.ndim and _may_overlap(source, target):
            cg.call(_update_overlapping, target, source, combine)
            return target
    cg.call(_update_each, target, source, combine)
    return target


for _symbol, _in_place in utils.INPLACE_BINOPS_TO_OPERATORS.items():
    builtin(_in_place, Array)(partial(_update, utils.BINOPS_TO_OPERATORS[_symbol[:-1]]))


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


# What follows is written in the kernel language.


def _second(_old: Any, new: Any) -> Any:
    return new


def _broadcast_stride(extent: int, stride: int, wanted: int) -> int:
    if extent != wanted and extent != 1:
        raise ValueError("the shapes of this assignment do not match")
    return stride if extent == wanted else 0


def _update_each(target: Any, source: Any, combine: Any) -> None:
    if target.ndim == 0:
        target[()] = combine(target[()], source[()] if isinstance(source, np.ndarray) else source)
    elif isinstance(source, tuple) and _depth(source) == target.ndim:
        if len(source) != len(target) and len(source) != 1:
            raise ValueError("the shapes of this assignment do not match")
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


def _update_overlapping(target: Any, source: Any, combine: Any) -> None:
    """NumPy copies the source first. With no memory for that, find an order that needs none."""
    if _overwrites_ahead(target, source):
        if target.ndim == 1 and _mirrors(target, source):
            for k in range((len(target) + 1) // 2):
                first, last = target[k], target[-1 - k]
                target[k], target[-1 - k] = combine(first, last), combine(last, first)
            return
        target, source = target[::-1], source[::-1]
        if _overwrites_ahead(target, source):
            raise ValueError("the two sides overlap: copy through a private array")
    for k in range(len(target)):
        if target.ndim == 1:
            target[k] = combine(target[k], source[k])
        else:
            _update_overlapping(target[k], source[k], combine)


def _overwrites_ahead(target: Any, source: Any) -> bool:
    """Whether writing one row may destroy a row of the source that is still to be read."""
    if _overlap(target, source):
        for k in range(len(target) - 1):
            row, ahead = target[k : k + 1], source[k + 1 :]
            if _overlap(row, ahead) and (target.ndim > 1 or _holds(ahead, _address_of(row))):
                return True
    return False


def _holds(row: Any, address: int) -> bool:
    """Whether an address within a row's span is that of an element, and not of a gap."""
    return bool((address - _address_of(row)) % max(row.strides[0], -row.strides[0], 1) == 0)


def _mirrors(x: Any, y: Any) -> bool:
    return bool(_address_of(x) == _address_of(y[::-1]) and x.strides[0] == -y.strides[0])


def _overlap(x: Any, y: Any) -> bool:
    (x_low, x_high), (y_low, y_high) = _span(x), _span(y)
    return x_low < y_high and y_low < x_high


def _span(array: Any) -> tuple[int, int]:
    low = high = _address_of(array)
    for extent, stride in zip(array.shape, array.strides):  # noqa: B905
        low += min((extent - 1) * stride, 0)
        high += max((extent - 1) * stride, 0)
    return low, high + array.itemsize
