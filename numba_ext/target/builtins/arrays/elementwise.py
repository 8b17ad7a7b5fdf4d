"""Operators and ufuncs on arrays. Each element is computed by the built-in for numbers."""

import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numba.core import types

from numba_ext.target import expressions, memory
from numba_ext.target.builtins.arrays import shapes
from numba_ext.target.builtins.arrays.primitives import as_member, known_dtype
from numba_ext.target.builtins.comparisons import both
from numba_ext.target.builtins.maths.rows import resolve
from numba_ext.target.builtins.maths.table import TABLE
from numba_ext.target.codegen import Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.expressions import ArrayLike, Expression, Positions, Read, Recipe
from numba_ext.target.registry import OnArrays, attribute, builtin, method, primitive
from numba_ext.target.reports import require
from numba_ext.target.types import is_python
from numba_ext.target.values import (
    NONE,
    Constant,
    List,
    Tuple,
    Value,
    is_integer,
    is_none,
    is_number,
    make_tuple,
)

UFUNCS_OF_OPERATORS: dict[Any, np.ufunc] = {
    **{operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply},
    **{operator.truediv: np.divide, operator.floordiv: np.floor_divide, operator.mod: np.remainder},
    **{operator.pow: np.power, pow: np.power, divmod: np.divmod},
    **{operator.neg: np.negative, operator.pos: np.positive, operator.invert: np.invert},
    **{operator.abs: np.absolute, abs: np.absolute},
    **{operator.and_: np.bitwise_and, operator.or_: np.bitwise_or, operator.xor: np.bitwise_xor},
    **{operator.lshift: np.left_shift, operator.rshift: np.right_shift},
    **{operator.eq: np.equal, operator.ne: np.not_equal, operator.lt: np.less},
    **{operator.le: np.less_equal, operator.gt: np.greater, operator.ge: np.greater_equal},
}


