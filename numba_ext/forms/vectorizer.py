"""Steer the vectoriser of Intel's CPU driver around its faults. OpenCL C meets them too."""

import itertools

from numba_ext.forms import markers, meetings
from numba_ext.spirv import graph
from numba_ext.spirv.mangling import mangle
from numba_ext.spirv.ssa import Function, instructions, phi

_END = "end"
_OPAQUE_ZERO = f"call spir_func i64 @{mangle('BuiltInGlobalOffset', ['i32'])}(i32 0)"


def avoid_faults(function: Function, ndim: int) -> None:
    hide_swaps(function)
    mark_uneven_counters(function, ndim)
    add_short_cuts(function)


def hide_swaps(function: Function) -> None:
    """It recurses without end where a loop's variable takes the old value of another."""
    for label, body in function.blocks.items():
        phis = _phis(function, label)
        for position, name in enumerate(phis):
            for n, value in enumerate(body[position].operands):
                if value != name and value in phis:
                    old, kind = f"{name}.old{n}", body[position].type
                    choice = f"{old} = select i1 {old}.not, {kind} {name}, {kind} {value}"
                    _feed(function, label, position, n, *_never(f"{old}.not", 1), choice)


def mark_uneven_counters(function: Function, ndim: int) -> None:
    """It may miss that a counter differs between items, if only an inner loop's length does that.

    So we add to its start a zero that is made of the item's id.
    """
    loops, users = function.loops(), function.users()
    own = graph.reachable(users, (each.name for each in function if each.detail in markers.IDS))
    uneven: set[tuple[str, str]] = set()
    for head, inner in loops.items():
        branches = (function.blocks[label][-1] for label in inner)
        exits = {way for b in branches if own & {*b.operands} for way in b.labels} - inner
        if around := [other for other in loops if inner < loops[other] and exits & loops[other]]:
            counted = graph.reachable(users, _phis(function, head)) - own
            uneven |= {
                (other, name)
                for other in around
                for name in _phis(function, other)
                if name in counted
            }
    for head, name in sorted(uneven):
        _start_unevenly(function, head, loops[head], name, ndim - 1)


def _phis(function: Function, label: str) -> list[str]:
    return [each.name for each in function.blocks[label] if each.op == "phi"]


def _start_unevenly(function: Function, head: str, loop: set[str], name: str, axis: int) -> None:
    position = _phis(function, head).index(name)
    counter = function.blocks[head][position]
    for n, source in enumerate(counter.labels):
        if source not in loop and counter.type == "i64":
            start = f"{name}.start{n}"
            lines = (
                f"{start}.id = call i64 @{markers.GLOBAL_ID}(i64 {axis})",
                f"{start}.offset = {_OPAQUE_ZERO}",
                f"{start}.zero = and i64 {start}.id, {start}.offset",
                f"{start} = add i64 {counter.operands[n]}, {start}.zero",
            )
            _feed(function, head, position, n, *lines)


def _feed(function: Function, label: str, position: int, n: int, *lines: str) -> None:
    """Run `lines` on the nth way into a phi, which then takes the last one's result."""
    old, added = function.blocks[label][position], instructions(*lines)
    function.blocks[old.labels[n]][-1:-1] = added
    values = *old.operands[:n], added[-1].name, *old.operands[n + 1 :]
    function.blocks[label][position] = phi(old.name, old.type, zip(values, old.labels, strict=True))


def add_short_cuts(function: Function) -> None:
    """It gives up looking for the place where two ways meet if both are several blocks long.

    A value that is the same within each way is then taken to be the same for all, and every item
    gets the first one's. A short cut that no item takes, from the start of each way, leads it
    there.
    """
    if not _distant_joins(function):
        return
    meetings.isolate_collectives(function)
    groups = meetings.Meetings(function, meetings.WORK_GROUP)
    numbers = itertools.count(2)
    loops = function.loops().values()
    for label, join in _distant_joins(function).items():
        if label in groups.forks:
            ways = function.blocks[label][-1].labels
            loop = next((body for body in loops if label in body), ())
            # The driver sends an exit straight to the end of the round, which is short cut enough.
            for way in [way for way in ways if way not in loop] or ways:
                _add_short_cut(function, label, way, join, next(numbers))


def _distant_joins(function: Function) -> dict[str, str]:
    """Where the two ways of each branch meet, unless one gets there at once."""
    flow = {label: ways or [_END] for label, ways in function.successors().items()}
    flow[_END] = []
    after = graph.immediate_dominators(graph.reverse(flow), _END)
    return {
        label: join
        for label, ways in flow.items()
        if len(ways) == 2 and (join := after.get(label, _END)) != _END
        if not any(join == way or flow[way] == [join] for way in ways)
    }


def _add_short_cut(function: Function, label: str, way: str, join: str, number: int) -> None:
    cut, blocks = f"%cut{number}", function.blocks
    blocks[label][-1] = blocks[label][-1].replaced({way: cut})
    function.redirect_phis(way, label, cut)
    blocks[cut] = instructions(
        *_never(f"{cut}.taken", number),
        f"br i1 {cut}.taken, label {join}, label {way}",
    )
    for position, each in enumerate(blocks[join]):
        if each.op == "phi":
            anything = "undef" if each.type.startswith("ptr") else "zeroinitializer"
            incoming = *zip(each.operands, each.labels, strict=True), (anything, cut)
            blocks[join][position] = phi(each.name, each.type, incoming)


def _never(name: str, number: int) -> tuple[str, str]:
    """A condition that is false, as a compiler cannot know, nor learn from another number's."""
    return f"{name}.offset = {_OPAQUE_ZERO}", f"{name} = icmp eq i64 {name}.offset, {number}"
