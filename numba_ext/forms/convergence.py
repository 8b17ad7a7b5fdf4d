"""Keep a work-item that fails or returns from leaving its group waiting at a barrier.

Drivers run a barrier properly only if the whole group arrives. So neither kind of work-item
leaves by itself: both skip to the next of the points that `meetings` finds.

- One that has failed tells the others there, and they leave together.
- One that has returned follows the others from point to point, doing nothing in between.
"""

from collections.abc import Iterable

from numba_ext.forms import markers, meetings
from numba_ext.forms.markers import Input
from numba_ext.forms.meetings import SUB_GROUP, WORK_GROUP, Meetings, fresh_label, split
from numba_ext.spirv import graph, passes
from numba_ext.spirv.mangling import mangle
from numba_ext.spirv.ssa import Function, Instruction, instructions

_RETURNED, _FAILED, _ROUND, _ALARM = "%item.returned", "%item.failed", "%item.round", "%group.alarm"
_LOCAL = "ptr addrspace(3)"
_BARRIER = f"call spir_func void @{mangle('ControlBarrier', ['i32'] * 3)}(i32 2, i32 2, i32 784)"


def leave_together(function: Function, ndim: int) -> bool:
    """Returns whether there are new edges, which may bypass the definitions of some values."""
    scopes = set(map(meetings.collective_scope, function)) - {None}
    if not scopes:
        return False
    draft = passes.simplify_loops(function)
    meetings.isolate_collectives(draft)
    changes = [
        WORK_GROUP in scopes and _follow_after_return(draft),
        SUB_GROUP in scopes and _leave_with_sub_group(draft),
        # PoCL makes each row of a work-group a sub-group, and lets them meet only all at once.
        (WORK_GROUP in scopes or ndim > 1) and _leave_with_work_group(draft, ndim > 1),
    ]
    if any(changes):
        function.blocks = draft.blocks
    for body in function.blocks.values():
        body[:] = [each for each in body if each.detail != markers.WHOLE_GROUP]
    return any(changes)


def _follow_after_return(function: Function) -> bool:
    found = Meetings(function, WORK_GROUP)
    early = sorted(found.exits.keys() & (found.forks | found.divergent))
    if not early:
        return False
    tails = {label: _copy_tail(function, [label], found.exits[label]) for label in early}
    function.sort_blocks()
    found = Meetings(function, WORK_GROUP, set().union(*tails.values()))
    stays = {label: found.onward[label][0] for label in early}
    ahead = found.place_points(
        b for b in found.lesser if meetings.is_barrier(function.blocks[b][0])
    )
    for label, tail in tails.items():
        onward = f"br label {ahead[stays[label]]}"
        _reroute(function, tail, "ret", f"store i32 1, ptr {_RETURNED}", onward)
    _Followers(function, found.onward, ahead).lead_from({ahead[way] for way in stays.values()})
    _declare(function, _RETURNED)
    return True


class _Followers:
    """Lets the work-items that have returned pass the points."""

    def __init__(
        self, function: Function, onward: dict[str, list[str]], ahead: dict[str, str]
    ) -> None:
        self.function, self.onward, self.ahead = function, onward, ahead

    def lead_from(self, first: set[str]) -> None:
        blocks, points = self.function.blocks, set(self.ahead.values())
        in_loops = {b for loop in graph.components(self.onward) if len(loop) > 1 for b in loop}
        following = {
            point: [self.ahead[way] for way in self.onward[point] if way in self.ahead]
            for point in points
            if blocks[point][0].detail != markers.WHOLE_GROUP
        }
        passed = graph.reachable(following, first, lambda point: point not in following)
        ways = {way for point in passed & following.keys() for way in self.onward[point]}
        for way in sorted(ways - points):
            self._skip(way)
        for point in sorted(passed):
            head = blocks[point][0]
            if point not in following:
                self._refuse_at(point)
            elif len(head.labels) == 2:
                self._follow_branch(point)
            elif meetings.is_barrier(head) and point in in_loops:
                self._call_roll(
                    point, "true"
                )  # Else a loop could go on with nobody left to end it.

    def _skip(self, label: str) -> None:
        """Send them from the start of a block straight to the next point."""
        blocks = self.function.blocks
        rest = split(self.function, label, sum(each.op == "phi" for each in blocks[label]))
        point = self.ahead.get(label, f"{rest}.end")
        blocks[label][-1:] = instructions(
            *_is_set(f"{rest}.gone", _RETURNED), f"br i1 {rest}.gone, label {point}, label {rest}"
        )
        blocks[f"{rest}.end"] = instructions("ret void")

    def _call_roll(self, point: str, condition: str) -> str:
        """Leave if all have returned. Defines the answer: 2 if another has `condition`, or 1."""
        rest = split(self.function, point, 0)
        self.function.blocks[point] = instructions(
            *_is_set(f"{rest}.gone", _RETURNED),
            f"{rest}.choice = select i1 {condition}, i32 2, i32 1",
            f"{rest}.call = select i1 {rest}.gone, i32 0, i32 {rest}.choice",
            _maximum(f"{rest}.answer", WORK_GROUP, f"{rest}.call"),
            f"{rest}.empty = icmp eq i32 {rest}.answer, 0",
            f"br i1 {rest}.empty, label {rest}.end, label {rest}",
        )
        self.function.blocks[f"{rest}.end"] = instructions("ret void")
        return rest

    def _follow_branch(self, point: str) -> None:
        branch = self.function.blocks[point][0]
        rest = self._call_roll(point, own := branch.operands[0])
        self.function.blocks[rest] = instructions(
            f"{rest}.theirs = icmp eq i32 {rest}.answer, 2",
            f"{rest}.way = select i1 {rest}.gone, i1 {rest}.theirs, i1 {own}",
            "br i1 {}.way, label {}, label {}".format(rest, *branch.labels),
        )

    def _refuse_at(self, point: str) -> None:
        """A group algorithm needs a value from everyone."""
        (site,) = self.function.blocks[point][0].operands
        rest = self._call_roll(point, "true")
        present = split(self.function, rest, 0)
        self.function.blocks[rest] = instructions(
            f"br i1 {rest}.gone, label {rest}.missed, label {present}"
        )
        self.function.blocks[f"{rest}.missed"] = instructions(
            f"call void (...) @{markers.FAIL}(i64 {site})", "unreachable"
        )


