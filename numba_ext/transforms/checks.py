"""Spell out indexing, division and counting, with only the checks that the facts leave needed."""

from collections.abc import Callable, Set
from functools import partial

from numba_ext.analysis.failures import failing_blocks
from numba_ext.ir.assumptions import Fact, Property
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import DIVISIONS, INDICES, UNCHECKED, Intrinsic
from numba_ext.ir.ops import Operation, Predicate
from numba_ext.ir.values import Block, Instruction, Value
from numba_ext.transforms.division import Holds, lower_division


def remove_impossible_failures(function: Function, facts: Set[Fact]) -> None:
    failing = failing_blocks(function)
    for block in function.blocks:
        if Fact(block.name, Property.NEVER_FAILS) in facts:
            (onward,) = set(block.successors) - failing
            Builder.replacing_terminator(function, block).jump(onward)
    function.sort_blocks()


def add_bounds_checks(function: Function, facts: Set[Fact]) -> None:
    """Afterwards no index fails by itself: a branch follows each that may be out of bounds."""

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op not in INDICES or (site := inst.attribute) == UNCHECKED:
            return None
        builder.insert(inst).attribute = UNCHECKED
        if Fact(inst.name, Property.IN_BOUNDS) not in facts:
            failed = function.add_block("out_of_bounds")
            Builder(function, failed).fail(site, *inst.operands)
            is_inside = builder.compare(Predicate.ULT, inst, inst.operands[1])
            is_inside.name = inst.name  # For `narrowing`.
            builder.continue_if(is_inside, failed)
        return inst

    rewrite(function, rule)


def bounds_checks(function: Function) -> dict[Instruction, Block]:
    """The block of each index that is tested against its extent there, before any other use."""
    found, failing = dict[Instruction, Block](), failing_blocks(function)
    for block in function.blocks:
        test = block.condition
        if test and test.attribute is Predicate.ULT and block.successors[1] in failing:
            for index in (x for x in block if x is test.operands[0] and x.op in INDICES):
                users = [inst for inst in block if index in inst.operands]
                if users == [test] and test.operands[1] is index.operands[1]:
                    found[index] = block
    return found


def lower_checks(function: Function, facts: Set[Fact]) -> None:
    """It follows `add_bounds_checks`."""

    def holds(inst: Instruction, property: Property) -> bool:
        return Fact(inst.name, property) in facts

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        lower = _LOWERINGS.get(inst.op)
        return lower(builder, inst, partial(holds, inst)) if lower else None

    rewrite(function, rule)


def _lower_index(builder: Builder, inst: Instruction, holds: Holds) -> Value:
    index, extent = inst.operands
    if inst.op is Intrinsic.UNSIGNED_INDEX or holds(Property.NOT_NEGATIVE):
        return index
    is_negative = builder.compare(Predicate.SLT, index, 0)
    return builder.select(is_negative, builder.add(index, extent), index)


def _lower_advance(builder: Builder, inst: Instruction, holds: Holds) -> Value:
    counter, step, stop = inst.operands
    moved = builder.add(counter, step)
    if holds(Property.NO_OVERFLOW):
        return moved
    fell = builder.compare(Predicate.SLT, moved, counter)
    wrapped = builder.xor(fell, builder.compare(Predicate.SLT, step, 0))
    return builder.select(wrapped, stop, moved)


_LOWERINGS: dict[Operation, Callable[[Builder, Instruction, Holds], Value]] = {
    **dict.fromkeys(INDICES, _lower_index),
    **dict.fromkeys(DIVISIONS, lower_division),
    Intrinsic.ADVANCE: _lower_advance,
}
