"""Find the points of a kernel that all the work-items of a group pass together.

These are the collectives (barriers and group algorithms), the branches that decide which
collective comes next, and the jumps to the head of a loop that holds one. From anywhere else, a
work-item can skip to the next point and find its group there, without entering a loop sideways.
"""

import itertools
from collections.abc import Iterable, Iterator

from numba_ext.forms import markers
from numba_ext.forms.prover import doomed_blocks
from numba_ext.spirv import graph
from numba_ext.spirv.mangling import demangle
from numba_ext.spirv.ssa import Function, Instruction

WORK_GROUP, SUB_GROUP = "2", "3"  # SPIR-V's scopes.

_END = "end"
_REDUCE = "0"


def collective_scope(each: Instruction) -> str | None:
    """The scope of the work-items that must all execute an instruction, if any."""
    if each.detail == markers.WHOLE_GROUP:
        return WORK_GROUP
    is_collective = (demangle(each.detail) or "").startswith(("ControlBarrier", "Group"))
    return each.operands[0] if is_collective else None


def is_barrier(each: Instruction) -> bool:
    return demangle(each.detail) == "ControlBarrier"


def fresh_label(function: Function) -> str:
    labels = (f"%meet{number}" for number in itertools.count(len(function.blocks)))
    return next(label for label in labels if label not in function.blocks)


def split(function: Function, label: str, position: int) -> str:
    """Start a new block at an instruction, and return its label."""
    function.split(label, position, tail := fresh_label(function))
    return tail


def isolate_collectives(function: Function) -> None:
    """Give each collective a block of its own, as `Meetings` needs."""
    for label, body in list(function.blocks.items()):
        for position in reversed(range(len(body))):
            if collective_scope(body[position]):
                split(function, label, position + 1)
                split(function, label, position)


class Meetings:
    """The points for one scope. The blocks in `detours`, and those that must fail, do not count.

    A point is a block that starts with a collective, or one that is only a jump or a branch.
    """

    def __init__(self, function: Function, scope: str, detours: Iterable[str] = ()) -> None:
        self.function, self.scope = function, scope
        scopes = {label: collective_scope(body[0]) for label, body in function.blocks.items()}
        self.collectives = {label for label in scopes if scopes[label] == scope}
        self.lesser = {label for label in scopes if scopes[label] == SUB_GROUP} - self.collectives
        # A sub-group need not meet before a collective of the work-group, which has its own points.
        greater = {label for label in scopes if scopes[label] == WORK_GROUP} - self.collectives
        returns = {label for label, body in function.blocks.items() if body[-1].op == "ret"}
        self.ends, self.together = greater | returns, greater | self.collectives
        self.before_collective = graph.reachable(
            graph.reverse(function.successors()), self.together
        )
        self.detours = {*detours, *(doomed_blocks(function) - self.before_collective)}
        self.onward = self._onward()
        self.varying, self.divergent = self._divergence()

    def _onward(self) -> dict[str, list[str]]:
        return {
            label: [target for target in targets if target not in self.detours]
            for label, targets in self.function.successors().items()
            if label not in self.detours
        }

    def branches(self) -> list[str]:
        return [label for label, targets in self.onward.items() if len(set(targets)) == 2]

    def condition(self, label: str) -> str:
        return self.function.blocks[label][-1].operands[0]

    def _divergence(self) -> tuple[set[str], set[str]]:
        """The values that may differ within a group, and the blocks that only some may run."""
        users: dict[str, list[str]] = {name: [] for name in self.function.definitions()}
        for each in self.function:
            if each.name and not _agrees(each, self.scope):
                for name in users.keys() & each.uses:
                    users[name].append(each.name)
        flow = {
            label: [_END] if label in self.together or not targets else targets
            for label, targets in self.onward.items()
        }
        rejoins = graph.immediate_dominators(graph.reverse(flow | {_END: []}), _END)
        varying = {each.name for each in self.function if _differs(each, self.scope)}
        divergent: set[str] = set()
        branches = set(self.branches())
        while True:
            varying = graph.reachable(users, varying)
            if not (found := {label for label in branches if self.condition(label) in varying}):
                return varying, divergent
            branches -= found
            for label in found:
                stops = {*self.together, rejoins.get(label, _END)}
                if _END in stops and self._arms_never_rejoin(label):
                    continue
                region = graph.reachable(self.onward, self.onward[label], stops.__contains__)
                divergent |= region - stops
                bodies = (self.function.blocks[block] for block in region)
                varying |= {each.name for body in bodies for each in body if each.op == "phi"}

    def _arms_never_rejoin(self, branch: str) -> bool:
        """If so, a valid kernel's whole group takes the same one, whatever the condition."""
        stops = {*self.together, branch}
        left, right = (
            graph.reachable(self.onward, [target], stops.__contains__) - {branch}
            for target in self.onward[branch]
        )
        return left.isdisjoint(right) and not (left & self.ends and right & self.ends)

    def place_points(self, include_sub_groups: bool = False) -> "Points":
        """Find the points, and move each jump or branch among them into a block of its own."""
        points = self.collectives | (self.lesser - self.divergent if include_sub_groups else set())
        jumps = set(self._jumps_to_loops(points)) - self.divergent
        while deciding := self._deciding(points | jumps):
            jumps |= deciding
        points |= {split(self.function, label, -1) for label in sorted(jumps)}
        self.onward = self._onward()
        return Points(self.onward, points, self.ends)

    def _jumps_to_loops(self, collectives: set[str]) -> Iterator[str]:
        sources = graph.reverse(self.onward)
        rank = _ranks(self.onward)
        for head in rank:
            latches = [label for label in sources[head] if rank[label] >= rank[head]]
            if collectives & graph.reachable(sources, latches, head.__eq__):
                blocks = self.function.blocks
                yield from (label for label in sources[head] if len(blocks[label][-1].labels) == 1)

    def _deciding(self, points: set[str]) -> set[str]:
        """The branches, not yet among `points`, that have a say in which point is next."""
        upcoming = Points(self.onward, points, self.ends).upcoming
        return {
            label
            for label in set(self.branches()) - points - self.divergent
            for left, right in [self.onward[label]]
            if upcoming[left] != upcoming[right]
            or (left in self.divergent and len(upcoming[left]) > 1)
        }


