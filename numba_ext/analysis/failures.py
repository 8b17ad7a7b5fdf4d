"""The parts of a function that lead only to a failure."""

from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import DIVISIONS
from numba_ext.ir.ops import Op
from numba_ext.ir.values import Block, Instruction

# These are pure, but may trap if they run before the check of their divisor.
CAN_TRAP = (*DIVISIONS, Op.SDIV, Op.UDIV, Op.SREM, Op.UREM)


def may_trap(inst: Instruction) -> bool:
    return inst.op in CAN_TRAP and (inst.operands[1].integer or 0) < 1


def failing_blocks(function: Function) -> set[Block]:
    """The blocks from which every path ends in a failure."""
    predecessors = function.predecessors()

    def leading_to(op: Op) -> set[Block]:
        ends = (block for block in function.blocks if block.terminator.op is op)
        return graph.reachable(predecessors, ends)

    return leading_to(Op.UNREACHABLE) - leading_to(Op.RETURN)


def failing_successor(block: Block, failing: set[Block]) -> Block | None:
    """The way to the failure, if the block ends in a check: one way fails and the other goes on."""
    found = [successor for successor in block.successors if successor in failing]
    return found[0] if len(found) == 1 and block.condition else None
