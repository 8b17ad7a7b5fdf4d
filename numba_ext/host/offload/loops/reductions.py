"""Recognise the variables and arrays that a `prange` loop reduces into."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from numba_ext.host.offload.loops import extremes
from numba_ext.host.offload.loops.dataflow import READS, Dataflow, is_among, is_same
from numba_ext.target.namesakes import namesake
from numba_ext.target.routine import Step


class Combiner(NamedTuple):
    """How partial results are put together: arrays of them by `ufunc`, and two by `function`.

    Without an identity, each work-item starts from the variable's own value.
    """

    ufunc: np.ufunc
    function: Callable[[Any, Any], Any]
    identity: int | None = None


_SUM, _PRODUCT = Combiner(np.add, operator.add, 0), Combiner(np.multiply, operator.mul, 1)
_COMBINERS: dict[Any, Combiner] = {
    **dict.fromkeys((operator.add, operator.iadd, operator.sub, operator.isub, np.add), _SUM),
    **dict.fromkeys((operator.mul, operator.imul, operator.truediv, operator.itruediv), _PRODUCT),
    **dict.fromkeys((operator.and_, operator.iand), Combiner(np.bitwise_and, operator.and_)),
    **dict.fromkeys((operator.or_, operator.ior), Combiner(np.bitwise_or, operator.or_)),
    **dict.fromkeys((operator.xor, operator.ixor), Combiner(np.bitwise_xor, operator.xor, 0)),
    min: Combiner(np.minimum, min),
    max: Combiner(np.maximum, max),
    **{each: Combiner(each, each) for each in (np.minimum, np.maximum, np.fmin, np.fmax)},
    **{each: Combiner(each, each) for each in (np.logical_and, np.logical_or)},
}
_ONLY_ON_THE_LEFT = (operator.sub, operator.isub, operator.truediv, operator.itruediv)


def _combiner(flow: Dataflow, step: Step, taken: Any) -> Combiner | None:
    """Of a call that takes the running result. `taken` is that result's source."""
    callee = namesake(flow.callee(step))
    places = [n for n, each in enumerate(step.args) if is_same(flow.source(each), taken)]
    if len(places) != 1 or len(step.args) < 2 or step.keywords or step.star:
        return None
    if places != [0] and is_among(callee, _ONLY_ON_THE_LEFT):
        return None
    return next((each for function, each in _COMBINERS.items() if function is callee), None)


def _chain(flow: Dataflow, step: Step, taken: Any) -> tuple[set[Combiner | None], Any, Step]:
    """Follow `total + x - y`: gives its combiners, its last step, and the one that takes that."""
    found: set[Combiner | None] = set()
    while step.callee and not is_among(flow.callee(step), [operator.setitem]):
        found.add(combiner := _combiner(flow, step, taken))
        users = flow.consumers(step.target or "")
        if not combiner or len(users) != 1:
            return {None}, taken, step
        step, taken = users[0], step
    return found or {None}, taken, step


def of_variable(flow: Dataflow, name: str) -> Combiner | None:
    """If each read of the variable only leads to its next value, by one kind of operation."""
    writes = [each for step in flow.assignments(name) for each in flow.choices(step)]
    found: set[Combiner | None] = set()
    sources: list[Any] = [name]  # What it may be assigned from.
    guarded: list[Step] = []
    for step in flow.consumers(name):
        if extreme := extremes.guarded_writes(flow, step, name, writes):
            found.add(_COMBINERS[extreme[0]])
            guarded += extreme[1]
        elif step.callee or step.target != name:  # Else it is the `else s` of `s + x if c else s`.
            combiners, last, end = _chain(flow, step, name)
            found |= combiners if end.target == name else {None}
            sources.append(last)
    assigned = (flow.source(each.args[0]) for each in writes if not is_among(each, guarded))
    is_all = all(any(is_same(source, each) for each in sources) for source in assigned)
    return found.pop() if is_all and len(found) == 1 else None


def of_elements(flow: Dataflow, name: str) -> tuple[Combiner, list[Step]] | None:
    """The same for the elements of an array, as in `a[k] += x`. Also gives the reads."""
    users = [step for step in flow.consumers(name) if not flow.is_description(step)]
    reads = [step for step in users if is_among(flow.callee(step), READS)]
    found: set[Combiner | None] = set()
    accounted = list(map(id, reads))
    for read in reads:
        if len(takers := flow.consumers(read.target or "")) != 1:
            return None
        combiners, last, end = _chain(flow, takers[0], read)
        is_own = end.callee and end.text == read.text and flow.source(end.args[2]) is last
        found |= combiners if is_own else {None}
        accounted.append(id(end))
    if len(found) != 1 or sorted(accounted) != sorted(map(id, users)) or flow.assignments(name):
        return None
    return (combiner, reads) if (combiner := found.pop()) else None
