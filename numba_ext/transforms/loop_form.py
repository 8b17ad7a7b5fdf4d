"""Give each loop one preheader and one latch: the blocks that enter it and that repeat it.

A `continue`, or an `if` that ends the body, gives a loop several latches. LLVM takes those for
nested loops, of which work-items make different numbers of iterations. A vectoriser must then keep
a counter for each lane, and gather what all of them would have read together.
"""

from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.values import Block, Instruction, Value


def normalize_loops(function: Function) -> None:
    if not (loops := function.loops()):
        return
    predecessors = function.predecessors()
    trivial: dict[Value, Value] = {}
    for header, body in loops.items():
        entries = dict.fromkeys(x for x in predecessors[header] if x not in body)
        latches = dict.fromkeys(x for x in predecessors[header] if x in body)
        if sum(len(entry.successors) for entry in entries) > 1:
            trivial |= _trivial_phis(function.merge_edges(entries, header))
        if len(latches) > 1:
            builder = Builder.before_terminator(function, function.merge_edges(latches, header))
            for phi, value in _trivial_phis(builder.block).items():
                trivial[phi] = _repeat_step(builder, value)
    function.replace(trivial)
    function.sort_blocks()


def _trivial_phis(block: Block) -> dict[Value, Value]:
    return {phi: phi.operands[0] for phi in block.phis if len(set(phi.operands)) == 1}


def _repeat_step(builder: Builder, value: Value) -> Value:
    """LLVM would remove an empty latch, so a counter takes its step there."""
    if not (isinstance(value, Instruction) and value.op in (Op.ADD, Intrinsic.ADVANCE)):
        return value
    step = builder.emit(value.op, value.type, *value.operands, flags=value.flags)
    step.name = value.name  # So the facts hold of it.
    return step
