"""The attributes of arrays, and the views that its methods make."""

import operator
from typing import Any

import numpy as np
from numba.core import types

from numba_ext.target import memory
from numba_ext.target.casts import expand
from numba_ext.target.codegen import Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.registry import MethodName, attribute, builtin, method, written_in_python
from numba_ext.target.types import dtype_of
from numba_ext.target.values import Array, Constant, Scalar, Tuple, Value, is_integer, make_tuple


@builtin(np.shape, Array)
@attribute(Array, "shape")
def _shape(cg: Codegen, array: Array) -> Value:
    return make_tuple(array.shape)


@builtin(np.ndim, Array)
@attribute(Array, "ndim")
def _ndim(cg: Codegen, array: Array) -> Value:
    return Constant(array.ndim)


@builtin(np.size, Array)
@attribute(Array, "size")
def _size(cg: Codegen, array: Array) -> Value:
    return memory.product(cg, array.shape)


@attribute(Array, "dtype")
def _dtype(cg: Codegen, array: Array) -> Value:
    return Constant(dtype_of(array.dtype))


@attribute(Array, "itemsize")
def _itemsize(cg: Codegen, array: Array) -> Value:
    return Constant(dtype_of(array.dtype).itemsize)


@attribute(Array, "nbytes")
def _nbytes(cg: Codegen, array: Array) -> Value:
    return memory.multiply(cg, _size(cg, array), _itemsize(cg, array))


@attribute(Array, "strides")
def _strides(cg: Codegen, array: Array) -> Value:
    return make_tuple(memory.multiply(cg, each, _itemsize(cg, array)) for each in array.strides)


@builtin(len, Array)
def _length(cg: Codegen, array: Array) -> Value:
    if not array.ndim:
        raise Refusal("a 0-d array has no length, and cannot be looped over", TypeError)
    return array.shape[0]


def _sizes(given: tuple[Value, ...]) -> tuple[Value, ...]:
    """Sizes or axes, passed one by one or as a tuple."""
    sizes = given[0].parts if len(given) == 1 and isinstance(given[0], Tuple) else given
    if not all(map(is_integer, sizes)):
        raise Refusal(f"expected integers, not ({', '.join(map(str, sizes))})", TypeError)
    return sizes


@builtin(np.transpose, Array)
@method(Array, "transpose")
@attribute(Array, "T")
def _transpose(cg: Codegen, array: Array, *axes: Value) -> Value:
    backwards = list(range(array.ndim))[::-1]
    order = [cg.known(axis, "an axis") for axis in _sizes(axes)] or backwards
    order = [axis + array.ndim if axis < 0 else axis for axis in order]
    if sorted(order) != backwards[::-1]:
        raise Refusal(f"the axes {tuple(order)} do not match the array", ValueError)
    flipped = {"C": "F", "F": "C"}.get(array.tag.layout, "A") if order == backwards else "A"
    storage = array.tag._replace(layout=flipped) if array.ndim > 1 else array.tag
    shape, strides = ([sizes[axis] for axis in order] for sizes in (array.shape, array.strides))
    return Array.of(storage, array.parts[0], shape, strides)


@builtin(np.swapaxes, Array)
@method(Array, "swapaxes")
def _swapaxes(cg: Codegen, array: Array, first: Value, second: Value) -> Value:
    order = list(range(array.ndim))
    p, q = (cg.known(axis, "an axis") for axis in _sizes((first, second)))
    if not (-array.ndim <= min(p, q) and max(p, q) < array.ndim):
        raise Refusal(f"the axes {p} and {q} do not match the array", ValueError)
    order[p], order[q] = order[q], order[p]
    return _transpose(cg, array, *map(Constant, order))


@attribute(Array, "real")
def _real(cg: Codegen, array: Array) -> Value:
    return _half(cg, array, 0) if isinstance(array.dtype, types.Complex) else array


@attribute(lambda x: isinstance(x, Array) and isinstance(x.dtype, types.Complex), "imag")
def _imag(cg: Codegen, array: Array) -> Value:
    return _half(cg, array, 1)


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


@builtin(np.reshape, Array)
@method(Array, "reshape")
def _reshape(cg: Codegen, array: Array, first: Value, *others: Value) -> Value:
    if array.tag.layout != "C":
        cg.call(_require_contiguous, make_tuple(array.shape), make_tuple(array.strides))
    wanted = make_tuple(cg.call(int, each) for each in _sizes((first, *others)))
    shape = expand(cg, cg.call(_complete_shape, wanted, _size(cg, array)))
    assert isinstance(shape, Tuple)
    strides = memory.contiguous_strides(cg, shape.parts)
    return Array.of(array.tag._replace(layout="C"), array.parts[0], shape.parts, strides)


@builtin(np.ravel, Array)
@method(Array, "ravel")
def _ravel(cg: Codegen, array: Array) -> Value:
    return _reshape(cg, array, _size(cg, array))


def _require_contiguous(shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
    expected, contiguous = 1, True
    for extent, stride in zip(shape[::-1], strides[::-1]):  # noqa: B905
        contiguous &= (extent == 1) | (stride == expected)
        expected *= extent
    if not contiguous and expected != 0:
        raise ValueError("only a C-contiguous array can be reshaped on a device")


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


@builtin(bool, Array)
def _ambiguous(cg: Codegen, array: Array) -> Value:
    if array.ndim:
        raise Refusal("the truth value of an array is ambiguous: test an element", ValueError)
    return cg.call(bool, cg.call(operator.getitem, array, ()))