def _leave_with_sub_group(function: Function) -> bool:
    votes = _gather_failures(function, SUB_GROUP, False, f"store i32 1, ptr {_FAILED}")
    for point in votes:
        rest = split(function, point, 0)
        function.blocks[point] = instructions(
            f"{rest}.own = load i32, ptr {_FAILED}",
            _maximum(f"{rest}.any", SUB_GROUP, f"{rest}.own"),
            f"{rest}.leave = icmp ne i32 {rest}.any, 0",
            f"br i1 {rest}.leave, label {rest}.left, label {rest}",
        )
        function.blocks[f"{rest}.left"] = instructions("unreachable")
    if votes:
        _declare(function, _FAILED)
    return bool(votes)


def _leave_with_work_group(function: Function, include_sub_groups: bool) -> bool:
    """A failure sets a word of local memory, which all read after the next barrier.

    The word holds the number of that reading. Else a work-item that is late for one reading could
    see the failure of a quicker one, which waits at the next barrier.
    """
    votes = _gather_failures(
        function,
        WORK_GROUP,
        include_sub_groups,
        f"{{0}}.round = load i32, ptr {_ROUND}",
        f"store i32 {{0}}.round, {_LOCAL} {_ALARM}",
    )
    for point in votes:
        head = function.blocks[point][0]
        has_barrier = meetings.is_barrier(head) and head.operands[0] == WORK_GROUP
        rest = split(function, point, int(has_barrier))
        function.blocks[point] = instructions(
            head.text if has_barrier else _BARRIER,
            f"{rest}.alarm = load i32, {_LOCAL} {_ALARM}",
            f"{rest}.round = load i32, ptr {_ROUND}",
            f"{rest}.next = add i32 {rest}.round, 2",  # Odd, and so never the word's first value.
            f"store i32 {rest}.next, ptr {_ROUND}",
            f"{rest}.leave = icmp eq i32 {rest}.alarm, {rest}.round",
            f"br i1 {rest}.leave, label {rest}.left, label {rest}",
        )
        function.blocks[f"{rest}.left"] = instructions("ret void")
    if votes:
        _declare(function, _ROUND, 1)
        function.blocks[function.entry][-1:-1] = instructions(
            Input("local", 4).read(_ALARM, _LOCAL), f"store i32 0, {_LOCAL} {_ALARM}", _BARRIER
        )
    return bool(votes)


def _gather_failures(
    function: Function, scope: str, include_sub_groups: bool, *signal: str
) -> list[str]:
    """Lead failures through `signal` to the next point. Returns the points that need a vote."""
    function.sort_blocks()
    meetings.isolate_collectives(function)
    found = Meetings(function, scope)
    ahead = found.place_points(found.lesser if include_sub_groups else ())
    failures: dict[tuple[str, str], list[str]] = {}
    for label, ways in found.onward.items():
        for tail in found.detours.intersection(function.blocks[label][-1].labels):
            if ways and ways[0] in ahead:
                failures.setdefault((ahead[ways[0]], tail), []).append(label)
    for (point, tail), sources in sorted(failures.items()):
        door = f"{point}.failing{scope}"
        lines = (line.format(door) for line in signal)
        function.blocks[door] = instructions(*lines, f"br label {point}")
        _reroute(function, _copy_tail(function, sources, tail), "unreachable", f"br label {door}")
    function.sort_blocks()
    return sorted({point for point, _ in failures})


def _copy_tail(function: Function, sources: Iterable[str], first: str) -> set[str]:
    """Give `sources` their own copy of everything from block `first` on."""
    tail = sorted(graph.reachable(function.successors(), [first]))
    suffix = (start := fresh_label(function)).replace("%", ".")
    values = (each.name for label in tail for each in function.blocks[label] if each.name)
    names = {name: name + suffix for name in (*tail, *values)} | {first: start}
    for label in tail:
        function.blocks[names[label]] = [
            Instruction(names.get(each.name, "") + each.replaced(names).text[len(each.name) :])
            for each in function.blocks[label]
        ]
    for label in sources:
        function.blocks[label][-1] = function.blocks[label][-1].replaced({first: start})
    return {names[label] for label in tail}


def _reroute(function: Function, labels: Iterable[str], ending: str, *lines: str) -> None:
    for label in labels:
        if (body := function.blocks.get(label)) and body[-1].op == ending:
            body[-1:] = instructions(*lines)


def _declare(function: Function, variable: str, value: int = 0) -> None:
    lines = f"{variable} = alloca i32", f"store i32 {value}, ptr {variable}"
    function.blocks[function.entry][:0] = instructions(*lines)


def _is_set(name: str, variable: str) -> tuple[str, str]:
    return f"{name}.word = load i32, ptr {variable}", f"{name} = icmp ne i32 {name}.word, 0"


def _maximum(name: str, scope: str, value: str) -> str:
    callee = mangle("GroupSMax", ["i32"] * 3)
    return f"{name} = call spir_func i32 @{callee}(i32 {scope}, i32 0, i32 {value})"
