"""The attributes of arrays, and the views that its methods make."""

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numba.core import types

from numba_ext.target import expressions, memory, sizes
from numba_ext.target.builtins import indexing
from numba_ext.target.builtins.arrays.primitives import axes_of, known_dtype, parts_of
from numba_ext.target.builtins.iteration import unravel
from numba_ext.target.casts import expand
from numba_ext.target.codegen import I64, Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.expressions import ArrayLike, Expression, Positions, Read, Recipe
from numba_ext.target.registry import MethodName, attribute, builtin, method, written_in_python
from numba_ext.target.reports import require
from numba_ext.target.types import dtype_of
from numba_ext.target.values import (
    NONE,
    Array,
    Constant,
    List,
    Scalar,
    Tuple,
    Value,
    is_integer,
    is_none,
    make_tuple,
)


@builtin(np.shape, ArrayLike)
@attribute(ArrayLike, "shape")
def _shape(cg: Codegen, array: ArrayLike) -> Value:
    return make_tuple(array.shape)


@builtin(np.ndim, ArrayLike)
@attribute(ArrayLike, "ndim")
def _ndim(cg: Codegen, array: ArrayLike) -> Value:
    return Constant(array.ndim)


@builtin(np.size, ArrayLike)
@attribute(ArrayLike, "size")
def _size(cg: Codegen, array: ArrayLike) -> Value:
    size = memory.product(cg, array.shape)
    return sizes.bounded(size, partial(sizes.combined_bound, math.prod, array.shape))


@attribute(ArrayLike, "dtype")
def _dtype(cg: Codegen, array: ArrayLike) -> Value:
    return Constant(dtype_of(array.dtype))


@attribute(ArrayLike, "itemsize")
def _itemsize(cg: Codegen, array: ArrayLike) -> Value:
    return Constant(dtype_of(array.dtype).itemsize)


@attribute(ArrayLike, "nbytes")
def _nbytes(cg: Codegen, array: ArrayLike) -> Value:
    return memory.multiply(cg, _size(cg, array), _itemsize(cg, array))


@attribute(Array, "strides")
def _strides(cg: Codegen, array: Array) -> Value:
    return make_tuple(memory.multiply(cg, each, _itemsize(cg, array)) for each in array.strides)


@builtin(len, ArrayLike)
def _length(cg: Codegen, array: ArrayLike) -> Value:
    if not array.ndim:
        raise Refusal("a 0-d array has no length, and cannot be looped over", TypeError)
    return array.shape[0]


def _sizes(given: tuple[Value, ...]) -> tuple[Value, ...]:
    """Sizes or axes, passed one by one or as a tuple."""
    found = given[0].parts if len(given) == 1 and isinstance(given[0], Tuple | List) else given
    if not all(map(is_integer, found)):
        raise Refusal(f"expected integers, not ({', '.join(map(str, found))})", TypeError)
    return found


@builtin(np.transpose, ArrayLike)
def _transposed(cg: Codegen, a: ArrayLike, axes: Value = NONE) -> Value:
    return _transpose(cg, a, axes)


@method(ArrayLike, "transpose")
@attribute(ArrayLike, "T")
def _transpose(cg: Codegen, array: ArrayLike, *axes: Value) -> Value:
    backwards = list(range(array.ndim))[::-1]
    axes = () if len(axes) == 1 and is_none(axes[0]) else axes
    order = [cg.known(axis, "an axis") for axis in _sizes(axes)] or backwards
    order = [axis + array.ndim if axis < 0 else axis for axis in order]
    if sorted(order) != backwards[::-1]:
        raise Refusal(f"the axes {tuple(order)} do not match the array", ValueError)
    if order == sorted(order):
        return array
    if isinstance(array, Expression):
        cuts = [indexing.Cut(Constant(0), axis=order.index(axis)) for axis in range(array.ndim)]
        return indexing.rearranged(cg, array, [array.shape[axis] for axis in order], cuts)
    flipped = {"C": "F", "F": "C"}.get(array.tag.layout, "A") if order == backwards else "A"
    storage = array.tag._replace(layout=flipped) if array.ndim > 1 else array.tag
    shape, strides = ([each[axis] for axis in order] for each in (array.shape, array.strides))
    return Array.of(storage, array.parts[0], shape, strides)


@builtin(np.swapaxes, ArrayLike)
@method(ArrayLike, "swapaxes")
def _swapaxes(cg: Codegen, array: ArrayLike, axis1: Value, axis2: Value) -> Value:
    order = list(range(array.ndim))
    p, q = (cg.known(axis, "an axis") for axis in _sizes((axis1, axis2)))
    if not (-array.ndim <= min(p, q) and max(p, q) < array.ndim):
        raise Refusal(f"the axes {p} and {q} do not match the array", ValueError)
    order[p], order[q] = order[q], order[p]
    return _transpose(cg, array, *map(Constant, order))


@attribute(Array, "real")
def _real(cg: Codegen, array: Array) -> Value:
    return _half(cg, array, 0) if isinstance(array.dtype, types.Complex) else array


@attribute(Array, "imag")
def _imag(cg: Codegen, array: Array) -> Value:
    is_complex = isinstance(array.dtype, types.Complex)
    return _half(cg, array, 1) if is_complex else cg.call(np.zeros_like, array)


def _half(cg: Codegen, array: Array, number: int) -> Array:
    data = Scalar(array.parts[0].type, memory.halves(cg, array.data, array.dtype)[number])
    storage = array.tag._replace(dtype=array.dtype.underlying_float, layout="A")
    strides = (memory.multiply(cg, each, Constant(2)) for each in array.strides)
    return Array.of(storage, data, array.shape, strides)


