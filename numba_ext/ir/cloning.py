"""Copy blocks and functions, and inline one function into another."""

from collections.abc import Iterable, Mapping, Sequence

from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op
from numba_ext.ir.values import Argument, Block, Instruction, Value


def clone_blocks(blocks: Sequence[Block], given: Mapping[Value, Value] = {}) -> dict[Block, Block]:
    """The copy of each block. Copies refer to each other, and use the values that are `given`."""
    copies = {block: Block(block.name) for block in blocks}
    values = dict(given)
    for block, copy in copies.items():
        for inst in block:
            twin = Instruction(inst.op, inst.type, (), inst.attribute, (), inst.flags, inst.name)
            values[inst] = twin
            copy.instructions.append(twin)
    for block, copy in copies.items():
        for inst, twin in zip(block, copy, strict=True):
            twin.operands = [values.get(value, value) for value in inst.operands]
            twin.blocks = [copies.get(target, target) for target in inst.blocks]
    return copies


def clone(function: Function) -> Function:
    """A copy with the same names, so that facts about the original hold of it."""
    arguments = [Argument(each.type, each.name, each.flags) for each in function.arguments]
    copies = clone_blocks(function.blocks, dict(zip(function.arguments, arguments, strict=True)))
    return Function(list(copies.values()), arguments, list(function.globals))


def copy_code(
    builder: Builder, code: Iterable[Instruction], given: Mapping[Value, Value] = {}
) -> dict[Value, Value]:
    """Build copies of pure instructions, without their flags, unless they are `given`."""
    copies = dict(given)
    for inst in code:
        if inst not in copies:
            operands = (copies.get(value, value) for value in inst.operands)
            copies[inst] = builder.emit(inst.op, inst.type, *operands, attribute=inst.attribute)
    return copies


def inline(builder: Builder, callee: Function, *operands: Value) -> Value:
    """Append a copy of a function that has one `ret`, and give the value that it returns."""
    copies = clone_blocks(callee.blocks, dict(zip(callee.arguments, operands, strict=True)))
    builder.function.blocks += copies.values()
    builder.jump(copies[callee.entry])
    (last,) = (block for block in copies.values() if block.terminator.op is Op.RETURN)
    builder.move_to(last)
    return last.instructions.pop().operands[0]