class Points:
    def __init__(self, onward: dict[str, list[str]], labels: set[str], ends: set[str]) -> None:
        self.labels = labels
        self._rank = _ranks(onward)
        # The points that can come first from the start of each block.
        self.upcoming: dict[str, set[str]] = {label: set() for label in onward}
        sources, stops = graph.reverse(onward), (labels | ends) & onward.keys()
        for stop in stops:
            earlier = graph.reachable(sources, sources[stop], stops.__contains__) - stops
            for label in (stop, *earlier):
                self.upcoming[label].add(stop if stop in labels else _END)

    def ahead(self, label: str) -> list[str]:
        """The next point from a block, if any. Only under a divergent branch are there several."""
        return sorted(self.upcoming[label] - {_END}, key=self._rank.__getitem__)


def _ranks(onward: dict[str, list[str]]) -> dict[str, int]:
    """An order of the blocks in which only the edges that close a loop point backwards."""
    order = graph.postorder(onward, onward)[::-1]
    return {label: position for position, label in enumerate(order)}


def _agrees(each: Instruction, scope: str) -> bool:
    """Whether a whole group gets one result, whatever its members put in."""
    if collective_scope(each) not in (WORK_GROUP, scope):
        return False
    name = demangle(each.detail) or ""
    return name == "GroupBroadcast" or ("Shuffle" not in name and each.operands[1] == _REDUCE)


def _differs(each: Instruction, scope: str) -> bool:
    """Whether the members of a group can get different results from the same operands."""
    name = demangle(each.detail) or ""
    if not each.name or _agrees(each, scope):
        return False
    if name in ("BuiltInSubgroupId", "BuiltInSubgroupSize"):
        return scope == WORK_GROUP
    return (
        each.op in ("alloca", "atomicrmw", "cmpxchg")
        or each.detail in (markers.GLOBAL_ID, markers.LOCAL_ID)
        or name.startswith(("Atomic", "Group"))
        or "InvocationId" in name
    )
