"""Prove, from the sizes and scalars of one launch, which of a kernel's precautions are needless."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from numba_ext.forms import intervals, markers, rehearsal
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
POSITIVE_DIVISOR = "positive divisor"
WITHIN_A_PERIOD = "within a period"  # Of `x % y`: adding or subtracting `y` once is enough.
# What can be claimed of a block that ends in a branch: it does not take the way to a failure.
NEVER_FAILS = "never fails"

_WORTH_REHEARSING = (IN_BOUNDS, NOT_NEGATIVE)

Claim = tuple[str, str]
Claims = frozenset[Claim]


class Goal(NamedTuple):
    """A claim that holds if `test` passes on the intervals of `values`, or is never reached."""

    claim: Claim
    test: Callable[..., bool]
    values: tuple[str, ...]
    terms: tuple[int, ...]
    reached: int


Doubts = list[tuple[Goal, list[Interval]]]


class Prover:
    def __init__(self, llvm_ir: str) -> None:
        function = Function.parse(llvm_ir)
        self._goals: list[Goal] = []
        self._ranges = ranges = Ranges(function)
        doomed, growing = doomed_blocks(function), IndexArithmetic(function).growing()
        for label, each in ranges.walk():
            self._set_goals(each, each.name in growing)
            if failing := failing_edge(each, doomed):
                with ranges.along(label, failing):
                    self._goal(label, NEVER_FAILS, lambda: False)
        del self._ranges
        wanted = {term for goal in self._goals for term in (*goal.terms, goal.reached)}
        self._solver = Solver(ranges.system, wanted)
        self._claims = frozenset(goal.claim for goal in self._goals)
        self._knowable = rehearsal.knowable(function)
        self._sizes = rehearsal.sizes(function)
        self._rehearse = lru_cache(maxsize=8)(partial(rehearsal.spans, llvm_ir))
        self.inputs = frozenset((*self._solver.inputs.values(), *self._sizes))

    def prove(self, values: Mapping[Input, int]) -> Claims:
        """The claims that hold for every work-item of a launch with these `inputs`."""
        return self._claims.difference(goal.claim for goal, _ in self.doubts(values))

    def doubts(self, values: Mapping[Input, int]) -> Doubts:
        """The goals that cannot be proven, each with the intervals that fail its test."""
        doubts = list(self._doubts_by_intervals(self._solver.solve(values)))
        indices = (goal.values[0] for goal, _ in doubts if goal.claim[1] in _WORTH_REHEARSING)
        if not (wanted := frozenset(self._knowable.intersection(indices))):
            return doubts
        seen = self._rehearse(wanted, tuple(values[source] for source in self._sizes))
        for goal, bounds in doubts:
            for position, value in enumerate(goal.values):
                bounds[position] = seen.get((goal.claim[0], value), bounds[position])
        return [(goal, bounds) for goal, bounds in doubts if not goal.test(*bounds)]

    def _doubts_by_intervals(self, solution: Solution) -> Iterator[tuple[Goal, list[Interval]]]:
        for goal in self._goals:
            bounds = [interval for term in goal.terms if (interval := solution[term])]
            if solution[goal.reached] and len(bounds) == len(goal.terms) and not goal.test(*bounds):
                yield goal, bounds

    def _goal(self, subject: str, fact: str, test: Callable[..., bool], *values: str) -> None:
        terms = tuple(map(self._ranges.term, values))
        self._goals.append(Goal((subject, fact), test, values, terms, self._ranges.reached))

    def _set_goals(self, each: Instruction, feeds_index: bool) -> None:
        goal = partial(self._goal, each.name)
        if each.detail in markers.INDICES:
            index, extent, _ = each.operands
            guarded = self._ranges.is_less(index, extent)
            goal(IN_BOUNDS, partial(_in_bounds, each.detail, guarded), index, extent)
            goal(NOT_NEGATIVE, lambda x: x[0] >= 0, index)
        elif each.detail in markers.DIVISIONS:
            goal(NOT_NEGATIVE, lambda x: x[0] >= 0, each.operands[0])
            goal(POSITIVE_DIVISOR, lambda y: y[0] >= 0, each.operands[1])
            goal(FITS_32_BITS, lambda x, y: max(-x[0], x[1], y[1]) < 2**31, *each.operands)
            if each.detail == markers.MODULO:
                goal(WITHIN_A_PERIOD, lambda x, y: -y[0] <= x[0] <= x[1] < 2 * y[0], *each.operands)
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
