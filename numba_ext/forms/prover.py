"""Prove, from the sizes and scalars of one launch, which of a kernel's precautions are needless."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from numba_ext.forms import intervals, markers
from numba_ext.forms.equations import Solution, Solver
from numba_ext.forms.intervals import Interval
from numba_ext.forms.markers import Input
from numba_ext.forms.overflow import IndexArithmetic
from numba_ext.forms.ranges import Ranges
from numba_ext.spirv import graph
from numba_ext.spirv.ssa import Function, Instruction

# What can be claimed of an instruction.
IN_BOUNDS = "in bounds"
NOT_NEGATIVE = "not negative"
NO_OVERFLOW = "no overflow"
FITS_32_BITS = "fits 32 bits"
# What can be claimed of a block that ends in a branch: it does not take the way to a failure.
NEVER_FAILS = "never fails"

Claim = tuple[str, str]
Claims = frozenset[Claim]


class Goal(NamedTuple):
    """A claim that holds if `test` passes on the intervals of `terms`, or is never reached."""

    claim: Claim
    test: Callable[..., bool]
    terms: tuple[int, ...]
    reached: int

    def holds(self, solution: Solution) -> bool:
        values = [solution[term] for term in self.terms]
        return solution[self.reached] is None or None in values or self.test(*values)


class Prover:
    def __init__(self, function: Function) -> None:
        self.goals: list[Goal] = []
        self._ranges = ranges = Ranges(function)
        doomed, growing = doomed_blocks(function), IndexArithmetic(function).growing()
        for label, each in ranges.walk():
            self._set_goals(each, each.name in growing)
            if failing := failing_edge(each, doomed):
                with ranges.along(label, failing):
                    self._goal(label, NEVER_FAILS, lambda: False)
        wanted = {term for goal in self.goals for term in (*goal.terms, goal.reached)}
        self._solver = Solver(ranges.system, wanted)
        self.inputs = frozenset(self._solver.inputs.values())
        del self._ranges

    def solve(self, values: Mapping[Input, int]) -> Solution:
        return self._solver.solve(values)

    def prove(self, values: Mapping[Input, int]) -> Claims:
        """The claims that hold for every work-item of a launch with these `inputs`."""
        solution = self.solve(values)
        return frozenset(goal.claim for goal in self.goals if goal.holds(solution))

    def _goal(self, subject: str, fact: str, test: Callable[..., bool], *values: str) -> None:
        terms = tuple(map(self._ranges.term, values))
        self.goals.append(Goal((subject, fact), test, terms, self._ranges.reached))

    def _set_goals(self, each: Instruction, feeds_index: bool) -> None:
        goal = partial(self._goal, each.name)
        if each.detail in markers.INDICES:
            index, extent, _ = each.operands
            guarded = self._ranges.is_less(index, extent)
            goal(IN_BOUNDS, partial(_in_bounds, each.detail, guarded), index, extent)
            goal(NOT_NEGATIVE, lambda x: x[0] >= 0, index)
        elif each.detail in (markers.FLOOR_DIVIDE, markers.MODULO):
            goal(NOT_NEGATIVE, lambda x, y: min(x[0], y[0]) >= 0, *each.operands)
            goal(FITS_32_BITS, lambda x, y: max(x[1], y[1]) < 2**31, *each.operands)
        elif each.detail == markers.ADVANCE:
            goal(NO_OVERFLOW, partial(_fits, "add"), *each.operands[:2])
        elif feeds_index:
            goal(NO_OVERFLOW, partial(_fits, each.op), *each.operands)


def _in_bounds(marker: str, guarded: bool, index: Interval, extent: Interval) -> bool:
    lowest = -extent[0] if marker == markers.INDEX else 0
    return index[0] >= lowest and (guarded or index[1] < extent[0])


def _fits(op: str, x: Interval, y: Interval) -> bool:
    return intervals.BINARY[op](64, x, y) is not intervals.WRAPPED


def doomed_blocks(function: Function) -> set[str]:
    """The blocks from which every path ends in a failure."""
    sources = graph.reverse(function.successors())

    def leading_to(op: str) -> set[str]:
        ends = (label for label, body in function.blocks.items() if body[-1].op == op)
        return graph.reachable(sources, ends)

    return leading_to("unreachable") - leading_to("ret")


def failing_edge(branch: Instruction, doomed: set[str]) -> str | None:
    """The target of a branch that has one way to a failure and one way on."""
    if branch.op != "br" or len(branch.labels) != 2:
        return None
    failing = [label for label in branch.labels if label in doomed]
    return failing[0] if len(failing) == 1 else None
