"""The comparisons that have one answer except near the edges of the range, and a test for that.

They come from guards such as `0 <= i + k < n`, from clamps, and from indices that wrap around.
"""

import operator
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from numba_ext.analysis.failures import failing_blocks
from numba_ext.analysis.induction import Loop, find_loops
from numba_ext.ir.folding import fold
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import I64
from numba_ext.ir.values import Block, Instruction, Value

# With ids and inputs below this, and factors and constants below the others, no sum overflows.
LARGEST_ATOM = 2**40
_LARGEST_FACTOR, _LARGEST_CONSTANT, _MOST_TERMS = 2**16, 2**56, 8
_FROM_INPUTS = (Op.ADD, Op.SUB, Op.MUL, Op.SEXT, Op.ZEXT, Op.TRUNC, Op.ICMP, Op.SELECT)


class LinearForm(NamedTuple):
    """A sum of multiples of ids, of counters, and of values that come from inputs alone."""

    terms: tuple[tuple[Value, int], ...] = ()
    constant: int = 0

    def plus(self, other: "LinearForm", factor: int = 1) -> "LinearForm":
        sums = Counter(dict(self.terms))
        for atom, times in other.terms:
            sums[atom] += factor * times
        terms = tuple(filter(operator.itemgetter(1), sums.items()))
        return LinearForm(terms, self.constant + factor * other.constant)

    @property
    def is_small(self) -> bool:
        has_small_factors = all(abs(times) < _LARGEST_FACTOR for _, times in self.terms)
        is_short = len(self.terms) <= _MOST_TERMS
        return has_small_factors and is_short and abs(self.constant) < _LARGEST_CONSTANT


# Given what must not be negative for the first operand to be the smaller, and what for it to be
# the greater: -1 to assume the first, 1 the second, and 0 neither.
Decide = Callable[[list[LinearForm] | None, list[LinearForm] | None], int]


class Interior:
    """A work-item gets all the `outcomes` if no bound is negative, and no atom is too large."""

    def __init__(self, function: Function, decide: Decide) -> None:
        self.outcomes: dict[Instruction, int] = {}
        self.atoms: dict[Value, None] = {}
        self.sides: list[int] = []  # What `decide` has said, in order.
        self._bounds: dict[frozenset[tuple[Value, int]], LinearForm] = {}
        self._forms: dict[Value, LinearForm] = {}
        self._invariant: set[Value] = set()
        self._loops = {x.counter.variable.phi: x for x in find_loops(function) if x.counter}
        failing = failing_blocks(function)
        for block in (x for x in function.reverse_postorder() if x not in failing):
            for inst in block:
                given = (x.integer is not None or x in self._invariant for x in inst.operands)
                if inst.input or (inst.op in _FROM_INPUTS and all(given)):
                    self._invariant.add(inst)
                if inst.type is I64 and (form := self._form(inst)) and form.is_small:
                    self._forms[inst] = form
                elif inst.op is Op.ICMP and inst not in self._invariant:
                    self._compare(inst, block, decide)

    @property
    def bounds(self) -> list[LinearForm]:
        return list(self._bounds.values())

    def _of(self, value: Value) -> LinearForm | None:
        if value.integer is None:
            return self._forms.get(value)
        return (
            form if value.type is I64 and (form := LinearForm((), value.integer)).is_small else None
        )

    def _form(self, inst: Instruction) -> LinearForm | None:
        if inst.op is Op.SELECT and (test := inst.operands[0]) in self.outcomes:
            return self._of(inst.operands[2 - self.outcomes[test]])
        if inst.op in (Op.ADD, Op.SUB, Op.MUL):
            x, y = map(self._of, inst.operands)
            if x and y and inst.op is not Op.MUL:
                return x.plus(y, 1 if inst.op is Op.ADD else -1)
            if x and y and not (x.terms and y.terms):
                return (
                    LinearForm().plus(x, y.constant)
                    if x.terms
                    else LinearForm().plus(y, x.constant)
                )
        is_atom = inst.op is Intrinsic.GLOBAL_ID or inst in self._loops or inst in self._invariant
        return LinearForm(((inst, 1),)) if is_atom else None

    def _compare(self, inst: Instruction, block: Block, decide: Decide) -> None:
        x, y = map(self._of, inst.operands)
        if not (x and y):
            return
        if not any(atom.op is Intrinsic.GLOBAL_ID for atom, _ in x.plus(y, -1).terms):
            return
        used: list[LinearForm] = [x, y]
        ways = []
        for side, low, high in ((-1, x, y), (1, y, x)):
            is_strict = fold(inst, (0, 0)) != fold(inst, (1 + side, 1))
            needs = [high.plus(low, -1).plus(LinearForm((), -is_strict))]
            needs += [low] * inst.attribute.startswith("u")
            least = [found for need in needs if (found := self._least(need, block, used))]
            ways.append(least if len(least) == len(needs) else None)
        # An operand may have a counter that the difference lacks. It must not overflow either.
        if not all(
            self._least(LinearForm().plus(z, sign), block, used) for z in (x, y) for sign in (1, -1)
        ):
            return
        self.sides.append(side := decide(*ways))
        if side and (bounds := ways[side > 0]):
            self.outcomes[inst] = fold(inst, (1 + side, 1)) or 0
            self.atoms |= dict.fromkeys(self._atoms_of(used))
            for bound in bounds:
                key = frozenset(bound.terms)
                self._bounds[key] = min(
                    bound, self._bounds.get(key, bound), key=lambda b: b.constant
                )

    def _atoms_of(self, forms: list[LinearForm]) -> Iterator[Value]:
        return (atom for form in forms for atom, _ in form.terms if atom not in self._loops)

    def _least(self, form: LinearForm, block: Block, used: list[LinearForm]) -> LinearForm | None:
        """Its least value over the iterations of the loops around the block."""
        while counted := [(x, n) for x, n in form.terms if x in self._loops]:
            counter, times = counted[0]
            loop: Loop = self._loops[counter]
            assert loop.counter
            start, stop = self._of(loop.counter.variable.start), self._of(loop.counter.stop)
            is_inside = block in loop.blocks and block is not loop.header
            if not (start and stop and is_inside) or any(x is counter for x, _ in stop.terms):
                return None
            # The ends belong to the loops around it, whose counters they may have in turn.
            if not all(self._least(end, loop.header, used) for end in (start, stop)):
                return None
            used += start, stop
            end = start if times > 0 else stop.plus(LinearForm((), -1))
            form = form.plus(LinearForm(((counter, 1),)), -times).plus(end, times)
            if not form.is_small:
                return None
        return form
