"""Take the branches out of a search, so that several work-items can go through it in lock step.

Each block gets a predicate that says whether the item would be there. All blocks then run one
after the other, and only loads, divisions and checks are skipped. An item that has left the loop
can make more iterations, which change none of its results.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import reduce

from numba_ext.analysis.failures import may_trap
from numba_ext.analysis.mapping.divergence import Divergence, Paths
from numba_ext.analysis.mapping.searches import SearchLoop, find_searches
from numba_ext.ir import graph
from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.values import FALSE, TRUE, Block, Constant, Instruction, Value
from numba_ext.transforms.invariants import load_if


def predicate_searches(function: Function, dimensions: Collection[int]) -> set[Instruction]:
    """For work-items that differ in these ids. Returns the branches that repeat the new loops."""
    repeats: set[Instruction] = set()
    while function.loops():
        paths = Paths(function)
        ids = [x for x in function if x.op is Intrinsic.GLOBAL_ID and x.attribute in dimensions]
        if not (searches := find_searches(paths, Divergence(paths, ids, True, repeats))):
            break
        repeats.add(_Predication(paths, searches[0]).run())
    return repeats


class _Predication:
    def __init__(self, paths: Paths, search: SearchLoop) -> None:
        self._paths, self._function, self._loop = paths, paths.function, search.loop
        entry, self._blocks, self._exit = search.region
        if entry in self._blocks:
            sources = set(self._function.predecessors()[entry]) - self._blocks
            entry = self._function.merge_edges(sources, entry)
        self._entry = entry
        # For each block, the predicates of the edges into it, by their sources.
        self._ways = defaultdict[Block, dict[Block, Value]](dict)
        self._replacements: dict[Value, Value] = {}

    def run(self) -> Instruction:
        function, loop = self._function, self._loop
        order = [block for block in function.reverse_postorder() if block in self._blocks]
        later = graph.reachable(function.successors(), [loop.header], {self._exit}.__contains__)
        branch = self._entry.terminator
        builder = Builder.replacing_terminator(function, self._entry)
        self._leave(builder, self._entry, branch, TRUE)
        self._straighten(builder, (x for x in order if x not in later))
        repeat = self._repeat(builder, [x for x in order if x in loop.blocks])
        self._straighten(builder, (x for x in order if x in later - loop.blocks))
        self._finish(builder)
        function.blocks = [block for block in function.blocks if block not in self._blocks]
        function.replace(self._replacements)
        function.sort_blocks()
        return repeat

    def _straighten(self, builder: Builder, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._replacements |= {x: self._choose(builder, x, block) for x in block.phis}
            self._move(builder, block, reduce(builder.or_, self._ways[block].values()))

    def _move(self, builder: Builder, block: Block, is_here: Value) -> None:
        for inst in block.instructions[len(block.phis) : -1]:
            if inst.op is Op.LOAD or may_trap(inst):
                twin = Instruction(inst.op, inst.type, inst.operands, inst.attribute)
                self._replacements[inst] = self._known(inst) or load_if(builder, is_here, twin)
            else:
                builder.insert(inst)
        self._leave(builder, block, block.terminator, is_here)

    def _known(self, inst: Instruction) -> Instruction | None:
        """The same, if it was computed just before the region."""
        for other in reversed(self._entry.instructions):
            if other.op.writes:
                break
            if (other.op, other.type, other.operands) == (inst.op, inst.type, inst.operands):
                return other
        return None

    def _leave(self, builder: Builder, block: Block, branch: Instruction, is_here: Value) -> None:
        if len(set(branch.blocks)) == 1:
            self._ways[branch.blocks[0]][block] = is_here
            return
        (test,), is_check = branch.operands, not self._paths.failing.isdisjoint(branch.blocks)
        for target, outcome in zip(branch.blocks, (test, builder.xor(test, TRUE)), strict=True):
            # Unlike an `and`, this lets the test be poison for an item that is elsewhere.
            is_taken = builder.select(is_here, outcome, FALSE)
            if target in self._paths.failing:
                Builder(self._function, failed := self._function.add_block("failed")).unreachable()
                builder.continue_if(builder.xor(is_taken, TRUE), failed)
            else:
                self._ways[target][block] = is_here if is_check else is_taken

    def _choose(self, builder: Builder, phi: Instruction, block: Block) -> Value:
        """Its value, for an item that comes by one of the edges that have predicates so far."""
        *others, (default, _) = ((phi.value_from(x), way) for x, way in self._ways[block].items())
        chosen = default
        for value, way in others:
            chosen = chosen if value == default else builder.select(way, value, chosen)
        return chosen

    def _repeat(self, builder: Builder, blocks: list[Block]) -> Instruction:
        header, inside = self._loop.header, {inst for block in blocks for inst in block}
        starts = [self._choose(builder, phi, header) for phi in header.phis]
        enters, before = reduce(builder.or_, self._ways.pop(header).values()), builder.block
        top, after = builder.new_blocks("search", "found")
        builder.jump(top)
        builder.move_to(top)
        variables = [builder.phi((start, before)) for start in starts]
        is_active = builder.phi((enters, before))
        self._replacements |= zip(header.phis, variables, strict=True)
        self._move(builder, header, is_active)
        self._straighten(builder, blocks[1:])
        nexts = {
            x: self._choose(builder, y, header) for x, y in zip(variables, header.phis, strict=True)
        }
        nexts[is_active] = reduce(builder.or_, self._ways.pop(header).values())

        def last(value: Value) -> Value:
            """What it was in the item's own last iteration."""
            kept = Builder(self._function, top, 0).phi((Constant(value.type), before))
            nexts[kept] = builder.select(is_active, value, kept)
            return nexts[kept]

        for target, ways in self._ways.items():
            if target not in self._loop.blocks:
                ways |= {x: last(way) for x, way in ways.items() if x in self._loop.blocks}
        outside = [
            x for block in self._function.blocks if block in self._paths.successors for x in block
        ]
        results: dict[Value, Value] = {}
        for user in (x for x in outside if x not in inside and x in self._paths.users):
            results |= {x: last(x) for x in user.operands if x in inside and x not in results}
            user.operands = [results.get(value, value) for value in user.operands]
        for phi, value in nexts.items():
            phi.incoming = [*phi.incoming, (value, builder.block)]
        repeat = builder.branch(nexts[is_active], top, after)
        builder.move_to(after)
        return repeat

    def _finish(self, builder: Builder) -> None:
        chosen = [self._choose(builder, phi, self._exit) for phi in self._exit.phis]
        builder.jump(self._exit)
        for phi, value in zip(self._exit.phis, chosen, strict=True):
            others = (x for x in phi.incoming if x[1] not in self._ways[self._exit])
            phi.incoming = [*others, (value, builder.block)]
