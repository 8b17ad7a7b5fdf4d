"""Make Intel's CPU driver see where work-items that have parted come together again.

Its vectoriser gives up looking for that place if both ways there are several blocks long. A value
that is the same within each way is then taken to be the same for all, and every item gets the
first one's. A short cut from the start of each way, which no item ever takes, leads it there.
"""

import itertools

from numba_ext.forms import meetings
from numba_ext.spirv import graph
from numba_ext.spirv.mangling import mangle
from numba_ext.spirv.ssa import Function, instructions, phi

_END = "end"
# Zero in all our launches, which a compiler cannot know.
_OPAQUE_ZERO = f"call spir_func i64 @{mangle('BuiltInGlobalOffset', ['i32'])}(i32 0)"


def add_short_cuts(function: Function) -> None:
    if not _distant_joins(function):
        return
    meetings.isolate_collectives(function)
    groups = meetings.Meetings(function, meetings.WORK_GROUP)
    numbers = itertools.count(1)  # With one condition, the first short cut would rule out the rest.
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
    flow = {label: ways or [_END] for label, ways in function.successors().items()} | {_END: []}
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
        f"{cut}.zero = {_OPAQUE_ZERO}",
        f"{cut}.taken = icmp eq i64 {cut}.zero, {number}",
        f"br i1 {cut}.taken, label {join}, label {way}",
    )
    for position, each in enumerate(blocks[join]):
        if each.op == "phi":
            anything = "undef" if each.type.startswith("ptr") else "zeroinitializer"
            incoming = *zip(each.operands, each.labels, strict=True), (anything, cut)
            blocks[join][position] = phi(each.name, each.type, incoming)
