"""The loops of a function, and how their integer variables change with each iteration."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import I64
from numba_ext.ir.values import Block, Instruction, Value


class LoopVariable(NamedTuple):
    """An I64 phi of a loop's header: the value it starts with, and those it comes back with."""

    phi: Instruction
    start: Value
    updates: tuple[Value, ...]

    @property
    def step(self) -> Value | None:
        """What every iteration adds, if this is an induction variable."""
        adds = (Op.ADD, Intrinsic.ADVANCE)
        if not all(update.op in adds and update.operands[0] is self.phi for update in self.updates):
            return None
        step, *others = {update.operands[1] for update in self.updates}
        return None if others else step


class Counter(NamedTuple):
    """A variable that goes up by one while it is below `stop`, and so cannot wrap."""

    variable: LoopVariable
    stop: Value


@dataclass(frozen=True, eq=False)
class Loop:
    header: Block
    blocks: set[Block]  # The header too.

    @cached_property
    def variables(self) -> list[LoopVariable]:
        found = []
        for phi in self.header.phis:
            starts = [value for value, block in phi.incoming if block not in self.blocks]
            updates = tuple(value for value, block in phi.incoming if block in self.blocks)
            if phi.type is I64 and len(starts) == 1:
                found.append(LoopVariable(phi, starts[0], updates))
        return found

    @cached_property
    def counter(self) -> Counter | None:
        test = self.header.condition
        if not test or test.attribute is not Predicate.SLT:
            return None
        if self.header.successors[1] in self.blocks:
            return None
        for variable in self.variables:
            if variable.phi is test.operands[0] and variable.step and variable.step.integer == 1:
                return Counter(variable, test.operands[1])
        return None

    @property
    def trip_count(self) -> int | None:
        """The most iterations that it can make, if its counter runs between constants."""
        if not self.counter:
            return None
        start, stop = self.counter.variable.start.integer, self.counter.stop.integer
        return None if start is None or stop is None else max(stop - start, 0)


class Count(NamedTuple):
    """A loop that goes on while `phi` is on one side of `stop`."""

    phi: Instruction
    start: Value
    step: Value
    stop: Value


def count_of(loop: Loop) -> Count | None:
    test = loop.header.condition
    if test and test.op is Op.ICMP:
        for variable in loop.variables:
            if variable.phi is test.operands[0] and variable.step:
                return Count(variable.phi, variable.start, variable.step, test.operands[1])
    return None


def find_loops(function: Function) -> list[Loop]:
    """An inner loop comes before the one around it."""
    return [Loop(header, blocks) for header, blocks in function.loops().items()]


def most_executions(function: Function, unknown_trips: float) -> dict[Instruction, float]:
    """How often one work-item can run each instruction."""
    found = dict.fromkeys(function, 1.0)
    for loop in find_loops(function):
        trips = unknown_trips if loop.trip_count is None else loop.trip_count + 1
        for inst in (inst for block in loop.blocks for inst in block):
            found[inst] *= trips
    return found


def loops_by_depth(function: Function) -> list[list[Block]]:
    """The headers of the outermost loops, those of the loops directly inside them, and so on."""
    loops = function.loops()
    depths = dict.fromkeys(loops, 0)
    for body in loops.values():
        for header in filter(depths.__contains__, body):
            depths[header] += 1
    levels = range(1, max(depths.values(), default=0) + 1)
    return [[header for header in loops if depths[header] == level] for level in levels]
