"""Find the points of a kernel that all the work-items of a group pass together.

These are the collectives (barriers and group algorithms), the branches that decide which
collective comes next, and the jumps to the head of a loop that holds one. From anywhere else, a
work-item can skip to the next point and find its group there, without entering a loop sideways.
"""

import itertools
from collections.abc import Iterable

from numba_ext.forms import markers
from numba_ext.forms.prover import doomed_blocks
from numba_ext.spirv import graph
from numba_ext.spirv.mangling import demangle
from numba_ext.spirv.ssa import Function, Instruction

WORK_GROUP, SUB_GROUP = "2", "3"  # SPIR-V's scopes.

_END, _AGAIN = "end", " again"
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
        # The branches with a way past all collectives, and where that starts.
        self.exits = {
            label: way
            for label in self.before_collective.intersection(self.branches())
            for way in self.onward[label]
            if way not in self.before_collective
        }
        self.forks, self.divergent = self._divergence()

    def _onward(self) -> dict[str, list[str]]:
        return {
            label: [target for target in targets if target not in self.detours]
            for label, targets in self.function.successors().items()
            if label not in self.detours
        }

    def branches(self) -> list[str]:
        return [label for label, targets in self.onward.items() if len(set(targets)) == 2]

    def _divergence(self) -> tuple[set[str], set[str]]:
        """The branches at which a group may part, and the blocks that only some of it may run."""
        blocks, users = self.function.blocks, _users(self.function, self.scope)
        rejoins = self._rejoins()
        varying = {each.name for each in self.function if _differs(each, self.scope)}
        forks: set[str] = set()
        divergent: set[str] = set()
        while True:
            varying = graph.reachable(users, varying)
            found = {label for label in rejoins if blocks[label][-1].operands[0] in varying} - forks
            if not found:
                return forks, divergent
            forks |= found
            for label in found:
                region = graph.reachable(self.onward, self.onward[label], rejoins[label].__eq__)
                divergent |= region - {rejoins[label]}
                varying |= {each.name for b in region for each in blocks[b] if each.op == "phi"}

    def _rejoins(self) -> dict[str, str]:
        """Where the arms of each branch come together.

        A branch with a collective in an arm is left out: a valid kernel's group stays whole there.
        Nor can it part for a round of a loop that holds a collective.
        """
        loops = self._loops_around(self.together)
        flow: dict[str, list[str]] = {_END: []} | {head + _AGAIN: [_END] for head in loops}
        for label, ways in self.onward.items():
            staying = [
                way + _AGAIN if label in loops.get(way, ()) else way
                for way in ways
                if way != self.exits.get(label)
            ]
            flow[label] = [_END] if label in self.together or not staying else staying
        after = graph.immediate_dominators(graph.reverse(flow), _END)
        return {
            label: after.get(label, _END).removesuffix(_AGAIN)
            for label in self.branches()
            if after.get(label, _END) != _END or label not in self.before_collective
        }

    def _loops_around(self, labels: set[str]) -> dict[str, set[str]]:
        """By head, the blocks of each loop that holds one of `labels`."""
        loops = graph.loops(self.onward, self.function.entry)
        return {head: body for head, body in loops.items() if body & labels}

    def place_points(self, lesser: Iterable[str]) -> dict[str, str]:
        """The next point from the start of each block that has one. A point is its own.

        `lesser` are the collectives of sub-groups that count too, where a whole group passes them.
        """
        points = self.collectives | (set(lesser) - self.divergent)
        jumps: set[str] = set()
        while more := self._steering(points | jumps) - self.divergent - jumps:
            jumps |= more
        points |= {split(self.function, label, -1) for label in sorted(jumps)}
        self.onward = self._onward()
        upcoming = self._upcoming(points)
        return {label: min(ahead) for label in upcoming if (ahead := upcoming[label] - {_END})}

    def _steering(self, points: set[str]) -> set[str]:
        """The blocks whose last instruction has a say in which of `points` is next."""
        upcoming = self._upcoming(points)
        arms = {label: self.onward[label] for label in self.branches()}
        deciding = {label for label, (x, y) in arms.items() if upcoming[x] != upcoming[y]}
        heads = self._loops_around(points)
        return deciding | {
            label
            for label, ways in self.function.successors().items()
            if len(ways) == 1 and ways[0] in heads
        }

    def _upcoming(self, points: set[str]) -> dict[str, set[str]]:
        """The points that can come first from the start of each block."""
        upcoming: dict[str, set[str]] = {label: set() for label in self.onward}
        sources, stops = graph.reverse(self.onward), (points | self.ends) & self.onward.keys()
        for stop in stops:
            earlier = graph.reachable(sources, sources[stop], stops.__contains__) - stops
            for label in (stop, *earlier):
                upcoming[label].add(stop if stop in points else _END)
        return upcoming


def _users(function: Function, scope: str) -> dict[str, list[str]]:
    """For each value, those that differ between work-items if it does."""
    users: dict[str, list[str]] = {name: [] for name in function.definitions()}
    for each in function:
        if each.name and not _agrees(each, scope):
            for name in users.keys() & each.uses:
                users[name].append(each.name)
    return users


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
