"""A workaround for the vectoriser of Intel's CPU driver, where a uniform branch chooses an address.

If neighbouring items have neighbouring addresses in both arms, it makes one vector access after the
join, from the address of the first lane. Where that lane is masked off, the address may be the
other arm's. It gets a branch right that it takes to differ between items.
"""

from typing import NamedTuple

from numba_ext.analysis.convergence import Convergence
from numba_ext.analysis.uniformity import computed_from_ids
from numba_ext.analysis.updates.addresses import pointer_of
from numba_ext.ir import graph
from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import BOOL, I64, Float, Pointer
from numba_ext.ir.values import Block, Instruction, Value
from numba_ext.transforms.convergence.edits import WORK_GROUP, isolate_collectives


class _Choices(NamedTuple):
    branches: set[Instruction]  # They decide the way to a join of addresses, and leave no loop.
    # For each that does leave a loop, the indices and the accesses among which it chooses.
    exits: dict[Instruction, list[Instruction]]


def hide_uniform_choices(function: Function, ndim: int) -> None:
    """Under a divergent branch, such a condition gets a false one that is made of the item's id.

    A loop would be slow with such an exit, so there the address gets a zero of that kind instead.
    """
    if sum(block.condition is not None for block in function.blocks) < 2:
        return
    branches, exits = _uniform_choices(function)
    if not (branches or exits):
        return
    isolate_collectives(function)
    masked = Convergence(function, WORK_GROUP, {WORK_GROUP}).uniformity.divergent_blocks
    chosen = {inst for block in masked for inst in exits.get(block.terminator, ())}
    for block in function.blocks:
        if block in masked and block.terminator in branches:
            builder = Builder.before_terminator(function, block)
            never = builder.compare(Predicate.NE, _own_zero(builder, ndim), 0)
            block.terminator.operands = [builder.xor(never, *block.terminator.operands)]
        for inst in [inst for inst in block if inst in chosen]:
            _hide_stride(function, block, inst, ndim)


def _own_zero(builder: Builder, ndim: int) -> Value:
    own = builder.emit(Intrinsic.GLOBAL_ID, I64, attribute=ndim - 1)
    return builder.and_(own, builder.emit(Intrinsic.HIDDEN_ZERO, I64))


def _hide_stride(function: Function, block: Block, inst: Instruction, ndim: int) -> None:
    """Of a phi, or of an access's address. What uses it then gathers."""

    def hidden(builder: Builder, value: Value) -> Value:
        zero = _own_zero(builder, ndim)
        if isinstance(value.type, Pointer):
            return builder.element(value, I64, zero)
        return builder.add(
            value, zero if value.type is I64 else builder.emit(Op.TRUNC, value.type, zero)
        )

    if inst.op is Op.PHI:
        inst.operands = [
            hidden(Builder.before_terminator(function, x), y) for y, x in inst.incoming
        ]
    else:
        builder = Builder(function, block, block.instructions.index(inst))
        inst.operands[inst.op is Op.STORE] = hidden(builder, pointer_of(inst))


def _uniform_choices(function: Function) -> _Choices:
    users, sources, loops = function.users(), function.predecessors(), function.loops()
    own = computed_from_ids(users)
    # What comes from an item's own data is gathered anyway.
    strided = own - graph.reachable(users, (inst for inst in own if inst.op.reads))

    def last_accesses(block: Block) -> tuple[Block, list[Instruction]]:
        """Where an arm starts, and its accesses. The driver merges like ones that end two arms."""
        found: list[Instruction] = []
        while len(block.successors) == 1:
            found += (x for x in block if x.op in (Op.LOAD, Op.STORE) and pointer_of(x) in strided)
            if len(sources[block]) != 1:
                break
            (block,) = sources[block]
        return block, found

    def is_index(phi: Instruction) -> bool:
        return phi in strided and phi.type is not BOOL and not isinstance(phi.type, Float)

    choices = _Choices(set(), {})
    dominators = graph.immediate_dominators(function.successors(), function.entry)
    for join in (x for x in dominators if len(sources[x]) > 1 and x not in loops):
        indices = list(filter(is_index, join.phis))
        arms = [arm for arm in map(last_accesses, sources[join]) if arm[1]]
        if not indices and len(arms) < 2:
            continue
        above = graph.reachable(sources, sources[join], {dominators[join]}.__contains__)
        for block in (x for x in above if x.condition and x.condition not in own):
            left = [x for x in loops.values() if block in x and not x.issuperset(block.successors)]
            if not left:
                choices.branches.add(block.terminator)
                continue
            after_loop = [accesses for start, accesses in arms if start in left[-1]]
            chosen = indices + [x for each in after_loop for x in each] * (len(after_loop) > 1)
            if chosen:
                choices.exits.setdefault(block.terminator, []).extend(chosen)
    return choices
