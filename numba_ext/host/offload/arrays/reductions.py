"""Record reductions. A long one is split into partial results, which are reduced in turn.

The splits depend only on the shape and on the kind of device, so a sum is the same in every run.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from numba_ext.host.offload.arrays import creation, elementwise, layouts
from numba_ext.host.offload.arrays.elementwise import as_array, compute
from numba_ext.host.offload.arrays.layouts import Layout, cached
from numba_ext.host.offload.arrays.libraries import Unfusable
from numba_ext.host.offload.arrays.statements import Reduction, Split
from numba_ext.host.offload.arrays.trace import Trace
from numba_ext.host.offload.arrays.values import Lazy, Masked
from numba_ext.launcher.geometry import Sizes

_BOOL, _FLOAT32, _FLOAT64, _INT64 = map(np.dtype, ("?", "f4", "f8", "i8"))


class Width(NamedTuple):
    """How a device likes a reduction."""

    lanes: int  # Neighbouring work-items that read neighbouring elements.
    items: int  # Enough work-items to fill it.
    serial: int  # So many elements take one work-item no longer than one more launch would.


def width_of(is_cpu: bool) -> Width:
    return Width(16, 1024, 16384) if is_cpu else Width(32, 2**17, 128)


_FEW_STEPS, _MOST_STEPS = 16, 1024  # The second bounds the rounding error of a sum.
_STEPS_DOWN_A_COLUMN = 64  # Its neighbours should still find those rows in the cache.


@cached
def _splits(layout: Layout, axes: Sizes, width: Width) -> tuple[Split | None, ...]:
    shape = layout.shape
    splits = {axis: Split(1, shape[axis], 1) for axis in axes}
    length = math.prod(shape[axis] for axis in axes)
    if layout.size > width.serial and length > 4 * _FEW_STEPS:
        long = [axis for axis in layout.slowest_first if shape[axis] >= 2 * width.lanes]
        lanes, most = width.lanes if long and long[-1] in axes else 1, _MOST_STEPS
        if lanes > 1:
            splits[long[-1]] = Split(1, -(-shape[long[-1]] // lanes), lanes)
        elif long:
            most = _STEPS_DOWN_A_COLUMN
        steps, items = length // lanes, layout.size // length * lanes
        chunks = max(-(-steps // most), min(width.items // items, steps // _FEW_STEPS))
        for axis in sorted(axes, key=lambda axis: -abs(layout.strides[axis])):
            _, whole, own_lanes = splits[axis]
            own_steps = -(-whole // min(max(chunks, 1), whole))
            splits[axis] = Split(-(-whole // own_steps), own_steps, own_lanes)
            chunks //= splits[axis].chunks
    return tuple(map(splits.get, range(len(shape))))


def fold(trace: Trace, function: Any, array: Lazy, axes: Sizes, dtype: np.dtype[Any]) -> Lazy:
    """Combine the elements along some axes in `dtype`. Those axes are gone from the result."""
    place = array.buffer.place
    place.require(dtype)
    splits = _splits(array.layout, axes, width_of(place.device.is_cpu))
    partial, added = _reduce_once(trace, Reduction(function, splits), array, dtype, dtype)
    if all(partial.shape[axis] == 1 for axis in added):
        return _without(partial, added)
    return fold(trace, function, partial, added, dtype)


def _reduce_once(
    trace: Trace, reduction: Reduction, array: Lazy, dtype: np.dtype[Any], result: np.dtype[Any]
) -> tuple[Lazy, Sizes]:
    """The partial results, and their axes of chunks and lanes."""
    shape: list[int] = []
    added: list[int] = []
    for split, extent in zip(reduction.splits, array.shape, strict=True):
        added += [len(shape), len(shape) + 1] if split else []
        shape += [split.chunks, split.lanes] if split else [extent]
    is_fortran = array.layout.slowest_first[-1:] == [0] and len(array.layout.slowest_first) > 1
    layout = layouts.new(tuple(shape), result, array.layout.storage.memory, is_fortran)
    made = trace.define(reduction, layout, array.buffer.place, [array], (dtype,), array.shape)
    return made, tuple(added)


def _without(array: Lazy, axes: Sizes) -> Lazy:
    key = tuple(0 if n in axes else (None, None, None) for n in range(len(array.shape)))
    return _view(array, key)


def _view(array: Lazy, key: tuple[Any, ...]) -> Lazy:
    layout = layouts.indexed(array.layout, key)
    assert layout
    return Lazy(array.buffer, layout)


def _finish(trace: Trace, total: Lazy, dtype: np.dtype[Any], kept: Sizes, keepdims: Any) -> Lazy:
    """`kept` are the axes that `keepdims` puts back."""
    if keepdims:
        ndim = len(total.shape) + len(kept)
        total = _view(total, tuple(None if n in kept else (None,) * 3 for n in range(ndim)))
    result = elementwise.cast(trace, total, dtype)
    result.is_scalar = not result.shape
    return result


def _operand(trace: Trace, a: Any, axis: Any) -> tuple[Lazy, Sizes]:
    array = as_array(trace, a)
    if not array.layout.size:
        raise Unfusable("the array is empty")
    if axis is None:
        return array, tuple(range(len(array.shape)))
    try:
        axes = normalize_axis_tuple(axis, len(array.shape))
    except (TypeError, ValueError):
        raise Unfusable from None
    if not axes:
        raise Unfusable
    return array, tuple(sorted(axes))


def _dtype_of_sum(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return {"b": _INT64, "i": _INT64, "u": np.dtype(np.uint64)}.get(dtype.kind, dtype)


def _wide(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """NumPy adds up floats of 16 bits in float32."""
    return _FLOAT32 if dtype.itemsize == 2 and dtype.kind not in "iu" else dtype


def accumulate(
    ufunc: np.ufunc,
    trace: Trace,
    a: Any,
    /,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
) -> Lazy:
    """`sum` and `prod`."""
    if type(a) is Masked and a.made is None and axis is None and not keepdims:
        a = elementwise.where(trace, a.mask, a.values, a.values.dtype.type(ufunc.identity))
    array, axes = _operand(trace, a, axis)
    library = array.buffer.place.library
    result = _dtype_of_sum(array.dtype) if dtype is None else creation.dtype_in(library, dtype)
    elementwise.require_castable(array, result)
    return _finish(trace, fold(trace, ufunc, array, axes, _wide(result)), result, axes, keepdims)


def extreme(
    ufunc: np.ufunc, trace: Trace, a: Any, /, axis: Any = None, *, keepdims: Any = False
) -> Lazy:
    array, axes = _ordered(*_operand(trace, a, axis))
    return _finish(trace, fold(trace, ufunc, array, axes, array.dtype), array.dtype, axes, keepdims)


def _ordered(array: Lazy, axes: Sizes) -> tuple[Lazy, Sizes]:
    if array.dtype.kind == "c":
        raise Unfusable("it orders complex numbers")
    return array, axes


def truth(
    ufunc: np.ufunc, trace: Trace, a: Any, /, axis: Any = None, *, keepdims: Any = False
) -> Lazy:
    """`any` and `all`."""
    array, axes = _operand(trace, a, axis)
    return _finish(trace, fold(trace, ufunc, array, axes, _BOOL), _BOOL, axes, keepdims)


def count_nonzero(trace: Trace, a: Any, /, axis: Any = None, *, keepdims: Any = False) -> Lazy:
    truths = elementwise.cast(trace, as_array(trace, a), _BOOL)
    return accumulate(np.add, trace, truths, axis, keepdims=keepdims)


def position(
    function: Any, trace: Trace, a: Any, /, axis: Any = None, *, keepdims: Any = False
) -> Lazy:
    """`argmin` and `argmax`, where one work-item for each result is enough."""
    array, axes = _ordered(*_operand(trace, a, axis))
    width = width_of(array.buffer.place.device.is_cpu)
    if len(axes) != 1 or array.shape[axes[0]] > width.serial or type(axis) is tuple:
        raise Unfusable("it searches a long row, or several axes")
    splits = tuple(Split(1, size, 1) if n in axes else None for n, size in enumerate(array.shape))
    found, added = _reduce_once(trace, Reduction(function, splits), array, array.dtype, _INT64)
    return _finish(trace, _without(found, added), _INT64, axes, keepdims)


def _inexact(array: Lazy) -> np.dtype[Any]:
    return _FLOAT64 if array.dtype.kind in "biu" else array.dtype


def _mean(trace: Trace, array: Lazy, axes: Sizes, lost: Any = 0) -> Lazy:
    count = max(math.prod(array.shape[axis] for axis in axes) - lost, 0)
    total = fold(trace, np.add, array, axes, _wide(_inexact(array)))
    return compute(trace, np.divide, total, count)


def mean(trace: Trace, a: Any, /, axis: Any = None, *, keepdims: Any = False) -> Lazy:
    if type(a) is Masked and a.made is None and axis is None and not keepdims:
        dtype = _inexact(a.values)
        own = a.values.buffer.place.library.own_dtype(_wide(dtype))
        total, count = (accumulate(np.add, trace, each, None, own) for each in (a, a.mask))
        return _finish(trace, compute(trace, np.divide, total, count), dtype, (), False)
    array, axes = _operand(trace, a, axis)
    return _finish(trace, _mean(trace, array, axes), _inexact(array), axes, keepdims)


def variance(
    trace: Trace, a: Any, /, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Lazy:
    array, axes = _ordered(*_operand(trace, a, axis))
    if type(ddof) not in (int, float):
        raise Unfusable
    centre = _finish(trace, _mean(trace, array, axes), _wide(_inexact(array)), axes, True)
    squares = compute(trace, np.square, compute(trace, np.subtract, array, centre))
    return _finish(trace, _mean(trace, squares, axes, ddof), _inexact(array), axes, keepdims)


def deviation(
    trace: Trace, a: Any, /, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False
) -> Lazy:
    return compute(trace, np.sqrt, variance(trace, a, axis, ddof=ddof, keepdims=keepdims))
