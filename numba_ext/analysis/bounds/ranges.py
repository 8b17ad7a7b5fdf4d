"""Turn a function's integers, and the guards around them, into interval equations."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from numba_ext.analysis.bounds import intervals, relations
from numba_ext.analysis.bounds.equations import System
from numba_ext.analysis.bounds.intervals import Interval, Transfer
from numba_ext.analysis.flow import guard_of
from numba_ext.analysis.induction import find_loops
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import INDICES, Intrinsic
from numba_ext.ir.ops import Op, Operation, Predicate
from numba_ext.ir.types import BOOL, I8, I16, I32, I64, Type
from numba_ext.ir.values import FALSE, TRUE, Block, Instruction, Value

_BITS: dict[Type, int] = {type: type.bits for type in (I8, I16, I32, I64)}
ID_LIMITS: dict[Operation, InputKind] = {
    Intrinsic.GLOBAL_ID: InputKind.GLOBAL_SIZE,
    Intrinsic.LOCAL_ID: InputKind.LOCAL_SIZE,
    Intrinsic.GROUP_ID: InputKind.GROUP_COUNT,
}

# A guard on `i` also narrows `j = i + 1`, defined before it. We look back through so many operands.
_LOOK_BACK = 3
# How deep `and`, `or` and `not` are followed in a condition.
_CONDITION_DEPTH = 16

_bound = cache(partial)  # Equal transfer functions must be one object for terms to be shared.


def _below(limit: Interval) -> Interval | None:
    return (0, limit[1] - 1) if limit[1] > 0 else None


def _first(x: Interval, _: Interval) -> Interval:
    return x


def _both(x: Interval, y: Interval) -> Interval | None:
    return intervals.clip(x, *y)


class Ranges:
    """Walks a function, and gives the term of any integer at the place where the walk stands.

    The ids are those of work-items, unless `id_span` gives their intervals.
    """

    def __init__(
        self, function: Function, id_span: Callable[[Instruction], Interval] | None = None
    ) -> None:
        self.system, self._id_span = System(), id_span
        # A term that is None if the guards passed so far contradict each other.
        self.reached = self.system.constant((0, 0))
        self._function = function
        self._predecessors = function.predecessors()
        # In reverse postorder, so that only a loop's back edge leads to an earlier block.
        self._dominators = graph.immediate_dominators(function.successors(), function.entry)
        self._ranks = {block: rank for rank, block in enumerate(self._dominators)}
        self._phi_blocks = {phi: block for block in function.blocks for phi in block.phis}
        self._terms: dict[Value, int] = {}  # Under the guards passed so far.
        self._defined_terms: dict[Value, int] = {}  # At each value's definition.
        # For pairs that a guard has compared, the least by which the second exceeds the first.
        self._gaps: dict[tuple[Value, Value], int] = {}
        self._undo_log: list[tuple[dict[Any, int], object, int | None]] = []
        self._merges: dict[Value, int] = {
            phi: self.system.merge(_BITS[phi.type]) for phi in self._phi_blocks if phi.type in _BITS
        }
        loops = find_loops(function)
        self._variables = {each.phi: each for loop in loops for each in loop.variables}
        self._accumulators = relations.Accumulators(loops)
        self._increments = {phi: self.system.merge(64) for phi in self._accumulators.found}

    def walk(self) -> Iterator[tuple[Block, Instruction]]:
        function = self._function
        tree = graph.dominator_tree(function.successors(), function.entry)
        marks: list[tuple[int, int]] = []
        for block, entering in graph.walk_tree(tree, function.entry):
            if not entering:
                self._undo(*marks.pop())
                continue
            marks.append((len(self._undo_log), self.reached))
            self._enter(block)
            for inst in block:
                yield block, inst
                if inst.type in _BITS:
                    self._terms[inst] = self._defined_terms[inst] = self._derive(inst, _LOOK_BACK)
            self._feed_phis(block)
        for phi, merge in self._increments.items():
            variable, _ = self._accumulators.found[phi]
            increment = self._accumulators.increment(variable, self.system, self.overall)
            assert increment is not None
            self.system.feed(merge, increment)
            self.system.feed(merge, self.system.constant((0, 0)))  # Before the first iteration.

    def term(self, value: Value, look_back: int = _LOOK_BACK) -> int:
        if not isinstance(value, Instruction) or value not in self._terms:
            number, whole = value.integer, intervals.whole(_BITS[value.type])
            return self.system.constant(whole if number is None else (number, number))
        term = self._terms[value]
        if look_back and (value.op in intervals.BINARY or value in self._increments):
            again = self._derive(value, look_back - 1)
            return term if again == term else self.system.apply(_both, again, term)
        return term

    def is_less(self, left: Value, right: Value) -> bool:
        """Whether a guard says so about these very values."""
        return self._gaps.get((left, right)) == 1

    @contextmanager
    def along(self, source: Block, target: Block) -> Iterator[None]:
        """Stand on an edge of the control flow graph."""
        with self._temporarily():
            self._follow(source, target)
            yield

    # What a guard teaches is forgotten when the walk leaves the blocks that it dominates.

    @contextmanager
    def _temporarily(self) -> Iterator[None]:
        mark = len(self._undo_log), self.reached
        yield
        self._undo(*mark)

    def _learn(self, table: dict[Any, int], key: object, term: int) -> None:
        self._undo_log.append((table, key, table.get(key)))
        table[key] = term

    def _undo(self, length: int, reached: int) -> None:
        self.reached = reached
        while len(self._undo_log) > length:
            table, key, old = self._undo_log.pop()
            if old is None:
                del table[key]
            else:
                table[key] = old

    # The terms of instructions.

    def _feed_phis(self, block: Block) -> None:
        for target in block.successors:
            with self.along(block, target):
                for phi in filter(self._merges.__contains__, target.phis):
                    self.system.feed(self._merges[phi], self.term(phi.value_from(block)))

    def _derive(self, inst: Instruction, look_back: int) -> int:
        system, op, bits = self.system, inst.op, _BITS[inst.type]

        def apply(transfer: Transfer, values: Sequence[Value] = inst.operands) -> int:
            return system.apply(transfer, *[self.term(value, look_back) for value in values])

        if op is Op.PHI:
            return self._phi(inst, look_back)
        if op in intervals.BINARY:
            related = self._related(inst) if op in (Op.ADD, Op.SUB) and bits == 64 else None
            terms = [apply(*related)] if related else []
            terms.append(apply(_bound(intervals.BINARY[op], bits)))
            return system.apply(_both, *terms) if related else terms[0]
        if op is Op.SELECT:
            return system.apply(intervals.union, self._arm(inst, True), self._arm(inst, False))
        if op in (Op.ZEXT, Op.SEXT) and inst.operands[0].type is BOOL:
            return system.constant((0, 1) if op is Op.ZEXT else (-1, 0))
        if op in (Op.ZEXT, Op.SEXT, Op.TRUNC) and (source_bits := _BITS.get(inst.operands[0].type)):
            if op is Op.SEXT:
                return self.term(inst.operands[0], look_back)
            if op is Op.ZEXT:
                return apply(_bound(intervals.zero_extend, source_bits))
            return apply(_bound(intervals.truncate, bits))
        if op in INDICES:
            return apply(intervals.position)
        if limit := ID_LIMITS.get(op):
            if self._id_span:
                return system.constant(self._id_span(inst))
            return system.apply(_below, system.input(Input(limit, inst.attribute)))
        if (source := inst.input) and source.kind is not InputKind.HOST_VALUE:
            return system.input(source)
        return system.constant(intervals.whole(bits))

    def _phi(self, phi: Instruction, look_back: int) -> int:
        variable, counter = self._accumulators.found.get(phi, (None, None))
        if not (variable and counter and counter.phi in self._terms):
            return self._merges[phi]
        values = variable.start, counter.phi, counter.start
        start, *counted = (self.term(value, look_back) for value in values)
        grown = self.system.apply(
            intervals.after_iterations, start, self._increments[phi], *counted
        )
        return self.system.apply(_both, grown, self._merges[phi])

    def _related(self, inst: Instruction) -> tuple[Transfer, list[Value]] | None:
        """A second way to bound a sum, where its operands are not independent."""
        x, y = inst.operands
        if factors := relations.cancelled_sum(inst):
            return _bound(intervals.weighted_sum, tuple(factors.values())), [*factors]
        if division := relations.as_remainder(inst):
            return _bound(intervals.modulo, 64), division
        if inst.op is Op.SUB and (least := self._gaps.get((y, x))) is not None:
            return _bound(intervals.gap, least), [x, y]
        return None

    def _arm(self, select: Instruction, outcome: bool) -> int:
        with self._temporarily():
            self.reached = self.system.constant((0, 0))
            self._assume(select.operands[0], outcome)
            value = self.term(select.operands[1 if outcome else 2])
            return self.system.apply(_first, value, self.reached)

    def overall(self, value: Value) -> int:
        """A term for all that a value ever is: the guards here say nothing of other iterations."""
        whole = self.system.constant(intervals.whole(64))
        return self._defined_terms.get(value, whole) if value.op else self.term(value)

    # Guards.

    def _enter(self, block: Block, depth: int = _CONDITION_DEPTH) -> None:
        """With one way into a block or a loop, that way's guard holds inside."""
        outer = [
            source for source in self._predecessors[block] if not self._dominates(block, source)
        ]
        if len(outer) == 1:
            self._follow(outer[0], block, depth)

    def _dominates(self, upper: Block, lower: Block) -> bool:
        while self._ranks[lower] > self._ranks[upper]:
            lower = self._dominators[lower]
        return lower is upper

    def _follow(self, source: Block, target: Block, depth: int = _CONDITION_DEPTH) -> None:
        if guard := guard_of(source, target):
            self._assume(*guard, depth)

    def _assume(self, condition: Value, outcome: bool, depth: int = _CONDITION_DEPTH) -> None:
        if not depth or not isinstance(condition, Instruction):
            return
        if condition.op is Op.ICMP and condition.operands[0].type in _BITS:
            predicate = condition.attribute if outcome else intervals.NEGATED[condition.attribute]
            self._compare(predicate, *condition.operands)
        elif condition.op is Op.PHI:
            self._assume_way_in(condition, outcome, depth // 2)
        else:
            for part, holds in _implied(condition, outcome):
                self._assume(part, holds, depth - 1)
            if condition.op is (Op.OR if outcome else Op.AND):
                ways = [self._reached_if(part, outcome, depth - 1) for part in condition.operands]
                self.reached = self.system.apply(intervals.union, *ways)

    def _reached_if(self, condition: Value, outcome: bool, depth: int) -> int:
        with self._temporarily():
            self._assume(condition, outcome, depth)
            return self.reached

    def _assume_way_in(self, phi: Instruction, outcome: bool, depth: int) -> None:
        """If a stored `and` or `or` gets this outcome on one path only, that path's guards held."""
        block = self._phi_blocks[phi]
        ways = [
            (value, source)
            for value, source in phi.incoming
            if value != (FALSE if outcome else TRUE)
            and guard_of(source, block) != (value, not outcome)
        ]
        # On a back edge, the guards were about the values of the iteration before.
        if len(ways) != 1 or self._ranks[ways[0][1]] >= self._ranks[block]:
            return
        ((value, source),) = ways
        passed = [source]
        while passed[-1] is not self._dominators[block]:
            passed.append(self._dominators[passed[-1]])
        for earlier in reversed(passed[:-1]):
            self._enter(earlier, depth)
        self._follow(source, block, depth)
        self._assume(value, outcome, depth)

    def _compare(self, predicate: Predicate, x: Value, y: Value) -> None:
        x_term, y_term = self.term(x), self.term(y)
        for relation, value, other, terms in (
            (predicate, x, y, (x_term, y_term)),
            (intervals.SWAPPED[predicate], y, x, (y_term, x_term)),
        ):
            term = self.system.apply(_bound(intervals.given, relation), *terms)
            self.reached = self.system.apply(_first, self.reached, term)
            if relation in (Predicate.SLT, Predicate.SLE):
                self._learn_order(value, other, relation is Predicate.SLT)
            if relation is Predicate.SLT and other.op is Op.ADD and other.operands[1].integer == 1:
                self._learn_order(value, other.operands[0], is_strict=False)
            self._narrow(value, self._on_grid(value, term))

    def _learn_order(self, lesser: Value, greater: Value, is_strict: bool) -> None:
        if not self.is_less(lesser, greater):
            self._learn(self._gaps, (lesser, greater), int(is_strict))

    def _on_grid(self, value: Value, term: int) -> int:
        """A counter that moves in equal steps stops short of its bound, as in a tiled loop."""
        variable = self._variables.get(value) if isinstance(value, Instruction) else None
        if not variable or not (step := variable.step) or step.integer == 1:
            return term
        grid = self.overall(variable.start), self.overall(step)
        return self.system.apply(intervals.on_grid, term, self._merges[value], *grid)

    def _narrow(self, value: Value, term: int) -> None:
        """Record a tighter term for a value, and for what it is an offset or a quotient of."""
        if value not in self._terms:
            return
        operands = value.operands
        if value.op in (Op.ADD, Op.SUB):
            solve = intervals.addend if value.op is Op.ADD else intervals.minuend
            terms = list(map(self.term, operands))
            for side in (0, 1) if value.op is Op.ADD else (0,):
                if operands[side] in self._terms:
                    transfer = _bound(solve, _BITS[value.type])
                    part = self.system.apply(transfer, terms[side], terms[1 - side], term)
                    self._learn(self._terms, operands[side], part)
        elif value.op is Intrinsic.FLOOR_DIVIDE and operands[0] in self._terms:
            part = self.system.apply(intervals.dividend, *map(self.term, operands), term)
            self._learn(self._terms, operands[0], part)
        self._learn(self._terms, value, term)


def _implied(inst: Instruction, outcome: bool) -> list[tuple[Value, bool]]:
    """The conditions whose outcome follows from that of a logical instruction."""
    if inst.op is (Op.AND if outcome else Op.OR):
        return [(operand, outcome) for operand in inst.operands]
    if inst.op is Op.XOR and inst.operands[1] == TRUE:
        return [(inst.operands[0], not outcome)]
    if inst.op is Op.SELECT:
        condition, if_true, if_false = inst.operands
        ruled_out = FALSE if outcome else TRUE
        if if_false == ruled_out or (if_false is condition and outcome):
            return [(condition, True), (if_true, outcome)]
        if if_true == ruled_out or (if_true is condition and not outcome):
            return [(condition, False), (if_false, outcome)]
    return []
