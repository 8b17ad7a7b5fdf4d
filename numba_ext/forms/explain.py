"""Which checks a launch keeps, and why."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from numba_ext.forms import intervals, markers, prover
from numba_ext.forms.intervals import Interval
from numba_ext.forms.markers import Input
from numba_ext.forms.program import Program
from numba_ext.forms.sites import Location
from numba_ext.spirv import graph
from numba_ext.spirv.ssa import Function, Instruction


class Check(NamedTuple):
    """A test that runs in the kernel, because the launch's sizes and scalars do not settle it."""

    location: Location
    expression: str
    reason: str

    def __str__(self) -> str:
        place = f"{self.location.function}, line {self.location.line}"
        return f"{place}: {self.expression}: {self.reason}"


def remaining_checks(program: Program, values: Mapping[Input, int]) -> list[Check]:
    function, solution = program.function(), program.prover.solve(values)
    definitions = function.definitions()
    checks: dict[int, str] = {}
    for goal in program.prover.goals:
        subject, fact = goal.claim
        if goal.holds(solution):
            continue
        if fact == prover.IN_BOUNDS:
            index, _, site = definitions[subject].operands
            bounds = [solution[term] or (0, 0) for term in goal.terms]
            checks[int(site)] = _index_reason(_comes_from_data(index, definitions), *bounds)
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


def _comes_from_data(value: str, definitions: Mapping[str, Instruction]) -> bool:
    operands = {
        name: [operand for operand in each.operands if operand in definitions]
        for name, each in definitions.items()
    }
    sources = graph.reachable(operands, operands.keys() & {value})
    return any(
        definitions[name].op == "load" or "Atomic" in definitions[name].detail for name in sources
    )


def _failures_after(function: Function, label: str) -> Iterator[int]:
    failing = prover.doomed_blocks(function).intersection(function.blocks[label][-1].labels)
    for block in graph.reachable(function.successors(), failing):
        for each in function.blocks[block]:
            if each.detail == markers.FAIL:
                yield int(each.operands[0])