@written_in_python(MethodName("item"), Array)
def _item(array: Any) -> Any:
    if array.size != 1:
        raise ValueError("only an array of one element can be converted to a number")
    return array[(0,) * array.ndim].item()


@method(ArrayLike, "reshape")
@builtin(np.reshape, ArrayLike)
def _reshape(cg: Codegen, array: ArrayLike, shape: Value, *others: Value) -> Value:
    wanted = make_tuple(cg.call(int, each) for each in _sizes((shape, *others)))
    return _reshaped(cg, array, parts_of(cg, cg.call(_complete_shape, wanted, _size(cg, array))))


def _reshaped(cg: Codegen, array: ArrayLike, shape: Sequence[Value]) -> Value:
    strides = memory.contiguous_strides(cg, shape)

    def element(cg: Codegen, _: Expression, positions: Positions, read: Read) -> Value:
        terms = map(partial(memory.multiply, cg), positions, strides)
        flat = cg.call(sum, make_tuple(terms))
        index = expand(cg, cg.call(unravel, make_tuple(array.shape), flat))
        assert isinstance(index, Tuple)
        return read(array, index.parts)

    if isinstance(array, Expression):
        return expressions.view(array, element, shape)
    if array.tag.layout != "C":
        # NumPy gives a view or a copy, by the strides. Only a write can tell which.
        either = expressions.deferred(
            cg, Recipe(np.reshape, element, dtype=array.dtype), shape, [array]
        )
        if not cg.kept.get(either.tag.place):
            return either
        cg.call(require_contiguous, make_tuple(array.shape), make_tuple(array.strides))
    return Array.of(array.tag._replace(layout="C"), array.parts[0], shape, strides)


@builtin(np.ravel, ArrayLike)
@method(ArrayLike, "ravel")
def _ravel(cg: Codegen, array: ArrayLike) -> Value:
    return _reshaped(cg, array, [_size(cg, array)])


@method(Array, "view")
def _view(cg: Codegen, array: Array, dtype: Value = NONE) -> Value:
    """The same bytes as elements of another dtype."""
    kind = array.dtype if is_none(dtype) else known_dtype(cg, dtype)
    storage, old, new = array.tag._replace(dtype=kind), *(dtype_of(x) for x in (array.dtype, kind))
    if new.alignment > old.alignment:
        address = Scalar(types.int64, cg.builder.ptrtoint(array.data, I64))
        is_aligned = cg.call(operator.eq, cg.call(operator.and_, address, new.alignment - 1), 0)
        require(cg, is_aligned, ValueError, f"the array is not aligned for {new}")
    if old.itemsize == new.itemsize:
        return Array.of(storage, array.parts[0], array.shape, array.strides)
    if not array.ndim:
        raise Refusal("a 0-d array can be viewed only as a dtype of its own size", ValueError)
    given = make_tuple(array.shape), make_tuple(array.strides), old.itemsize, new.itemsize
    found = expand(cg, cg.call(_in_other_units, *given))
    assert isinstance(found, Tuple)
    return Array((array.parts[0], *found.parts), tag=storage)


def _in_other_units(shape: tuple[int, ...], strides: tuple[int, ...], old: int, new: int) -> Any:
    """The extents and then the strides, for elements of `new` bytes in place of `old`."""
    fits = ((strides[-1] == 1) | (shape[-1] <= 1)) & (shape[-1] * old % new == 0)
    sizes = shape[:-1] + (shape[-1] * old // new,)  # noqa: RUF005
    for stride in strides[:-1]:
        fits &= stride * old % new == 0
        sizes += (stride * old // new,)
    if not fits:
        raise ValueError("the last axis must be contiguous, and hold whole elements of that dtype")
    return sizes + (1,)  # noqa: RUF005


NOT_CONTIGUOUS = "only a C-contiguous array can be reshaped and kept: reshape a copy() of it"


def require_contiguous(shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
    expected, contiguous = 1, True
    for extent, stride in zip(shape[::-1], strides[::-1]):  # noqa: B905
        contiguous &= (extent == 1) | (stride == expected)
        expected *= extent
    if not contiguous and expected != 0:
        raise ValueError(NOT_CONTIGUOUS)


def _complete_shape(wanted: tuple[int, ...], size: int) -> Any:
    """The shape with its -1 filled in. No product may wrap around to the right size."""
    known, unknowns, empty, too_large = 1, 0, False, False
    for extent in wanted:
        unknowns += extent < 0
        empty |= extent == 0
        factor = max(extent, 1)
        too_large |= factor > 2**62 // max(known, 1)
        known *= factor
    known = 0 if empty else known
    missing = size // max(known, 1) if unknowns else 1
    if too_large or unknowns > 1 or known * missing != size or (unknowns and empty):
        raise ValueError("cannot reshape the array: the sizes do not match")
    shape: Any = ()
    for extent in wanted:
        shape += (missing if extent < 0 else extent,)
    return shape


@builtin(bool, ArrayLike)
def _ambiguous(cg: Codegen, array: ArrayLike) -> Value:
    if array.ndim:
        raise Refusal("the truth value of an array is ambiguous: use any() or all()", ValueError)
    return cg.call(bool, cg.call(operator.getitem, array, ()))


@written_in_python(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    x = np.asarray(m)
    for n in axes_of(x, axis)[1]:
        x = x.swapaxes(0, n)[::-1].swapaxes(0, n)
    return x
