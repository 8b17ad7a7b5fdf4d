"""Set a goal for each check of a function, and find those that a launch meets."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from numba_ext.analysis import initialization, interpreter
from numba_ext.analysis.bounds import enumeration, gathers, intervals
from numba_ext.analysis.bounds.equations import Solution, Solver
from numba_ext.analysis.bounds.intervals import Interval
from numba_ext.analysis.bounds.overflow import IndexArithmetic
from numba_ext.analysis.bounds.ranges import Ranges
from numba_ext.analysis.failures import failing_blocks, failing_successor
from numba_ext.ir.assumptions import Fact, Property
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input
from numba_ext.ir.intrinsics import DIVISIONS, INDICES, Intrinsic
from numba_ext.ir.ops import Op, Operation
from numba_ext.ir.values import Block, Instruction, Value

_WORTH_ENUMERATING = (Property.IN_BOUNDS, Property.NOT_NEGATIVE)


class Goal(NamedTuple):
    """A property that holds if `test` passes on the intervals of `values`, or is never reached."""

    subject: Instruction | Block
    property: Property
    test: Callable[..., bool]
    values: tuple[Value, ...]
    terms: tuple[int, ...]  # Those of `values`, at the subject.
    reached: int  # A term that is None if no work-item gets there.


# The goals that cannot be proven, each with the intervals that fail its test.
Doubts = list[tuple[Goal, list[Interval]]]
Spans = Mapping[Input, Interval]
_Test = tuple[Property, Callable[..., bool], *tuple[Value, ...]]


class Prover:
    def __init__(self, function: Function) -> None:
        ranges = Ranges(function)
        self._goals = list(_goals(function, ranges))
        wanted = {term for goal in self._goals for term in (*goal.terms, goal.reached)}
        self._solver = Solver(ranges.system, wanted)
        self._facts = frozenset(map(_fact, self._goals))
        self._enumerable = interpreter.enumerable(function)
        self._sizes = interpreter.sizes(function)
        self._enumerate = lru_cache(maxsize=8)(partial(enumeration.spans, function))
        self._written_first = lru_cache(maxsize=8)(partial(initialization.written_first, function))
        self.inputs = frozenset((*self._solver.inputs.values(), *self._sizes))

    def prove(self, values: Mapping[Input, int], spans: Spans | None = None) -> frozenset[Fact]:
        """What holds for every work-item of a launch that has these values for `inputs`.

        With `spans`, it holds wherever some scalars lie within those.
        """
        arrays = self._written_first(tuple(values[source] for source in self._sizes))
        proven = self._facts.difference(_fact(goal) for goal, _ in self.doubts(values, spans))
        return proven | {Fact(array.name, Property.WRITTEN_FIRST) for array in arrays}

    def doubts(self, values: Mapping[Input, int], spans: Spans | None = None) -> Doubts:
        doubts = list(self._doubts_by_intervals(self._solver.solve(values, spans or {})))
        indices = (goal.values[0] for goal, _ in doubts if goal.property in _WORTH_ENUMERATING)
        if not (wanted := frozenset(self._enumerable.intersection(indices))):
            return doubts
        seen = self._enumerate(wanted, tuple(values[source] for source in self._sizes))
        for goal, bounds in doubts:
            for position, value in enumerate(goal.values):
                bounds[position] = seen.get((goal.subject, value), bounds[position])
        return [(goal, bounds) for goal, bounds in doubts if not goal.test(*bounds)]

    def _doubts_by_intervals(self, solution: Solution) -> Iterator[tuple[Goal, list[Interval]]]:
        for goal in self._goals:
            bounds = [interval for term in goal.terms if (interval := solution[term])]
            if solution[goal.reached] and len(bounds) == len(goal.terms) and not goal.test(*bounds):
                yield goal, bounds


def _fact(goal: Goal) -> Fact:
    return Fact(goal.subject.name, goal.property)


def _goals(function: Function, ranges: Ranges) -> Iterator[Goal]:
    failing, can_overflow = failing_blocks(function), IndexArithmetic(function).can_overflow
    narrow = gathers.gathering(function)
    for block, inst in ranges.walk():
        tests = _tests(inst, ranges, inst in can_overflow)
        for property, test, *values in (*tests, _width_test(inst)) if inst in narrow else tests:
            terms = tuple(map(ranges.term, values))
            yield Goal(inst, property, test, tuple(values), terms, ranges.reached)
        if inst.op is Op.BRANCH and (failure := failing_successor(block, failing)):
            with ranges.along(block, failure):
                yield Goal(block, Property.NEVER_FAILS, lambda: False, (), (), ranges.reached)


def _tests(inst: Instruction, ranges: Ranges, feeds_index: bool) -> Iterator[_Test]:
    if not (feeds_index or inst.op in (*INDICES, *DIVISIONS, Intrinsic.ADVANCE)):
        return
    x, y = inst.operands[:2]
    if inst.op in INDICES:
        yield Property.IN_BOUNDS, partial(_in_bounds, inst.op, ranges.is_less(x, y)), x, y
        yield Property.NOT_NEGATIVE, _not_negative, x
    elif inst.op in DIVISIONS:
        yield Property.NOT_NEGATIVE, _not_negative, x
        yield Property.POSITIVE_DIVISOR, _not_negative, y
        yield Property.FITS_32_BITS, lambda x, y: max(-x[0], x[1], y[1]) < 2**31, x, y
        if inst.op is Intrinsic.MODULO:
            yield Property.WITHIN_A_PERIOD, lambda x, y: -y[0] <= x[0] <= x[1] < 2 * y[0], x, y
            yield Property.IN_NEXT_PERIOD, lambda x, y: 0 <= x[0] <= x[1] < 3 * y[0], x, y
    else:
        op = Op.ADD if inst.op is Intrinsic.ADVANCE else inst.op
        yield Property.NO_OVERFLOW, partial(_fits, op), x, y


def _width_test(inst: Instruction) -> _Test:
    if inst.op is Op.GEP:
        return Property.FITS_32_BITS, _sum_fits_32_bits, *gathers.summands(inst.operands[1])
    return Property.FITS_32_BITS, _check_fits_32_bits, *inst.operands


def _sum_fits_32_bits(*summands: Interval) -> bool:
    """It still does if some of them are zero instead."""
    return sum(max(-low, high) for low, high in summands) < 2**31


def _check_fits_32_bits(index: Interval, extent: Interval) -> bool:
    """Whether no index that is out of bounds has the low bits of one that is in bounds."""
    return extent[1] - 2**32 <= index[0] and index[1] < 2**32 and extent[1] < 2**31


def _not_negative(x: Interval) -> bool:
    return x[0] >= 0


def _in_bounds(op: Operation, is_guarded: bool, index: Interval, extent: Interval) -> bool:
    lowest = -extent[0] if op is Intrinsic.INDEX else 0
    return index[0] >= lowest and (is_guarded or index[1] < extent[0])


def _fits(op: Operation, x: Interval, y: Interval) -> bool:
    return intervals.BINARY[op](64, x, y) is not intervals.WRAPPED
