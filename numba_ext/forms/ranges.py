"""Turn a function's integers, and the guards around them, into interval equations."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from numba_ext.forms import intervals, markers, relations
from numba_ext.forms.equations import System
from numba_ext.forms.intervals import Interval, Operation
from numba_ext.forms.markers import Input
from numba_ext.spirv import graph
from numba_ext.spirv.ssa import Function, Instruction

_BITS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}
_MARKERS: dict[str, Operation] = {
    markers.FLOOR_DIVIDE: intervals.floor_divide,
    markers.MODULO: intervals.modulo,
    markers.ADVANCE: intervals.advance,
}
_ID_LIMITS = {
    markers.GLOBAL_ID: "global_size",
    markers.LOCAL_ID: "local_size",
    markers.GROUP_ID: "group_count",
}

# How far back a value is worked out again under guards that came after its definition.
_HINDSIGHT = 3
# How deep `and`, `or` and `not` are followed in a condition.
_CONDITION_DEPTH = 16

_bound = cache(partial)  # Equal operations must be one object for equal terms to be shared.


def _below(limit: Interval) -> Interval | None:
    return (0, limit[1] - 1) if limit[1] > 0 else None


def _first(x: Interval, _: Interval) -> Interval:
    return x


def _both(x: Interval, y: Interval) -> Interval | None:
    return intervals.clip(x, *y)


class Ranges:
    """Walks a function, and gives the term of any integer at the place where the walk stands."""

    def __init__(self, function: Function) -> None:
        self.system = System()
        # A term that is None if the guards passed so far contradict each other.
        self.reached = self.system.constant((0, 0))
        self._function = function
        self._definitions = function.definitions()
        self._sources = graph.reverse(function.successors())
        # In reverse postorder, so that only a loop's way back leads to an earlier block.
        self._dominators = graph.immediate_dominators(function.successors(), function.entry)
        self._ranks = {label: rank for rank, label in enumerate(self._dominators)}
        self._homes = {
            each.name: label
            for label, body in function.blocks.items()
            for each in body
            if each.op == "phi"
        }
        self._terms: dict[str, int] = {}
        self._at_birth: dict[str, int] = {}
        # For pairs that a guard has compared, the least by which the second exceeds the first.
        self._gaps: dict[tuple[str, str], int] = {}
        self._trail: list[tuple[dict[Any, int], object, int | None]] = []
        self._merges = {
            each.name: self.system.merge(_BITS[each.type])
            for each in function
            if each.op == "phi" and each.type in _BITS
        }
        self._followers = relations.Followers(function, self._definitions)
        self._steps = {name: self.system.merge(64) for name in self._followers.found}

    def walk(self) -> Iterator[tuple[str, Instruction]]:
        function = self._function
        tree = graph.dominator_tree(function.successors(), function.entry)
        marks: list[tuple[int, int]] = []
        for label, entering in graph.walk_tree(tree, function.entry):
            if not entering:
                self._undo(*marks.pop())
                continue
            marks.append((len(self._trail), self.reached))
            self._enter(label)
            for each in function.blocks[label]:
                yield label, each
                if each.type in _BITS:
                    term = self._derive(each, _HINDSIGHT)
                    self._terms[each.name] = self._at_birth[each.name] = term
            self._feed_phis(label)
        for name, merge in self._steps.items():
            step = self._followers.step(self._followers.found[name][0], self.system, self._fixed)
            assert step is not None
            self.system.feed(merge, step)
            self.system.feed(merge, self.system.constant((0, 0)))  # Before the first round.

    def term(self, value: str, kind: str = "i64", hindsight: int = _HINDSIGHT) -> int:
        if value not in self._terms:
            number = 0 if value == "zeroinitializer" else _integer(value)
            whole = intervals.whole(_BITS[kind])
            return self.system.constant(whole if number is None else (number, number))
        term, definition = self._terms[value], self._definitions[value]
        is_arithmetic = definition.op in intervals.BINARY or definition.detail in _MARKERS
        if hindsight and (is_arithmetic or value in self._steps):
            again = self._derive(definition, hindsight - 1)
            return term if again == term else self.system.apply(_both, again, term)
        return term

    def is_less(self, left: str, right: str) -> bool:
        """Whether a guard says so about these very values."""
        return self._gaps.get((left, right)) == 1

    @contextmanager
    def along(self, source: str, target: str) -> Iterator[None]:
        """Stand on an edge of the control flow graph."""
        with self._temporarily():
            self._follow(source, target)
            yield

    @contextmanager
    def _temporarily(self) -> Iterator[None]:
        mark = len(self._trail), self.reached
        yield
        self._undo(*mark)

    def _learn(self, table: dict[Any, int], key: object, term: int) -> None:
        self._trail.append((table, key, table.get(key)))
        table[key] = term

    def _undo(self, length: int, reached: int) -> None:
        self.reached = reached
        while len(self._trail) > length:
            table, key, old = self._trail.pop()
            if old is None:
                del table[key]
            else:
                table[key] = old

    def _feed_phis(self, label: str) -> None:
        for target in self._function.blocks[label][-1].labels:
            with self.along(label, target):
                for each in self._function.blocks[target]:
                    if each.op != "phi":
                        break
                    if each.name in self._merges:
                        value = each.operands[each.labels.index(label)]
                        self.system.feed(self._merges[each.name], self.term(value, each.type))

    def _derive(self, each: Instruction, hindsight: int) -> int:
        system, bits = self.system, _BITS[each.type]

        def operands() -> Iterator[int]:
            for value, kind in zip(each.operands, each.types, strict=True):
                yield self.term(value, kind, hindsight)

        if each.op == "phi":
            return self._follower(each.name, hindsight)
        if each.op in ("add", "sub") and bits == 64 and (term := self._related(each, hindsight)):
            plain = system.apply(_bound(intervals.BINARY[each.op], bits), *operands())
            return system.apply(_both, term, plain)
        if operation := intervals.BINARY.get(each.op) or _MARKERS.get(each.detail):
            return system.apply(_bound(operation, bits), *operands())
        if each.op == "select":
            return system.apply(intervals.union, self._arm(each, True), self._arm(each, False))
        if each.op in ("zext", "sext") and each.types == ["i1"]:
            return system.constant((0, 1) if each.op == "zext" else (-1, 0))
        if each.op in ("zext", "sext", "trunc") and each.types[0] in _BITS:
            if each.op == "sext":
                return next(operands())
            widen = _bound(intervals.zero_extend, _BITS[each.types[0]])
            change = widen if each.op == "zext" else _bound(intervals.truncate, bits)
            return system.apply(change, *operands())
        if each.detail in markers.INDICES:
            return system.apply(intervals.position, *list(operands())[:2])
        if limit := _ID_LIMITS.get(each.detail):
            return system.apply(_below, system.input(Input(limit, int(each.operands[0]))))
        if (source := Input.read_by(each)) and source.kind != "derived":
            return system.input(source)
        return system.constant(intervals.whole(bits))

    def _follower(self, name: str, hindsight: int) -> int:
        if name not in self._steps or self._followers.found[name][1].name not in self._terms:
            return self._merges[name]
        variable, counter = self._followers.found[name]
        values = variable.start, counter.name, counter.start
        start, *rounds = (self.term(value, "i64", hindsight) for value in values)
        moved = self.system.apply(intervals.after_rounds, start, self._steps[name], *rounds)
        return self.system.apply(_both, moved, self._merges[name])

    def _related(self, each: Instruction, hindsight: int) -> int | None:
        """A second term for a sum whose operands are not independent."""
        operation: Operation
        least = self._gaps.get((each.operands[1], each.operands[0])) if each.op == "sub" else None
        if factors := relations.cancelled_sum(each, self._definitions):
            operation, values = _bound(intervals.weighted_sum, tuple(factors.values())), [*factors]
        elif division := relations.as_remainder(each, self._definitions):
            operation, values = _bound(intervals.modulo, 64), division
        elif least is not None:
            operation, values = _bound(intervals.gap, least), each.operands
        else:
            return None
        return self.system.apply(operation, *(self.term(v, "i64", hindsight) for v in values))

    def _arm(self, select: Instruction, outcome: bool) -> int:
        with self._temporarily():
            self.reached = self.system.constant((0, 0))
            self._assume(select.operands[0], outcome)
            value = self.term(select.operands[1 if outcome else 2], select.type)
            return self.system.apply(_first, value, self.reached)

    def _enter(self, label: str, depth: int = _CONDITION_DEPTH) -> None:
        """With one way into a block or a loop, that way's guard holds inside."""
        outer = [each for each in self._sources[label] if not self._dominates(label, each)]
        if len(outer) == 1:
            self._follow(outer[0], label, depth)

    def _dominates(self, upper: str, lower: str) -> bool:
        while self._ranks[lower] > self._ranks[upper]:
            lower = self._dominators[lower]
        return lower == upper

    def _follow(self, source: str, target: str, depth: int = _CONDITION_DEPTH) -> None:
        if guard := self._guard(source, target):
            self._assume(*guard, depth)

    def _guard(self, source: str, target: str) -> tuple[str, bool] | None:
        """The condition that decides whether an edge is taken, and its outcome if it is."""
        branch = self._function.blocks[source][-1]
        if len(set(branch.labels)) != 2:
            return None
        return branch.operands[0], target == branch.labels[0]

    def _assume(self, condition: str, outcome: bool, depth: int = _CONDITION_DEPTH) -> None:
        if not depth or not (each := self._definitions.get(condition)):
            return
        if each.op == "icmp" and each.types[0] in _BITS:
            predicate = each.detail if outcome else intervals.NEGATED[each.detail]
            self._compare(predicate, each.types[0], *each.operands)
        elif each.op == "phi":
            self._assume_way_in(each, outcome, depth // 2)
        else:
            for part, holds in _implied(each, outcome):
                self._assume(part, holds, depth - 1)
            if each.op == ("or" if outcome else "and"):
                ways = [self._reached_if(part, outcome, depth - 1) for part in each.operands]
                self.reached = self.system.apply(intervals.union, *ways)

    def _reached_if(self, condition: str, outcome: bool, depth: int) -> int:
        with self._temporarily():
            self._assume(condition, outcome, depth)
            return self.reached

    def _assume_way_in(self, phi: Instruction, outcome: bool, depth: int) -> None:
        """If a stored `and` or `or` gets this outcome on one path only, that path's guards held."""
        home = self._homes[phi.name]
        ways = [
            (value, source)
            for value, source in zip(phi.operands, phi.labels, strict=True)
            if value != ("false" if outcome else "true")
            and self._guard(source, home) != (value, not outcome)
        ]
        # On a loop's way back, the guards were about the values of the iteration before.
        if len(ways) != 1 or self._ranks[ways[0][1]] >= self._ranks[home]:
            return
        ((value, source),) = ways
        passed = [source]
        while passed[-1] != self._dominators[home]:
            passed.append(self._dominators[passed[-1]])
        for label in reversed(passed[:-1]):
            self._enter(label, depth)
        self._follow(source, home, depth)
        self._assume(value, outcome, depth)

    def _compare(self, predicate: str, kind: str, *values: str) -> None:
        terms = [self.term(value, kind) for value in values]
        for side, relation in enumerate((predicate, intervals.SWAPPED[predicate])):
            value, other = values[side], values[1 - side]
            term = self.system.apply(
                _bound(intervals.given, relation), terms[side], terms[1 - side]
            )
            self.reached = self.system.apply(_first, self.reached, term)
            if relation in ("slt", "sle") and not self.is_less(value, other):
                self._learn(self._gaps, (value, other), int(relation == "slt"))
            bound = self._definitions.get(other)
            if relation == "slt" and bound and (bound.op, bound.operands[1:]) == ("add", ["1"]):
                self._learn(
                    self._gaps,
                    (value, bound.operands[0]),
                    int(self.is_less(value, bound.operands[0])),
                )
            self._narrow(value, self._on_grid(value, term))

    def _on_grid(self, value: str, term: int) -> int:
        """A counter that moves in equal steps stops short of its bound, as in a tiled loop."""
        each = self._definitions.get(value)
        if not each or each.op != "phi" or each.type != "i64" or len(each.operands) != 2:
            return term
        for start, moved in (each.operands, each.operands[::-1]):
            move = self._definitions.get(moved)
            is_step = move and (move.op == "add" or move.detail == markers.ADVANCE)
            if move and is_step and move.operands[0] == value and move.operands[1] != "1":
                fixed = [self._fixed(operand) for operand in (start, move.operands[1])]
                return self.system.apply(intervals.on_grid, term, self._merges[value], *fixed)
        return term

    def _fixed(self, value: str) -> int:
        """A term for all that a value ever is: the guards here say nothing of earlier rounds."""
        whole = self.system.constant(intervals.whole(64))
        return self._at_birth.get(value, whole) if value in self._definitions else self.term(value)

    def _narrow(self, value: str, term: int) -> None:
        """Record a tighter term for a value, and for what it is an offset of."""
        if value not in self._terms:
            return
        each = self._definitions[value]
        if each.op in ("add", "sub"):
            solve = intervals.addend if each.op == "add" else intervals.minuend
            terms = [self.term(operand, each.type) for operand in each.operands]
            for side in (0, 1) if each.op == "add" else (0,):
                if each.operands[side] in self._terms:
                    operation = _bound(solve, _BITS[each.type])
                    part = self.system.apply(operation, terms[side], terms[1 - side], term)
                    self._learn(self._terms, each.operands[side], part)
        elif each.detail == markers.FLOOR_DIVIDE and each.operands[0] in self._terms:
            part = self.system.apply(intervals.dividend, *map(self.term, each.operands), term)
            self._learn(self._terms, each.operands[0], part)
        self._learn(self._terms, value, term)


def _implied(each: Instruction, outcome: bool) -> list[tuple[str, bool]]:
    """The conditions whose outcome follows from that of a logical instruction."""
    if each.op == ("and" if outcome else "or"):
        return [(operand, outcome) for operand in each.operands]
    if each.op == "xor" and each.operands[1] == "true":
        return [(each.operands[0], not outcome)]
    if each.op == "select":
        condition, if_true, if_false = each.operands
        ruled_out = "false" if outcome else "true"
        if if_false == ruled_out or (if_false == condition and outcome):
            return [(condition, True), (if_true, outcome)]
        if if_true == ruled_out or (if_true == condition and not outcome):
            return [(condition, False), (if_false, outcome)]
    return []


def _integer(text: str) -> int | None:
    return int(text) if text.removeprefix("-").isdigit() else None
