"""Which instructions come before which, and under what conditions."""

from collections.abc import Iterable, Iterator
from functools import cached_property, reduce

from numba_ext.analysis.failures import failing_blocks
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.values import Block, Instruction, Value

Guard = tuple[Value, bool]  # A condition, and its outcome.


def guard_of(source: Block, target: Block) -> Guard | None:
    """The condition that decides whether an edge is taken, and its outcome if it is."""
    if not source.condition or len(set(source.successors)) != 2:
        return None
    return source.condition, target is source.successors[0]


class Flow:
    """It describes the function as it is now, and does not follow edits."""

    def __init__(self, function: Function) -> None:
        self.function, self.predecessors = function, function.predecessors()
        self.dominators = graph.immediate_dominators(function.successors(), function.entry)
        self.ranks = {block: rank for rank, block in enumerate(self.dominators)}
        self.blocks: dict[Value, Block] = {}
        self.positions: dict[Value, int] = {}
        for block in function.blocks:
            for position, inst in enumerate(block):
                self.blocks[inst], self.positions[inst] = block, position

    @cached_property
    def loops(self) -> dict[Block, set[Block]]:
        return self.function.loops()

    @cached_property
    def users(self) -> dict[Instruction, list[Instruction]]:
        return self.function.users()

    @cached_property
    def onward(self) -> dict[Block, list[Block]]:
        """The successors of each block, without the failures that its check leads to."""
        failing = failing_blocks(self.function)
        return {
            block: [way for way in block.successors if way not in failing] or block.successors
            for block in self.function.blocks
        }

    @cached_property
    def joins(self) -> dict[Block, Block]:
        """The first block that every work-item reaches after a block, unless it fails."""
        return graph.immediate_post_dominators(self.onward)

    @cached_property
    def _subtrees(self) -> dict[Block, range]:
        """The blocks that each one dominates, by their places in a walk of the dominator tree."""
        sizes = dict.fromkeys(self.dominators, 1)
        root, *others = self.dominators
        for block in reversed(others):
            sizes[self.dominators[block]] += sizes[block]
        found, next_place = {root: range(sizes[root])}, {root: 1}
        for block in others:
            start = next_place[parent := self.dominators[block]]
            found[block] = range(start, start + sizes[block])
            next_place[parent], next_place[block] = found[block].stop, start + 1
        return found

    def arms(self, branch: Block, join: Block | None) -> set[Block]:
        """The blocks that can run after the one and before the other."""
        found = graph.reachable(self.onward, self.onward[branch], lambda block: block is join)
        return {block for block in found if block is not join}

    def common_dominator(self, x: Block, y: Block) -> Block:
        while x is not y:
            if self.ranks[x] > self.ranks[y]:
                x = self.dominators[x]
            else:
                y = self.dominators[y]
        return x

    def precedes(self, first: Value, second: Value) -> bool:
        """Whether every path to the second instruction passes the first before."""
        x, y = self.blocks[first], self.blocks[second]
        if x is y:
            return self.positions[first] < self.positions[second]
        return self._subtrees[y].start in self._subtrees[x]

    def last_before(self, instructions: Iterable[Instruction]) -> Instruction:
        """The latest instruction that is, or precedes, each of these."""
        given = list(instructions)
        block = reduce(self.common_dominator, (self.blocks[inst] for inst in given))
        inside = (inst for inst in given if self.blocks[inst] is block)
        return min(inside, key=self.positions.__getitem__, default=block.terminator)

    def between(self, first: Instruction, second: Instruction) -> list[Instruction]:
        """What can run after `first`, which precedes `second`, until `second` has run for good.

        A path that comes back to `first` does not count. In a loop without it, `second` is listed.
        """
        top, bottom = self.blocks[first], self.blocks[second]
        start, stop = self.positions[first] + 1, self.positions[second]
        if top is bottom:
            return top.instructions[start:stop]
        passed = graph.reachable(self.predecessors, self.predecessors[bottom], {top}.__contains__)
        middle = sorted(passed - {top}, key=self.ranks.__getitem__)
        last = [] if bottom in passed else bottom.instructions[:stop]
        return [*top.instructions[start:], *(inst for block in middle for inst in block), *last]

    def straight_run(self, block: Block) -> list[Instruction]:
        """The code around a block that only a failure can leave, and nothing can enter midway."""

        def leads_on(source: Block) -> bool:
            return len(ways := self.onward[source]) == 1 and self.predecessors[ways[0]] == [source]

        while len(sources := self.predecessors[block]) == 1 and self.onward[sources[0]] == [block]:
            block = sources[0]
        code = list(block)
        while leads_on(block):
            code += (block := self.onward[block][0])
        return code

    def ways_in(self, block: Block) -> list[Block]:
        """Its predecessors, other than those that repeat a loop."""
        return [each for each in self.predecessors[block] if self.ranks[each] < self.ranks[block]]

    def guard(self, source: Block, target: Block) -> Guard | None:
        """That of an edge, unless it leaves a loop: a counter need not end on one of its steps."""
        leaves = any(source in body and target not in body for body in self.loops.values())
        return None if leaves else guard_of(source, target)

    def guards(self, block: Block, since: Block | None = None) -> Iterator[Guard]:
        """Those that hold in a block, from a dominator of it on."""
        while block is not since and block is not self.function.entry:
            source, *others = self.ways_in(block)
            if not others and (guard := self.guard(source, block)):
                yield guard
            block = self.dominators[block]
