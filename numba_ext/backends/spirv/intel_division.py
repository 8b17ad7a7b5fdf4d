"""Divide integers exactly by way of doubles, since a CPU's vectors have no integer division.

Intel's driver would call a library, or under a mask divide for one lane at a time.

A product with a reciprocal that is a little too small gives a quotient that is never too large, and
is right in its first 49 bits. A 64-bit number's remainder is then divided again. What is left after
that is less than twice the divisor.
"""

from numba_ext.analysis.convergence import Convergence
from numba_ext.analysis.uniformity import computed_from_ids
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import F64, I32, I64
from numba_ext.ir.values import Constant, Instruction, Value
from numba_ext.transforms.convergence.edits import WORK_GROUP, isolate_collectives

_QUOTIENTS, _REMAINDERS = (Op.UDIV, Op.SDIV), (Op.UREM, Op.SREM)
_NEARLY_ONE = Constant(F64, 1 - 2**-50)  # It makes up for four roundings.


def divide_in_doubles(function: Function) -> None:
    divisions = {
        inst
        for inst in function
        if inst.op in (*_QUOTIENTS, *_REMAINDERS) and inst.type in (I32, I64)
        if (inst.operands[1].integer or 0).bit_count() != 1
    }
    if not (divisions and (divisions := divisions & computed_from_ids(function.users()))):
        return
    # Without a mask, the driver makes a product of a division of 32 bits by a constant.
    if cheap := {inst for inst in divisions if inst.type is I32 and inst.operands[1].integer}:
        isolate_collectives(function)
        masked = Convergence(function, WORK_GROUP, {WORK_GROUP}).uniformity.divergent_blocks
        divisions -= cheap.difference(*masked)

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst not in divisions:
            return None
        x, y = inst.operands
        if inst.op in (Op.UDIV, Op.UREM):
            return _unsigned(builder, x, y)[inst.op in _REMAINDERS]
        results = _unsigned(builder, *_magnitudes(builder, inst))
        return _with_sign(builder, inst, results[inst.op in _REMAINDERS])

    rewrite(function, rule)


def divide_magnitudes(function: Function) -> None:
    """A signed division traps in a masked lane that breaks a guard such as `x >= 0`.

    The driver divides in such lanes too, and takes the sign from the guard.
    """

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op not in (Op.SDIV, Op.SREM) or inst.operands[1].integer:
            return None
        op = Op.UREM if inst.op in _REMAINDERS else Op.UDIV
        return _with_sign(builder, inst, builder.binary(op, *_magnitudes(builder, inst)))

    rewrite(function, rule)


def _magnitudes(builder: Builder, division: Instruction) -> tuple[Value, Value]:
    x, y = division.operands
    return _signed_as(builder, x, x), _signed_as(builder, y, y)


def _with_sign(builder: Builder, division: Instruction, magnitude: Value) -> Value:
    x, y = division.operands
    return _signed_as(builder, magnitude, x if division.op in _REMAINDERS else builder.xor(x, y))


def _signed_as(builder: Builder, number: Value, other: Value) -> Value:
    """Negated if the other is negative."""
    negated = builder.sub(Constant(number.type), number)
    return builder.select(builder.compare(Predicate.SLT, other, 0), negated, number)


def _unsigned(builder: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    """The quotient and the remainder. There are no sums of floats for `contract` to fuse."""
    reciprocal = builder.binary(Op.FDIV, _NEARLY_ONE, builder.emit(Op.UITOFP, F64, y), "contract")
    quotient: Value = Constant(x.type)
    for _ in range(x.type.size // 4):
        estimate = builder.binary(Op.FMUL, builder.emit(Op.UITOFP, F64, x), reciprocal, "contract")
        part = builder.emit(Op.FPTOUI, x.type, estimate)
        quotient, x = builder.add(quotient, part), builder.sub(x, builder.mul(part, y))
    is_short = builder.compare(Predicate.UGE, x, y)
    return (
        builder.select(is_short, builder.add(quotient, 1), quotient),
        builder.select(is_short, builder.sub(x, y), x),
    )
