"""How large integers can become, from their types and from how often loops can add to them.

A variable or a private array that only ever has bounded numbers added to it stays below their sum.
Wrapping around never makes a number larger in size, so overflow needs no care.
"""

import math
from collections.abc import Iterator, Sequence

from numba_ext.analysis.induction import most_executions
from numba_ext.analysis.updates.addresses import CHOICES, choices_of, decompose, pointer_of
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import Array, Integer, Type
from numba_ext.ir.values import Instruction, Value

_SUMS = (Op.ADD, Op.SUB)
_COPIES = (*CHOICES, Op.SEXT, Op.TRUNC, Op.LOAD, Op.ALLOCA)


class Magnitudes:
    """Gives a bound on the absolute value of an integer, read as signed."""

    def __init__(self, function: Function) -> None:
        self._bounds: dict[Value, float] = {}
        self._executions = most_executions(function, unknown_trips=math.inf)
        # What each is made from. A private array stands for the numbers that it holds.
        self._sources = {x: _sources_of(x) for x in function if isinstance(x.type, Integer)}
        for array, accesses in _private_integers(function):
            self._sources[array] = [x.operands[0] for x in accesses if x.op is Op.STORE]
            self._sources |= {x: [array] for x in accesses if x.op is Op.LOAD}
        needs = {x: [y for y in ys if y in self._sources] for x, ys in self._sources.items()}
        places = {inst: place for place, inst in enumerate(function)}
        for cycle in graph.components(needs):
            self._bounds |= dict.fromkeys(cycle, self._growth(cycle))
            for inst in sorted(cycle, key=places.__getitem__):
                self._bounds[inst] = min(self._bounds[inst], self._from_sources(inst))

    def __call__(self, value: Value) -> float:
        if value.integer is not None:
            return abs(value.integer)
        most = 2 ** (value.type.bits - 1) if isinstance(value.type, Integer) else math.inf
        return min(self._bounds.get(value, most), most)

    def _growth(self, cycle: Sequence[Instruction]) -> float:
        """A bound for values that are made from each other."""
        members, start, added = set(cycle), 0.0, 0.0
        for inst in cycle:
            outside = [self(x) for x in self._sources[inst] if x not in members]
            if inst.op in _COPIES and self._sources[inst]:
                start = max([start, *outside])
            elif inst.op in _SUMS and len(outside) == 1:
                added += outside[0] and outside[0] * self._executions[inst]
            else:
                return math.inf
        return start + added

    def _from_sources(self, inst: Instruction) -> float:
        sizes = list(map(self, self._sources[inst]))
        if inst.op in _COPIES:
            return max(sizes, default=math.inf)
        if inst.op in _SUMS:
            return sum(sizes)
        if inst.op is Op.MUL:
            return math.prod(sizes)
        if inst.op is Op.ASHR:
            return sizes[0]
        if inst.op is Op.ZEXT and isinstance(narrow := inst.operands[0].type, Integer):
            return int(2**narrow.bits - 1)
        mask = inst.operands[1].integer if inst.op is Op.AND else None
        return math.inf if mask is None or mask < 0 else mask


def _sources_of(inst: Instruction) -> list[Value]:
    if inst.op in CHOICES:
        return choices_of(inst)
    return list(inst.operands) if inst.op in (*_SUMS, Op.MUL, Op.ASHR, Op.SEXT, Op.TRUNC) else []


def _private_integers(function: Function) -> Iterator[tuple[Instruction, list[Instruction]]]:
    """The private arrays that are only read and written as whole integers, with those accesses."""
    arrays = [inst for inst in function if inst.op is Op.ALLOCA]
    users = function.users() if arrays else {}
    for array in arrays:
        element: Type = array.attribute.type
        while isinstance(element, Array):
            element = element.element
        uses = graph.reachable(users, users[array], lambda x: x.op is not Op.GEP)
        accesses = [x for x in uses if x.op not in (Op.GEP, Intrinsic.CLEAR)]
        if isinstance(element, Integer) and all(_is_whole(x, element) for x in accesses):
            yield array, accesses


def _is_whole(access: Instruction, element: Type) -> bool:
    if access.op not in (Op.LOAD, Op.STORE):
        return False
    number = access if access.op is Op.LOAD else access.operands[0]
    steps = (size for _, size in decompose(pointer_of(access)).terms)
    return number.type is element and not any(size % element.size for size in steps)
