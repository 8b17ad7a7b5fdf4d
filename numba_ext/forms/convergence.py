"""Keep a work-item that fails from leaving the others of its group waiting at a barrier.

The failed item jumps to the next point that its whole group passes. There the group votes, and
leaves together. Such points are barriers and group algorithms, and the branches that decide
which of those comes next. Sub-groups do this first, then work-groups.
"""

from numba_ext.forms import markers
from numba_ext.forms.prover import doomed_blocks
from numba_ext.spirv import graph
from numba_ext.spirv.mangling import demangle, mangle
from numba_ext.spirv.ssa import Function, Instruction, instructions

WORK_GROUP, SUB_GROUP = "2", "3"

_FAILED = "%item.failed"
_END = "end"


def collective_scope(each: Instruction) -> str | None:
    """The SPIR-V scope of the work-items that must all execute an instruction, if any."""
    name = demangle(each.detail) or ""
    if name.startswith("Subgroup"):
        return SUB_GROUP
    return each.operands[0] if name.startswith(("ControlBarrier", "Group")) else None


def leave_together(function: Function) -> bool:
    """Reroute the blocks that end in `unreachable`. Returns whether any was rerouted."""
    scopes = set(map(collective_scope, function))
    rerouted = [
        _Rendezvous(function, scope).run() for scope in (SUB_GROUP, WORK_GROUP) if scope in scopes
    ]
    if any(rerouted):
        function.blocks[function.entry][:0] = instructions(
            f"{_FAILED} = alloca i32", f"store i32 0, ptr {_FAILED}"
        )
    return any(rerouted)


class _Rendezvous:
    """Points are named by their block: a collective starts its block, a branch is alone in its."""

    def __init__(self, function: Function, scope: str) -> None:
        self.function = function
        self.scope = scope
        self.points: dict[str, str] = {}
        self.isolate_points()
        self.everywhere = function.successors()
        collective = {label for label, point in self.points.items() if point == label}
        self.before_collective = graph.reachable(graph.reverse(self.everywhere), collective)
        self.doomed = doomed_blocks(function) - self.before_collective
        self.onward = {
            label: [target for target in targets if target not in self.doomed]
            for label, targets in self.everywhere.items()
            if label not in self.doomed
        }

    def isolate_points(self) -> None:
        function = self.function
        for label, body in list(function.blocks.items()):
            for position in reversed(range(len(body))):
                each, tail = body[position], f"{label}.{self.scope}.{position}"
                scope = collective_scope(each)
                if scope == self.scope:
                    self.points[tail] = tail
                elif scope == WORK_GROUP or each.op == "ret":
                    self.points[tail] = _END
                elif each.op != "br" or len(each.labels) < 2:
                    continue
                function.split(label, position, tail)

    def run(self) -> bool:
        upcoming = self.add_deciding_branches()
        votes: dict[str, str] = {}
        for label, targets in self.everywhere.items():
            failing = self.doomed.intersection(targets)
            ahead = set().union(*(upcoming[target] for target in self.onward.get(label, ())))
            if failing and (point := min(ahead - {_END}, default=None)):
                votes |= dict.fromkeys(graph.reachable(self.everywhere, failing), point)
        for label, point in votes.items():
            if (body := self.function.blocks[label])[-1].op == "unreachable":
                body[-1:] = instructions(f"store i32 1, ptr {_FAILED}", f"br label {point}")
        for point in sorted(set(votes.values())):
            self.vote_at(point)
        return bool(votes)

    def add_deciding_branches(self) -> dict[str, set[str]]:
        """Returns, for each block, the points that can come first from its start."""
        candidates = [label for label, targets in self.onward.items() if len(targets) == 2]
        divergent = self.divergent_blocks()
        while True:
            upcoming = self.upcoming_points()
            deciding = {
                label: label
                for label in candidates
                if label not in self.points
                and label not in divergent
                and upcoming[self.onward[label][0]] != upcoming[self.onward[label][1]]
            }
            if not deciding:
                return upcoming
            self.points |= deciding

    def upcoming_points(self) -> dict[str, set[str]]:
        sources = graph.reverse(self.onward)
        upcoming: dict[str, set[str]] = {label: set() for label in self.onward}
        for label, point in self.points.items():
            upcoming[label].add(point)
            for earlier in graph.reachable(sources, sources[label], self.points.__contains__):
                if earlier not in self.points:
                    upcoming[earlier].add(point)
        return upcoming

    def divergent_blocks(self) -> set[str]:
        """The blocks that only some items of a group may run: no vote can be held there."""
        blocks = self.function.blocks
        users: dict[str, list[str]] = {name: [] for name in self.function.definitions()}
        for each in self.function:
            for name in each.uses:
                if each.name and name in users:
                    users[name].append(each.name)
        flow = {label: targets or [_END] for label, targets in self.onward.items()}
        flow[_END] = []
        rejoins = graph.immediate_dominators(graph.reverse(flow), _END)
        varying = {each.name for each in self.function if _differs_between_items(each)}
        divergent: set[str] = set()
        branches = {label for label, targets in self.onward.items() if len(targets) == 2}
        while True:
            varying = graph.reachable(users, varying)
            if not (found := {b for b in branches if blocks[b][-1].operands[0] in varying}):
                return divergent
            branches -= found
            for label in found:
                # If just one way leads on to a collective, a valid kernel's items all take it.
                if self.before_collective.issuperset(self.onward[label]):
                    ends = {*self.points, rejoins.get(label)}
                    region = graph.reachable(self.onward, self.onward[label], ends.__contains__)
                    divergent |= region - ends
                    varying |= {each.name for b in region for each in blocks[b] if each.op == "phi"}

    def vote_at(self, label: str) -> None:
        any_failed = mangle("GroupAny", ["i32", "i1"])
        self.function.split(label, 0, f"{label}.onward")
        self.function.blocks[label] = instructions(
            f"{label}.flag = load i32, ptr {_FAILED}",
            f"{label}.mine = icmp ne i32 {label}.flag, 0",
            f"{label}.any = call spir_func i1 @{any_failed}(i32 {self.scope}, i1 {label}.mine)",
            f"br i1 {label}.any, label {label}.leave, label {label}.onward",
        )
        self.function.blocks[f"{label}.leave"] = instructions("unreachable")


def _differs_between_items(each: Instruction) -> bool:
    name = demangle(each.detail) or ""
    return bool(each.name) and (
        each.op == "alloca"
        or each.detail in (markers.GLOBAL_ID, markers.LOCAL_ID)
        or name.startswith(("Atomic", "BuiltInSubgroup"))
    )
