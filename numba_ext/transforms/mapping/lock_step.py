"""Run several work-items, which differ in one id, in lock step.

What does not depend on that id is computed once. Everything else is copied for each item, and the
copies stand side by side, so each item still does the same operations in the same order. Where
the items may take different ways, they take turns at a copy each of the whole region.
"""

from collections.abc import Container, Sequence
from functools import reduce

from numba_ext.analysis.mapping.divergence import Divergence, Paths, Region
from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op
from numba_ext.ir.types import VOID
from numba_ext.ir.values import Block, Instruction, Value


def run_in_lock_step(
    function: Function,
    seed: Instruction,
    ids: Sequence[Value],
    give_up: Block,
    speculates: bool,
    repeats: Container[Instruction],
) -> None:
    """`seed` becomes each of `ids`. The function may fail only by going to `give_up`.

    It also goes there if the items disagree at a branch at which they were expected not to.
    Each of the `repeats` takes its first way if any item's condition holds.
    """
    own = [inst for inst in function if inst.op.writes or inst.op is Op.ALLOCA]
    paths = Paths(function)
    found = Divergence(
        paths, [seed, *(inst for inst in own if inst.op is Op.ALLOCA)], speculates, repeats
    )
    varying = found.varying | set(own)
    regions = _isolate(function, found.regions, varying)
    serial = {block for region in regions for block in region}

    # For each work-item, its own copy of a value or of a block.
    values: list[dict[Value, Value]] = [{seed: each} for each in ids]
    blocks: list[dict[Block, Block]] = [{} for _ in ids]
    twins: list[tuple[Instruction, Instruction, int]] = []

    def copy(inst: Instruction, item: int) -> Instruction:
        twin = Instruction(inst.op, inst.type, (), inst.attribute, (), inst.flags, inst.name)
        values[item][inst] = twin
        twins.append((inst, twin, item))
        return twin

    items = range(len(ids))
    shared = [block for block in function.blocks if block not in serial]
    for block in shared:
        *body, terminator = block.instructions
        block.instructions = []
        for inst in body:
            if inst is not seed:
                block.instructions += [copy(inst, k) for k in items] if inst in varying else [inst]
        block.instructions.append(terminator)
    for block in function.in_order(serial):
        for k in items:
            blocks[k][block] = function.add_block(block.name)
            blocks[k][block].instructions = [copy(inst, k) for inst in block]
    function.blocks = [block for block in function.blocks if block not in serial]
    for inst, twin, k in twins:
        twin.operands = [values[k].get(value, value) for value in inst.operands]
        twin.blocks = [blocks[k].get(target, target) for target in inst.blocks]

    # A region is entered at the first item's copy, and left from the last one's.
    for block in shared:
        block.terminator.blocks = [blocks[0].get(way, way) for way in block.successors]
    for region in regions:
        first, last = region[0], region[-1]
        for k in items[1:]:
            blocks[k - 1][last].terminator.blocks = [blocks[k][first]]

    if give_up not in shared:
        function.blocks.append(give_up)
    for block in shared:
        if (test := block.condition) in varying:
            tests = [each[test] for each in values]
            if block.terminator in repeats:
                either = Builder.before_terminator(function, block).or_
                block.terminator.operands = [reduce(either, tests)]
            else:
                _branch_together(function, block, tests, give_up)
    function.sort_blocks()


def _isolate(
    function: Function, regions: list[Region], varying: set[Instruction]
) -> list[list[Block]]:
    """The blocks of each region, with a new first and last that no other code passes."""
    entered = []
    for entry, blocks, end in regions:
        if entry not in blocks:
            entry = function.split(entry, len(entry.instructions) - 1)
        entered.append(Region(entry, blocks | {entry}, end))
    lasts = []
    for _, blocks, end in entered:
        lasts.append(last := function.merge_edges({x for x in blocks if end in x.successors}, end))
        # Where all ways bring the same value, it need not be one that varies.
        for phi, outer in zip(last.phis, end.phis, strict=True):
            if outer not in varying:
                outer.operands[-1] = phi.operands[0]
                last.instructions.remove(phi)
        function.split(last, len(last.phis))  # So that no phi names a block of the region.
    isolated, sources = [], function.predecessors()
    for (entry, blocks, _), last in zip(entered, lasts, strict=True):
        merged = function.merge_edges(set(sources[entry]) - blocks, entry)
        varying.update(merged.phis)
        first = function.split(merged, len(merged.phis))
        isolated.append([first, *function.in_order(blocks), last])
    return isolated


def _branch_together(function: Function, block: Block, tests: list[Value], give_up: Block) -> None:
    builder = Builder.before_terminator(function, block)
    if give_up in block.successors:
        combine = builder.or_ if block.successors[0] is give_up else builder.and_
        block.terminator.operands = [reduce(combine, tests)]
        return
    disagree = reduce(builder.or_, [builder.xor(tests[0], test) for test in tests[1:]])
    block.terminator.operands = [tests[0]]
    agreed = function.split(block, len(block.instructions) - 1)
    block.instructions[-1] = Instruction(Op.BRANCH, VOID, [disagree], blocks=[give_up, agreed])
