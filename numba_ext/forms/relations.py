"""Relations between a function's integers that intervals alone would lose."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from numba_ext.forms import intervals, markers
from numba_ext.forms.equations import System
from numba_ext.spirv.ssa import Function, Instruction

Definitions = Mapping[str, Instruction]

_SUM_DEPTH = 4
_MAX_STEPS = 64
_ADD, _SUB = partial(intervals.add, 64), partial(intervals.sub, 64)


def cancelled_sum(each: Instruction, definitions: Definitions) -> dict[str, int] | None:
    """A sum as values and their factors, if something cancels in it, as in `(i + 3) - i`."""
    parts: list[tuple[str, int]] = []

    def collect(value: str, sign: int, depth: int) -> None:
        inner = definitions.get(value)
        if depth and inner and inner.op in ("add", "sub"):
            collect(inner.operands[0], sign, depth - 1)
            collect(inner.operands[1], sign if inner.op == "add" else -sign, depth - 1)
        else:
            parts.append((value, sign))

    collect(each.name, 1, _SUM_DEPTH)
    if not any(value in definitions and (value, -sign) in parts for value, sign in parts):
        return None
    factors: Counter[str] = Counter()
    for value, sign in parts:
        factors[value] += sign
    return {value: factor for value, factor in factors.items() if factor}


def as_remainder(each: Instruction, definitions: Definitions) -> list[str] | None:
    """`[x, n]` if the instruction is `x - x // n * n`."""
    product = definitions.get(each.operands[1]) if each.op == "sub" else None
    if product and product.op == "mul":
        for quotient, factor in (product.operands, product.operands[::-1]):
            division = definitions.get(quotient)
            operands = [each.operands[0], factor]
            if division and (division.detail, division.operands) == (
                markers.FLOOR_DIVIDE,
                operands,
            ):
                return operands
    return None


class Variable(NamedTuple):
    """A loop's phi: the value that it starts with, and those that it comes back with."""

    name: str
    start: str
    returns: list[str]


class Followers:
    """The variables that a counted loop only adds to, and that its rounds therefore bound."""

    def __init__(self, function: Function, definitions: Definitions) -> None:
        self._definitions = definitions
        # For each such variable, itself and its loop's counter.
        self.found: dict[str, tuple[Variable, Variable]] = {}
        self._heads: set[str] = set()
        for head, body in function.loops().items():
            phis = [each for each in function.blocks[head] if each.op == "phi"]
            self._heads.update(each.name for each in phis)
            variables = [found for each in phis if (found := _variable(each, body))]
            branch = function.blocks[head][-1]
            if counter := next((v for v in variables if self._counts(v, branch, body)), None):
                for each in variables:
                    if each != counter and self.step(each, System(), lambda _: 0) is not None:
                        self.found[each.name] = each, counter

    def _counts(self, variable: Variable, branch: Instruction, body: set[str]) -> bool:
        """Whether it goes up by one in each round, under a test that keeps it from wrapping."""
        test = self._definitions.get(next(iter(branch.operands), ""))
        if not test or test.detail != "slt" or branch.labels[1] in body:
            return False
        moves = map(self._definitions.get, variable.returns)
        return test.operands[0] == variable.name and all(
            move and (move.op, move.operands) == ("add", [variable.name, "1"]) for move in moves
        )

    def step(self, variable: Variable, system: System, ever: Callable[[str], int]) -> int | None:
        """A term for what one round adds. `ever` gives a term for all that a value ever is."""
        budget = iter(range(_MAX_STEPS))
        zero = system.constant((0, 0))

        def added(values: list[str], base: str) -> int | None:
            terms = [term for value in values if (term := added_to(value, base)) is not None]
            return (
                system.apply(intervals.union, zero, *terms) if len(terms) == len(values) else None
            )

        def added_to(value: str, base: str) -> int | None:
            if value == base:
                return zero
            if next(budget, None) is None or not (each := self._definitions.get(value)):
                return None
            if each.op in ("add", "sub"):
                before = added_to(each.operands[0], base)
                change = _ADD if each.op == "add" else _SUB
                return (
                    None if before is None else system.apply(change, before, ever(each.operands[1]))
                )
            if value in self.found:
                inner, counter = self.found[value]
                before, step = added_to(inner.start, base), added(inner.returns, value)
                if before is None or step is None:
                    return None
                rounds = ever(counter.name), ever(counter.start)
                return system.apply(intervals.after_rounds, before, step, *rounds)
            if each.op == "select" or (each.op == "phi" and value not in self._heads):
                return added(each.operands[each.op == "select" :], base)
            return None

        return added(variable.returns, variable.name)


def _variable(phi: Instruction, body: set[str]) -> Variable | None:
    pairs = list(zip(phi.operands, phi.labels, strict=True))
    starts = [value for value, label in pairs if label not in body]
    if phi.type != "i64" or len(starts) != 1:
        return None
    return Variable(phi.name, starts[0], [value for value, label in pairs if label in body])
