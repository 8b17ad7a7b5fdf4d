"""Python's operators on integers, and the plain ones on floats."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from numba.core import types

from numba_ext.forms import markers
from numba_ext.target import promotion
from numba_ext.target.casts import cast, lower
from numba_ext.target.codegen import I64, Codegen
from numba_ext.target.registry import builtin
from numba_ext.target.reports import require
from numba_ext.target.values import Scalar, Value, is_boolean, is_integer, is_real

_PLAIN = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
_BITWISE = {operator.and_: "and_", operator.or_: "or_", operator.xor: "xor"}


def _plain(instruction: str, cg: Codegen, x: Value, y: Value) -> Value:
    kind = promotion.arithmetic(x.type, y.type)
    if instruction == "mul" and x.type == y.type == types.uint32:
        kind = types.uint64  # The one product of narrow integers that int64 cannot hold.
    left, right = lower(cg, x, kind), lower(cg, y, kind)
    if isinstance(kind, types.Float):
        emit = getattr(cg.builder, f"f{instruction}")
        return Scalar(kind, emit(left, right, flags=cg.options.fastmath))
    return Scalar(kind, getattr(cg.builder, instruction)(left, right))


def _bitwise(instruction: str, cg: Codegen, x: Value, y: Value) -> Value:
    logical = is_boolean(x) and is_boolean(y)
    kind = types.boolean if logical else promotion.arithmetic(x.type, y.type)
    return Scalar(kind, getattr(cg.builder, instruction)(lower(cg, x, kind), lower(cg, y, kind)))


for _operator, _instruction in _PLAIN.items():
    builtin(_operator, is_real, is_real)(partial(_plain, _instruction))
for _operator, _instruction in _BITWISE.items():
    builtin(_operator, is_integer, is_integer)(partial(_bitwise, _instruction))


@builtin(operator.pos, is_real)
def _positive(cg: Codegen, x: Value) -> Value:
    return cast(cg, x, promotion.arithmetic(x.type))


@builtin(operator.neg, is_real)
def _negative(cg: Codegen, x: Value) -> Value:
    kind = promotion.arithmetic(x.type)
    negate = cg.builder.fneg if isinstance(kind, types.Float) else cg.builder.neg
    return Scalar(kind, negate(lower(cg, x, kind)))


@builtin(operator.invert, is_integer)
def _invert(cg: Codegen, x: Value) -> Value:
    kind = types.boolean if is_boolean(x) else promotion.arithmetic(x.type)
    return Scalar(kind, cg.builder.not_(lower(cg, x, kind)))


def _shift(leftwards: bool, cg: Codegen, x: Value, count: Value) -> Value:
    """As in NumPy, a count that is negative or past the width shifts every bit out."""
    builder, kind = cg.builder, promotion.arithmetic(x.type, count.type)
    number, places = lower(cg, x, kind), lower(cg, count, types.int64)
    within = builder.icmp_unsigned("<", places, I64(64))
    if kind.signed and not leftwards:
        return Scalar(kind, builder.ashr(number, builder.select(within, places, I64(63))))
    shifted = (builder.shl if leftwards else builder.lshr)(number, places)
    return Scalar(kind, builder.select(within, shifted, I64(0)))


builtin(operator.lshift, is_integer, is_integer)(partial(_shift, True))
builtin(operator.rshift, is_integer, is_integer)(partial(_shift, False))


def _require_divisor(cg: Codegen, y: Value, message: str) -> None:
    require(cg, cg.call(operator.ne, y, 0), ZeroDivisionError, message)


@builtin(operator.truediv, is_real, is_real)
def _divide(cg: Codegen, x: Value, y: Value) -> Value:
    if is_integer(x) and is_integer(y):
        _require_divisor(cg, y, "division by zero")
    kind = promotion.as_float(x.type, y.type)
    left, right = lower(cg, x, kind), lower(cg, y, kind)
    return Scalar(kind, cg.builder.fdiv(left, right, flags=cg.options.fastmath))


def _integer_division(marker: str, unsigned: str, cg: Codegen, x: Value, y: Value) -> Value:
    _require_divisor(cg, y, "integer division or modulo by zero")
    kind = promotion.arithmetic(x.type, y.type)
    left, right = lower(cg, x, kind), lower(cg, y, kind)
    emit: Callable[..., Any] = partial(cg.marker, marker, I64)
    return Scalar(kind, (emit if kind.signed else getattr(cg.builder, unsigned))(left, right))


builtin(operator.floordiv, is_integer, is_integer)(
    partial(_integer_division, markers.FLOOR_DIVIDE, "udiv")
)
builtin(operator.mod, is_integer, is_integer)(partial(_integer_division, markers.MODULO, "urem"))
