"""Merge the checks that follow each other into one branch. It is a part of `speculation`.

Vector code computes two masks for each branch. These checks all lead to one block, so it does not
matter which of them fails, nor how early.
"""

from numba_ext.analysis.failures import CAN_TRAP
from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import INDICES
from numba_ext.ir.values import FALSE, TRUE, Block, Instruction, Value


def merge_checks(function: Function, failure: Block) -> None:
    """`failure` has no phis."""
    predecessors = function.predecessors()
    seen: set[Block] = set()
    for first in function.reverse_postorder():
        if first in seen or not _is_check(first, failure):
            continue
        block, since = first, dict[Instruction, Block]()  # The code after the first check.
        while len(ways := set(block.successors) - {failure}) == 1:
            if len(predecessors[block := ways.pop()]) > 1:
                break
            since |= dict.fromkeys(block, block)
            if _is_check(block, failure):
                if (code := _code_for(block.condition, since)) is None:
                    break
                for inst in code:
                    since.pop(inst).instructions.remove(inst)
                _move_check(function, block, first, code, failure)
                seen.add(block)


def _is_check(block: Block, failure: Block) -> bool:
    return block.successors.count(failure) == 1 and block.condition is not None


def _code_for(condition: Value | None, since: dict[Instruction, Block]) -> list[Instruction] | None:
    """The instructions among those that it needs, or None if one of them cannot run earlier."""
    needed, code = {condition}, []
    for inst in reversed(since):
        if inst in needed:
            if inst.op in CAN_TRAP or not (inst.op.is_pure or inst.op in INDICES):
                return None
            needed.update(inst.operands)
            code.append(inst)
    return code[::-1]


def _move_check(
    function: Function, source: Block, target: Block, code: list[Instruction], failure: Block
) -> None:
    branches = target.instructions.pop(), source.instructions.pop()
    target.instructions += code
    builder = Builder(function, target)
    first, second = (
        builder.xor(branch.operands[0], TRUE) if branch.blocks[0] is failure else branch.operands[0]
        for branch in branches
    )
    onward = [next(way for way in branch.blocks if way is not failure) for branch in branches]
    # Unlike an `and`, this lets the second be poison where the first is false.
    builder.branch(builder.select(first, second, FALSE), onward[0], failure)
    Builder(function, source).jump(onward[1])
