"""Compute in 32 bits the offsets and the checks of gathers, where they are known to fit.

A vector then holds twice as many, and a GPU needs one instruction in place of two or more.
"""

from collections.abc import Set

from numba_ext.analysis.bounds.gathers import MODULAR
from numba_ext.analysis.flow import Flow
from numba_ext.ir import graph
from numba_ext.ir.assumptions import Fact, Property
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import INDICES, Intrinsic, Math
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import I32, I64
from numba_ext.ir.values import Block, Constant, Instruction, Value


def narrow_gathers(function: Function, facts: Set[Fact]) -> None:
    """A check has the name of its index."""
    fitting = {fact.subject for fact in facts if fact.property is Property.FITS_32_BITS}
    wanted = {x for x in function if x.op in (Op.GEP, Op.ICMP) and x.name in fitting}
    if not wanted:
        return
    function.sort_blocks()
    modular = {inst for inst in function if inst.op in MODULAR and inst.type is I64}
    needs = {x: [y for y in ys if y in modular] for x, ys in function.dependencies().items()}
    needed = graph.reachable(needs, wanted)
    lows: dict[Value, Value] = {}

    def rule(builder: Builder, inst: Instruction) -> None:
        if inst not in needed:
            return
        operands = [lows.get(x) or truncated(builder, x) for x in inst.operands]
        if inst.op is Op.GEP:
            inst.operands[1] = builder.emit(Op.SEXT, I64, operands[1])
        elif inst.op is Op.ICMP:
            inst.operands = operands
        else:
            lows[inst] = builder.emit(inst.op, I32, *operands)

    rewrite(function, rule)


def narrow_conversions(function: Function, restart: Block) -> None:
    """In a fast copy, `int(x)` on its way to an index starts over unless it fits in 32 bits."""
    if not any(inst.op is Op.FPTOSI for inst in function):
        return
    flow, narrow = Flow(function), set[Instruction]()
    for block in function.blocks:
        if (x := _tested_for_64_bits(block.condition)) and block.successors[1] is restart:
            conversions = [
                inst
                for inst in flow.users.get(x, ())
                if inst.op is Op.FPTOSI and inst.type is I64
                if flow.precedes(block.terminator, inst) and _leads_to_address(inst, flow)
            ]
            if conversions:
                builder = Builder.before_terminator(function, block)
                size = builder.emit(Intrinsic.MATH, x.type, x, attribute=Math.FABS)
                block.terminator.operands = [builder.compare(Predicate.OLT, size, 2.0**31)]
                narrow.update(conversions)

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst not in narrow:
            return None
        return builder.emit(Op.SEXT, I64, builder.emit(Op.FPTOSI, I32, *inst.operands))

    rewrite(function, rule)


def _tested_for_64_bits(condition: Value | None) -> Instruction | None:
    """The `x` of `-2**63 <= x < 2**63`."""
    if not (condition and condition.op is Op.AND and condition.operands[0].op is Op.FCMP):
        return None
    x = condition.operands[0].operands[0]
    ends = (Predicate.OGE, -(2.0**63)), (Predicate.OLT, 2.0**63)
    expected = [(predicate, [x, Constant(x.type, end)]) for predicate, end in ends]
    is_test = [(test.attribute, test.operands) for test in condition.operands] == expected
    return x if is_test and isinstance(x, Instruction) else None


def _leads_to_address(number: Instruction, flow: Flow) -> bool:
    found = graph.reachable(
        flow.users, [number], lambda x: x.op not in (*MODULAR, *INDICES, Op.FPTOSI)
    )
    return any(inst.op is Op.GEP for inst in found)


def truncated(builder: Builder, value: Value) -> Value:
    if value.type is not I64:
        return value
    if value.integer is not None:
        return Constant(I32, value.integer)
    if value.op in (Op.SEXT, Op.ZEXT) and value.operands[0].type is I32:
        return value.operands[0]
    return builder.emit(Op.TRUNC, I32, value)
