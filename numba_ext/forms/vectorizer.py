"""Steer the vectoriser of Intel's CPU driver around its faults. OpenCL C meets them too."""

import itertools

from numba_ext.forms import meetings
from numba_ext.spirv import graph
from numba_ext.spirv.mangling import mangle
from numba_ext.spirv.ssa import Function, instructions, phi

_END = "end"


def hide_swaps(function: Function) -> None:
    """It recurses without end where a loop's variable takes the old value of another."""
    for body in function.blocks.values():
        phis = {each.name for each in body if each.op == "phi"}
        for position, each in enumerate(body[: len(phis)]):
            values = each.operands.copy()
            for n, source in enumerate(each.labels):
                if values[n] != each.name and values[n] in phis:
                    name, kind = f"{each.name}.old{n}", each.type
                    function.blocks[source][-1:-1] = instructions(
                        *_never(f"{name}.not", 1),
                        f"{name} = select i1 {name}.not, {kind} {each.name}, {kind} {values[n]}",
                    )
                    values[n] = name
                    body[position] = phi(each.name, kind, zip(values, each.labels, strict=True))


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
    offset = f"call spir_func i64 @{mangle('BuiltInGlobalOffset', ['i32'])}(i32 0)"
    return f"{name}.offset = {offset}", f"{name} = icmp eq i64 {name}.offset, {number}"
