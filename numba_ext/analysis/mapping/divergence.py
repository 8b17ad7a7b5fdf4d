"""Where work-items that differ in one id can run in lock step, and where they must take turns."""

from collections.abc import Collection, Container
from typing import NamedTuple

from numba_ext.analysis.failures import failing_blocks
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op
from numba_ext.ir.types import BOOL
from numba_ext.ir.values import Block, Instruction

# A test that is made of these has the same answer for long runs of neighbouring ids.
_SMOOTH = (Op.ADD, Op.SUB, Op.MUL, Op.ICMP, Op.SELECT, Op.SEXT, Op.TRUNC)


class Region(NamedTuple):
    """Code with one way in and, but for failures, one way out.

    It starts with the branch that ends `entry`, unless that block is a loop's header in `blocks`.
    """

    entry: Block
    blocks: set[Block]
    exit: Block


class Paths:
    """The paths of the work-items that do not fail."""

    def __init__(self, function: Function) -> None:
        self.function, self.failing = function, failing_blocks(function)
        self.successors = {
            block: [way for way in block.successors if way not in self.failing]
            for block in function.blocks
            if block not in self.failing
        }
        self.users = function.users()
        self._sources = graph.reverse(self.successors)
        self._joins = graph.immediate_post_dominators(self.successors)
        self.loops = function.loops()
        self.in_loops: set[Block] = set().union(*self.loops.values())

    @property
    def has_one_end(self) -> bool:
        """Whether every block leads to the one return, as `region_of` needs."""
        return len(self.successors) == len(self._joins) + 1

    def region_of(self, branch: Block) -> Region:
        """The smallest that holds the branch."""
        starts, end = {branch}, self._joins[branch]
        while True:
            ways = (way for block in starts for way in self.successors[block])
            inside = graph.reachable(self.successors, ways, {end}.__contains__) - {end}
            whole = inside | starts
            doors = [
                block
                for block in self.function.in_order(whole)
                if block not in inside or not whole.issuperset(self._sources[block])
            ]
            if len(doors) == 1:
                return Region(doors[0], inside, end)
            # The first door may yet prove to be the entry. Take in what leads to the others.
            rank = {block: n for n, block in enumerate(self.function.reverse_postorder())}
            for door in sorted(doors, key=rank.__getitem__)[1:]:
                starts.update(self._sources[door])
            end = self._first_join(starts)

    def _first_join(self, blocks: set[Block]) -> Block:
        def after(block: Block) -> list[Block]:
            chain = [self._joins[block]]
            while chain[-1] in self._joins:
                chain.append(self._joins[chain[-1]])
            return chain

        first, *others = map(after, blocks)
        common = set(first).intersection(*others) - blocks
        return next(block for block in first if block in common)


class Divergence:
    """For work-items that differ only in the values of `seeds`.

    With `speculates`, a test of the ids that guards most of the kernel is expected to have the same
    answer for all of them. Such a branch is among the `agreed`, and starts no region. Nor do the
    `repeats`: the branches of loops that may go on for as long as any of the items needs.
    """

    def __init__(
        self,
        paths: Paths,
        seeds: Collection[Instruction],
        speculates: bool,
        repeats: Container[Instruction] = (),
    ) -> None:
        self._paths, self._seeds = paths, seeds
        self.varying = graph.reachable(paths.users, seeds)
        self.regions: list[Region] = []
        self.agreed: set[Block] = set()
        self.serial: set[Block] = set()  # The blocks of all the regions.
        settled = {block for block in paths.successors if block.terminator in repeats}
        order = [
            x for x in paths.function.reverse_postorder() if len(paths.successors.get(x, ())) > 1
        ]
        while forks := [x for x in order if x.condition in self.varying and x not in settled]:
            for branch in forks:
                if branch in settled:
                    continue
                region = paths.region_of(branch)
                settled.add(branch)
                if speculates and self._is_likely_agreed(branch, region):
                    self.agreed.add(branch)
                else:
                    self._add(region)
                    settled |= region.blocks | {region.entry}
            self.varying = graph.reachable(paths.users, self.varying)
        self.agreed -= self.serial | {region.entry for region in self.regions}

    def _add(self, region: Region) -> None:
        whole = region.blocks | {region.entry}
        self.regions = [*(x for x in self.regions if x.entry not in whole), region]
        self.serial |= region.blocks
        self.varying.update(inst for block in region.blocks for inst in block)
        for phi in region.exit.phis:
            if len({value for value, source in phi.incoming if source in whole}) > 1:
                self.varying.add(phi)

    def _is_likely_agreed(self, branch: Block, region: Region) -> bool:
        paths = self._paths
        if branch in paths.in_loops:
            return False
        loads = sum(inst.op is Op.LOAD for block in region.blocks for inst in block)
        if region.blocks.isdisjoint(paths.loops) and 2 * loads <= sum(
            inst.op is Op.LOAD for inst in paths.users
        ):
            return False
        steps, seen = [branch.condition], set(self._seeds)
        for step in steps:
            if isinstance(step, Instruction) and step in self.varying and step not in seen:
                if step.op not in _SMOOTH and (step.type is not BOOL or step.op is Op.PHI):
                    return False
                seen.add(step)
                steps += step.operands
        return True
