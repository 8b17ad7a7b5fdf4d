"""Python's `//` and `%`, in the cheapest instructions that the facts about them allow."""

from collections.abc import Callable

from numba_ext.ir.assumptions import Property
from numba_ext.ir.builder import Builder
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import I32, I64
from numba_ext.ir.values import Constant, Instruction, Value

# Whether a property is proven of the instruction at hand.
Holds = Callable[[Property], bool]


def lower_division(builder: Builder, inst: Instruction, holds: Holds) -> Value:
    x, y = inst.operands
    is_quotient, divisor = inst.op is Intrinsic.FLOOR_DIVIDE, y.integer or 0
    if divisor > 0 and divisor.bit_count() == 1:
        if is_quotient:
            return builder.binary(Op.ASHR, x, divisor.bit_length() - 1)
        return builder.and_(x, divisor - 1)
    if holds(Property.WITHIN_A_PERIOD):
        return _wrap_once(builder, x, y)
    if holds(Property.IN_NEXT_PERIOD):
        return _wrap_once(builder, builder.sub(x, y), y)
    if not holds(Property.POSITIVE_DIVISOR):
        return _signed(builder, x, y, is_quotient)
    op, is_narrow = Op.UDIV if is_quotient else Op.UREM, holds(Property.FITS_32_BITS)
    if holds(Property.NOT_NEGATIVE):
        return _unsigned(builder, op, x, y, is_narrow)
    # For a negative x, `x // y == ~(~x // y)` and `x % y == y + ~(~x % y)`.
    sign = builder.binary(Op.ASHR, x, 63)
    result = builder.xor(_unsigned(builder, op, builder.xor(x, sign), y, is_narrow), sign)
    return builder.add(result, builder.and_(sign, 0 if is_quotient else y))


def _wrap_once(builder: Builder, x: Value, y: Value) -> Value:
    is_below, is_above = builder.compare(Predicate.SLT, x, 0), builder.compare(Predicate.SGE, x, y)
    raised, lowered = builder.add(x, y), builder.sub(x, y)
    return builder.select(is_above, lowered, builder.select(is_below, raised, x))


def _unsigned(builder: Builder, op: Op, x: Value, y: Value, is_narrow: bool) -> Value:
    if not is_narrow:
        return builder.binary(op, x, y)
    x, y = (builder.emit(Op.TRUNC, I32, operand) for operand in (x, y))
    return builder.emit(Op.ZEXT, I64, builder.binary(op, x, y))


def _signed(builder: Builder, x: Value, y: Value, is_quotient: bool) -> Value:
    # The processor traps on the smallest integer over -1.
    negates = builder.compare(Predicate.EQ, y, -1)
    divisor = builder.select(negates, Constant(I64, 1), y)
    truncated = builder.binary(Op.SDIV, x, divisor)
    rest = builder.sub(x, builder.mul(truncated, divisor))
    signs_differ = builder.compare(Predicate.SLT, builder.xor(rest, y), 0)
    rounded_up = builder.and_(signs_differ, builder.compare(Predicate.NE, rest, 0))
    if not is_quotient:
        return builder.select(rounded_up, builder.add(rest, y), rest)
    floor = builder.sub(truncated, builder.emit(Op.ZEXT, I64, rounded_up))
    return builder.select(negates, builder.sub(Constant(I64, 0), x), floor)
