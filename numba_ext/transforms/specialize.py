"""Compile in the numbers that a binary assumes, and the integers that follow from them."""

from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.folding import fold
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import InputKind
from numba_ext.ir.ops import Op
from numba_ext.ir.types import BOOL
from numba_ext.ir.values import Constant, Instruction, Value


def specialize_inputs(function: Function, assumptions: Assumptions) -> None:
    constants = dict(assumptions.constants)
    replacements: dict[Value, Value] = {}
    for inst in function:
        if (source := inst.input) is None:
            given = [replacements.get(value, value).integer for value in inst.operands]
            numbers = [number for number in given if number is not None]
            if len(numbers) == len(given) and (result := fold(inst, numbers)) is not None:
                replacements[inst] = Constant(inst.type, result)
        elif source in constants:
            replacements[inst] = Constant(inst.type, constants[source])
        elif source.kind is InputKind.OFFSET and assumptions.zero_offsets:
            replacements[inst] = Constant(inst.type, 0)
    function.replace(replacements)


def rule_out_overlaps(function: Function) -> None:
    """For arrays that are apart, drop the code with which an assignment survives an overlap."""
    if tests := [x for x in function if x.input and x.input.kind is InputKind.OVERLAP]:
        function.replace({inst: Constant(inst.type, 0) for inst in tests})
        fold_branches(function)


def fold_branches(function: Function) -> None:
    """Follow the conditions that are constant, and drop the code that they rule out."""
    has_changed = True
    while has_changed:
        replacements: dict[Value, Value] = {}
        has_changed = False
        for block in function.blocks:
            for inst in block:
                operands = [replacements.get(value, value) for value in inst.operands]
                if inst.op is Op.BRANCH and operands and (taken := operands[0].integer) is not None:
                    inst.operands, inst.blocks, has_changed = [], [inst.blocks[1 - taken]], True
                elif (simpler := _simplified(inst, operands)) is not None:
                    replacements[inst] = simpler
        function.replace(replacements)
        function.sort_blocks()


def _simplified(inst: Instruction, operands: list[Value]) -> Value | None:
    if inst.op is Op.PHI:
        return operands[0] if len(operands) == 1 else None
    numbers = [number for value in operands if (number := value.integer) is not None]
    if len(numbers) == len(operands) and (result := fold(inst, numbers)) is not None:
        return Constant(inst.type, result)
    if inst.op is Op.SELECT and (taken := operands[0].integer) is not None:
        return operands[2 - taken]
    if inst.op is Op.SELECT and operands[1] == operands[2]:
        return operands[1]
    if inst.op in (Op.AND, Op.OR) and inst.type is BOOL and numbers:
        x, y = operands if operands[0].integer is not None else operands[::-1]
        return x if x.integer == (inst.op is Op.OR) else y
    return None