def apply(
    cg: Codegen, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """`function` on each set of elements. What is no array is passed to it as it is."""
    operands = [_as_operand(cg, each) for each in (*args, *keywords.values())]
    shape = shapes.common_shape(cg, [x.shape for x in operands if isinstance(x, ArrayLike)])
    for each in operands:
        if isinstance(each, Expression) and shapes.is_stretched(each.shape, shape):
            expressions.keep_if_costly(cg, each)

    def element(output: int, cg: Codegen, x: Expression, positions: Positions, read: Read) -> Value:
        numbers = [
            read(each, shapes.own_positions(cg, each.shape, x.shape, positions))
            if isinstance(each, ArrayLike)
            else each
            for each in x.operands
        ]
        named = dict(zip(keywords, numbers[len(args) :], strict=True))
        result = cg.call(function, *numbers[: len(args)], **named)
        return cg.call(operator.getitem, result, output) if outputs > 1 else result

    def output(number: int) -> Value:
        recipe = Recipe((function, number), partial(element, number), is_pointwise=True)
        return expressions.make(cg, recipe, shape, operands)

    outputs = getattr(function, "nout", 1)
    return make_tuple(map(output, range(outputs))) if outputs > 1 else output(0)


def _as_operand(cg: Codegen, value: Value) -> Value:
    if isinstance(value, Tuple | List):
        return cg.call(np.array, value)
    return as_member(cg, memory.element_if_0d(cg, value))


def _ufunc(ufunc: np.ufunc, cg: Codegen, /, *args: Value, out: Value = NONE) -> Value:
    if len(args) == ufunc.nin + 1 and ufunc.nout == 1:
        args, out = args[:-1], args[-1]
    result = apply(cg, ufunc, args, {})
    if isinstance(result, ArrayLike) and isinstance(result.dtype, types.Integer):
        for each in args:
            _require_in_range(cg, each, result.dtype)
    if is_none(out):
        return result
    cg.call(operator.setitem, out, ..., result)
    return out


def _require_in_range(cg: Codegen, number: Value, dtype: types.Integer) -> None:
    """NumPy converts one of Python's integers to the array's dtype first."""
    if is_number(number) and is_integer(number) and is_python(number.type) and dtype != types.int64:
        low, high = (
            cg.call(operator.ge, number, dtype.minval),
            cg.call(operator.le, number, dtype.maxval),
        )
        message = f"Python integer {{}} out of bounds for {dtype}"
        require(cg, both(cg, low, high), OverflowError, message, number)


def _operator(function: Any, cg: Codegen, /, *args: Value) -> Value:
    if function in (operator.eq, operator.ne) and any(map(is_none, args)):
        return Constant(function is operator.ne)
    return _ufunc(UFUNCS_OF_OPERATORS[function], cg, *args)


def _like_ufunc(function: Any, cg: Codegen, /, *args: Value, **keywords: Value) -> Value:
    return apply(cg, function, args, keywords)


for _function in UFUNCS_OF_OPERATORS:
    builtin(OnArrays(_function))(partial(_operator, _function))
for _name in (name for rows in TABLE.values() for row in rows for name in row.names.split()):
    if _name.startswith(("np.", "dpnp.")) and _name not in ("np.real", "np.imag"):
        _function = resolve(_name)
        _emit = _ufunc if isinstance(_function, np.ufunc) else _like_ufunc
        builtin(OnArrays(_function))(partial(_emit, _function))
for _name, _function in {"clip": np.clip, "round": np.round}.items():
    method(ArrayLike, _name)(partial(_like_ufunc, _function))
for _name in ("conj", "conjugate"):
    method(ArrayLike, _name)(partial(_ufunc, np.conjugate))


@builtin(OnArrays(np.real))
def _real(cg: Codegen, val: Value) -> Value:
    return cg.call(getattr, val, "real")


@builtin(OnArrays(np.imag))
def _imag(cg: Codegen, val: Value) -> Value:
    return cg.call(getattr, val, "imag")


def _part(function: Any, cg: Codegen, x: Expression) -> Value:
    """As in NumPy it is a view, so a write to it goes to the complex array."""
    if not isinstance(x.dtype, types.Complex):
        return x if function is np.real else cg.call(np.zeros_like, x)

    def element(cg: Codegen, _: Expression, positions: Positions, read: Read) -> Value:
        return cg.call(function, read(x, positions))

    return expressions.view(x, element, x.shape, x.dtype.underlying_float)


attribute(Expression, "real")(partial(_part, np.real))
attribute(Expression, "imag")(partial(_part, np.imag))


@builtin(np.astype, ArrayLike)
@method(ArrayLike, "astype")
def converted(cg: Codegen, x: ArrayLike, dtype: Value, *, copy: Value | None = None) -> Value:
    kind = known_dtype(cg, dtype)
    if copy and kind == x.dtype and not cg.known(copy, "copy"):
        return x
    if isinstance(x.dtype, types.Complex) and not isinstance(kind, types.Complex | types.Boolean):
        raise Refusal(f"{x} cannot be converted to {kind}: take its .real", TypeError)
    return _copy(cg, x, kind)


@builtin(np.copy, ArrayLike)
@method(ArrayLike, "copy")
def copied(cg: Codegen, a: ArrayLike) -> Value:
    return _copy(cg, a, a.dtype)


def _copy(cg: Codegen, x: ArrayLike, dtype: types.Type) -> Value:
    def element(cg: Codegen, x: Expression, positions: Positions, read: Read) -> Value:
        (source,) = x.operands
        assert isinstance(source, ArrayLike)
        return read(source, positions)

    recipe = Recipe(np.copy, element, is_pointwise=True, is_copy=dtype == x.dtype, dtype=dtype)
    return expressions.make(cg, recipe, x.shape, [x])


@primitive
def for_each_number(cg: Codegen, function: Value, x: Value, *extra: Value) -> Value:
    """`function(x, *extra)` for a number, and an array of those for an array or a sequence."""
    if is_number(x := memory.element_if_0d(cg, x)):
        return cg.call(function, x, *extra)

    def element(cg: Codegen, made: Expression, positions: Positions, read: Read) -> Value:
        source, *rest = made.operands
        assert isinstance(source, ArrayLike)
        return cg.call(function, read(source, positions), *rest)

    array = cg.call(np.asarray, x)
    assert isinstance(array, ArrayLike)
    recipe = Recipe(cg.known(function, ""), element, is_costly=True)
    return expressions.make(cg, recipe, array.shape, [array, *extra])
