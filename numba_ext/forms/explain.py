"""Which checks a launch keeps, and why."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from numba_ext.forms import intervals, markers, prover
from numba_ext.forms.intervals import Interval
from numba_ext.forms.markers import Input
from numba_ext.forms.program import Program
from numba_ext.forms.sites import Location
from numba_ext.spirv import graph
from numba_ext.spirv.ssa import Function


class Check(NamedTuple):
    """A test that runs in the kernel, because the launch's sizes and scalars do not settle it."""

    location: Location
    expression: str
    reason: str

    def __str__(self) -> str:
        place = f"{self.location.function}, line {self.location.line}"
        return f"{place}: {self.expression}: {self.reason}"


def remaining_checks(program: Program, values: Mapping[Input, int]) -> list[Check]:
    function = program.function()
    definitions, from_data = function.definitions(), _computed_from_data(function)
    checks: dict[int, str] = {}
    for goal, bounds in program.prover.doubts(values):
        subject, fact = goal.claim
        if fact == prover.IN_BOUNDS:
            index, _, site = definitions[subject].operands
            checks[int(site)] = _index_reason(index in from_data, *bounds)
        elif fact == prover.NEVER_FAILS:
            for number in _failures_after(function, subject):
                exception = program.sites[number].exception
                checks[number] = f"it may raise {exception and exception.__name__}"
    checks.pop(markers.UNCHECKED, None)
    found = [Check(program.sites[n].location, program.sites[n].subject, checks[n]) for n in checks]
    return sorted(set(found))


def _index_reason(from_data: bool, index: Interval, extent: Interval) -> str:
    if from_data:
        return "the index comes from data"
    if index is intervals.WRAPPED:
        return "the arithmetic of the index may overflow"
    return f"the index may be {_span(index)}, and the extent {_span(extent)}"


def _span(interval: Interval) -> str:
    return str(interval[0]) if interval[0] == interval[1] else "{} to {}".format(*interval)


def _computed_from_data(function: Function) -> set[str]:
    loads = (each for each in function if each.op == "load" or "Atomic" in each.detail)
    return graph.reachable(function.users(), (each.name for each in loads if each.name))


def _failures_after(function: Function, label: str) -> Iterator[int]:
    failing = prover.doomed_blocks(function).intersection(function.blocks[label][-1].labels)
    for block in graph.reachable(function.successors(), failing):
        for each in function.blocks[block]:
            if each.detail == markers.FAIL:
                yield int(each.operands[0])
