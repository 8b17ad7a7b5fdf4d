"""What an instruction on integers gives, where its operands are known."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import Integer
from numba_ext.ir.values import Instruction

_ANY_SIGN: dict[Any, Callable[..., int]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.TRUNC: int,
    Op.SELECT: lambda test, x, y: x if test else y,
    Predicate.EQ: operator.eq,
    Predicate.NE: operator.ne,
}
_SIGNED: dict[Any, Callable[..., int]] = {
    Op.SEXT: int,
    Op.ASHR: operator.rshift,
    Intrinsic.FLOOR_DIVIDE: operator.floordiv,
    Intrinsic.MODULO: operator.mod,
    Predicate.SLT: operator.lt,
    Predicate.SLE: operator.le,
    Predicate.SGT: operator.gt,
    Predicate.SGE: operator.ge,
}
_UNSIGNED: dict[Any, Callable[..., int]] = {
    Op.ZEXT: int,
    Op.SHL: operator.lshift,
    Op.LSHR: operator.rshift,
    Op.UDIV: operator.floordiv,
    Op.UREM: operator.mod,
    Predicate.ULT: operator.lt,
    Predicate.ULE: operator.le,
    Predicate.UGT: operator.gt,
    Predicate.UGE: operator.ge,
}
_SHIFTS = (Op.SHL, Op.LSHR, Op.ASHR)


def fold(inst: Instruction, numbers: Sequence[int]) -> int | None:
    """None if it is no such instruction, or has no defined result. Numbers are as `Constant`'s."""
    if not numbers or not isinstance(inst.type, Integer):
        return None
    if not isinstance(given := inst.operands[-1].type, Integer):
        return None
    name = inst.operator
    if compute := _UNSIGNED.get(name):
        numbers = [number % (1 << given.bits) for number in numbers]
    elif compute := _SIGNED.get(name):
        numbers = [_signed(number, given.bits) for number in numbers]
    elif not (compute := _ANY_SIGN.get(name)):
        return None
    if name in _SHIFTS and not 0 <= numbers[1] < given.bits:
        return None
    try:
        result = int(compute(*numbers))
    except ZeroDivisionError:
        return None
    return result & 1 if inst.type.bits == 1 else _signed(result, inst.type.bits)


def _signed(number: int, bits: int) -> int:
    half = 1 << bits >> 1
    return (number + half) % (2 * half) - half
