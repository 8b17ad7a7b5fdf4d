"""The integers of one work-item as linear forms, for a launch whose sizes and scalars are known.

What is not linear becomes a variable. Work-items that compute it from the same forms share that
variable, and so are known to agree on it. A form is right only up to multiples of two to the
value's width, until `signed` or `unsigned` reads it.
"""

from collections.abc import Callable, Container, Hashable, Mapping
from functools import partial
from typing import NamedTuple

from numba_ext.analysis.bounds import intervals
from numba_ext.analysis.bounds.intervals import Interval
from numba_ext.analysis.flow import Flow, Guard, guard_of
from numba_ext.analysis.updates.addresses import (
    CHOICES,
    Addresses,
    choices_of,
    decompose,
    pointer_of,
)
from numba_ext.analysis.updates.constraints import (
    IMPOSSIBLE,
    Constraint,
    Linear,
    Variable,
    Zero,
    either,
    is_plainly_impossible,
    not_negative,
    zero,
)
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import DIVISIONS, INDICES, Intrinsic
from numba_ext.ir.ops import Op, Operation, Predicate
from numba_ext.ir.types import BOOL, I64, Integer
from numba_ext.ir.values import Block, Constant, Instruction, Value

Ids = Mapping[tuple[Operation, int], Linear]  # By the intrinsic and the dimension.

_MAX_DEPTH = 48  # Of operands, beyond which a value counts as unknown.
_MAX_TURNS = 2**62  # No loop lives to make more.
_WORD = intervals.whole(64)


class Shared(NamedTuple):
    """What all work-items have in common."""

    flow: Flow
    addresses: Addresses
    read: Callable[[Input], int]
    opaque: Container[Value]  # The same for all work-items, but not to be worked out.
    variables: dict[Hashable, Linear]  # By what they are computed from.


def unknown(
    interval: Interval, define: Callable[[Linear], list[Constraint]] | None = None
) -> Linear:
    form = Linear.of(variable := Variable((interval[0], max(interval))))
    variable.definition = define(form) if define else []
    return form


def _bits(value: Value) -> int:
    return value.type.bits if isinstance(value.type, Integer) else 64


class Item:
    def __init__(self, launch: Shared, ids: Ids) -> None:
        self.launch, self.ids = launch, ids
        self._forms: dict[Value, Linear] = {}
        self._conditions: dict[Guard, list[Constraint]] = {}
        self._depth = 0

    def offset(self, access: Instruction) -> Linear:
        """The bytes from the first element of its array, whichever that is."""
        return self._form(pointer_of(access))

    def reaches(self, block: Block, since: Block | None = None) -> list[Constraint]:
        guards = self.launch.flow.guards(block, since)
        return [constraint for guard in guards for constraint in self._given(*guard)]

    def signed(self, value: Value) -> Linear:
        return self._wrapped(self._form(value), *intervals.whole(_bits(value)))

    def unsigned(self, value: Value) -> Linear:
        return self._wrapped(self._form(value), 0, 2 ** _bits(value) - 1)

    def _wrapped(self, form: Linear, low: int, high: int) -> Linear:
        return self._divide(form - low, high - low + 1)[1] + low

    def _divide(self, x: Linear, divisor: int) -> tuple[Linear, Linear]:
        if divisor == 1:
            return x, Linear()
        low, high = (end // divisor for end in x.interval)
        if low == high:
            return Linear(low), x - low * divisor
        quotient = self._shared(("quotient", x, divisor), (low, high))
        rest = self._shared(("remainder", x, divisor), (0, divisor - 1))
        definition: list[Constraint] = [Zero(quotient * divisor + rest - x)]
        for variable in (*quotient.factors, *rest.factors):
            variable.definition = definition
        return quotient, rest

    def _shared(
        self,
        key: Hashable,
        interval: Interval,
        define: Callable[[Linear], list[Constraint]] | None = None,
    ) -> Linear:
        if key not in self.launch.variables:
            self.launch.variables[key] = unknown(interval, define)
        return self.launch.variables[key]

    # Instructions.

    def _form(self, value: Value) -> Linear:
        if value.integer is not None:
            return Linear(value.integer)
        if value not in self._forms:
            # This stands while the value is worked out, in case it depends on itself.
            self._forms[value] = unknown(intervals.whole(_bits(value)))
            self._depth += 1
            if isinstance(value, Instruction) and self._depth < _MAX_DEPTH:
                self._forms[value] = self._derive(value) or self._forms[value]
            self._depth -= 1
        return self._forms[value]

    def _derive(self, inst: Instruction) -> Linear | None:
        op, operands = inst.op, inst.operands
        if inst in self.launch.opaque:
            extent = self.signed(operands[1]).interval[1] if op in INDICES else None
            return self._shared(inst, (0, extent - 1) if extent else intervals.whole(_bits(inst)))
        if op in CHOICES:
            return self._agreed(inst) or self._shared_choice(inst) or self._chosen(inst)
        if not isinstance(inst.type, Integer):
            return self._pointer(inst)
        if source := inst.input:
            return Linear(0 if source.kind is InputKind.OFFSET else self.launch.read(source))
        if (op, inst.attribute) in self.ids:
            return self.ids[op, inst.attribute]
        if inst.type is BOOL:
            return unknown((0, 1), lambda bit: self._select(inst, bit, Linear(1), Linear(0)))
        if op is Op.LOAD:
            return self._load(inst)
        if op in INDICES:
            return self._position(inst)
        if not op.is_pure or op.is_varying or op.varies_by_sub_group:
            return None
        if not all(isinstance(each.type, Integer) for each in operands):
            return None
        key = op, inst.attribute, inst.type, *((x.type, self._form(x)) for x in operands)
        return self._arithmetic(inst) or self._shared(key, self._interval(inst))

    def _pointer(self, inst: Instruction) -> Linear | None:
        base, terms = decompose(inst)
        if base is inst:
            return Linear() if inst.input or inst.op is Op.ALLOCA else None
        return sum((self.signed(index) * size for index, size in terms), self._form(base))

    def _load(self, inst: Instruction) -> Linear | None:
        roots = self.launch.addresses.touched(inst)
        if len(roots) != 1 or not roots.isdisjoint(self.launch.addresses.written):
            return None
        return self._shared((roots, inst.type, self.offset(inst)), intervals.whole(_bits(inst)))

    def _position(self, inst: Instruction) -> Linear:
        """An index that is out of bounds gets no further."""
        index, extent = map(self.signed, inst.operands)
        (low, high), (shortest, longest) = index.interval, extent.interval
        if low >= 0 and high < shortest:
            return index

        def define(position: Linear) -> list[Constraint]:
            from_end = [*not_negative(index * -1 - 1), *zero(index + extent - position)]
            return [extent - position - 1, *either(zero(index - position), from_end)]

        bounds = (low, min(high, longest - 1)) if low >= 0 else (0, longest - 1)
        return self._shared(("position", index, extent), bounds, define)

    def _arithmetic(self, inst: Instruction) -> Linear | None:
        match inst.op, inst.operands:
            case Op.TRUNC, [x]:
                return self._form(x)
            case Op.ZEXT, [x]:
                return self.unsigned(x)
            case Op.SEXT, [x]:
                return self.signed(x)
            case Op.ADD, [x, y]:
                return self._form(x) + self._form(y)
            case Op.SUB, [x, y]:
                return self._form(x) - self._form(y)
            case op, [x, y]:
                if op in (Op.MUL, Op.AND, Op.OR, Op.XOR) and self._form(x).number is not None:
                    x, y = y, x
                number = self.signed(y).number
                return None if number is None else self._with_constant(op, x, number)
        return None

    def _with_constant(self, op: Operation, x: Value, number: int) -> Linear | None:
        if op is Op.MUL:
            return self._form(x) * number
        if op in (Op.AND, Op.OR, Op.XOR):
            both = self._masked(x, number)
            if op is Op.AND or not both:
                return both
            return self._form(x) + number - both * (2 if op is Op.XOR else 1)
        if op in (Op.SHL, Op.ASHR, Op.LSHR) and 0 <= number < _bits(x):
            if op is Op.SHL:
                return self._form(x) * 2**number
            return self._divide(self.signed(x) if op is Op.ASHR else self.unsigned(x), 2**number)[0]
        if op in (*DIVISIONS, Op.UDIV, Op.UREM) and number > 0:
            results = self._divide(self.signed(x) if op in DIVISIONS else self.unsigned(x), number)
            return results[op in (Intrinsic.MODULO, Op.UREM)]
        return None

    def _masked(self, x: Value, mask: int) -> Linear | None:
        """`x & mask`, if the mask is one run of bits."""
        if not mask:
            return Linear()
        lowest = mask & -mask
        if (beyond := mask + lowest) & mask:
            return None
        kept = self._divide(self._form(x), beyond)[1] if beyond else self._form(x)
        return self._divide(kept, lowest)[0] * lowest

    def _interval(self, inst: Instruction) -> Interval:
        transfer, whole = intervals.BINARY.get(inst.op), intervals.whole(_bits(inst))
        if not transfer:
            return whole
        return transfer(_bits(inst), *(self.signed(x).interval for x in inst.operands)) or whole

    # Choices and loops.

    def _agreed(self, inst: Instruction) -> Linear | None:
        """The number that it is on every path, as the size of two arrays that take turns is."""
        pending: list[Value] = [inst]
        for value in pending:
            pending += (x for x in choices_of(value) if value.op in CHOICES and x not in pending)
        leaves = [value for value in pending if value.op not in CHOICES]
        if not all(
            isinstance(x, Constant) or decompose(x).base.op is Intrinsic.INPUT for x in leaves
        ):
            return None
        first, *others = {self._form(leaf) for leaf in leaves}
        return first if first.number is not None and not others else None

    def _shared_choice(self, inst: Instruction) -> Linear | None:
        """The offset that a pointer has whenever it is not to the work-item's own memory."""
        choices, leaves = self.launch.addresses.shared_choices(inst)
        flow = self.launch.flow
        carried = [x for x in choices if x.op is Op.PHI and flow.blocks[x] in flow.loops]
        if not all(flow.precedes(leaf, phi) for leaf in leaves for phi in carried):
            return None  # It may be from an earlier turn.
        forms = set(map(self._form, leaves))
        return forms.pop() if len(forms) == 1 else None

    def _chosen(self, inst: Instruction) -> Linear | None:
        flow = self.launch.flow
        if inst.op is Op.SELECT:
            cases = [self._given(inst.operands[0], outcome) for outcome in (True, False)]
        elif len(flow.ways_in(block := flow.blocks[inst])) == len(inst.blocks):
            cases = [self._takes(source, block, flow.dominators[block]) for source in inst.blocks]
        else:
            return self._counter(inst) if inst.type is I64 else None
        read = self.unsigned if inst.type is BOOL else self.signed
        arms = [
            (case, read(value))
            for case, value in zip(cases, choices_of(inst), strict=True)
            if not is_plainly_impossible(case)
        ]
        if len({form for _, form in arms}) < 2:
            return arms[0][1] if arms else None
        bounds = intervals.union(*(form.interval for _, form in arms)) or _WORD
        return unknown(bounds, lambda x: either(*([*case, Zero(x - y)] for case, y in arms)))

    def _select(self, condition: Value, x: Linear, *arms: Linear) -> list[Constraint]:
        cases = zip((True, False), arms, strict=True)
        return either(*([*self._given(condition, way), *zero(x - arm)] for way, arm in cases))

    def _takes(self, source: Block, target: Block, since: Block) -> list[Constraint]:
        guard = self.launch.flow.guard(source, target)
        return [*self.reaches(source, since), *(self._given(*guard) if guard else [])]

    def _counter(self, phi: Instruction) -> Linear | None:
        """A variable to which every turn of its loop adds the same number."""
        flow = self.launch.flow
        entry, *others = flow.ways_in(header := flow.blocks[phi])
        moves = {value for value, source in phi.incoming if source is not entry}
        steps = {self._step(phi, moved) for moved in moves}
        if others or header not in flow.loops or len(steps) > 1 or not (step := steps.pop()):
            return None
        start, sign = self.signed(phi.value_from(entry)), 1 if step > 0 else -1
        turns = unknown((0, _MAX_TURNS))
        # A `while` loop tests the next value, not the present one.
        stops = [(x, stop) for x, stop in self._stops(header, sign) if x is phi or moves == {x}]
        ends = [start.interval[step > 0], *(stop.interval[step > 0] for _, stop in stops[:1])]
        farthest = sign * max(sign * end + abs(step) for end in ends)
        if not stops or abs(farthest + step) > _WORD[1]:
            if any(moved.op is not Intrinsic.ADVANCE for moved in moves):
                return start + turns * step  # It may wrap.
            farthest = _WORD[step > 0]

        def define(counter: Linear) -> list[Constraint]:
            tests = [(stop - counter) * sign for x, stop in stops if x is not phi]
            return [Zero(start + turns * step - counter), *either([Zero(turns)], [*tests])]

        nearest = start.interval[step < 0]
        return unknown((min(nearest, farthest), max(nearest, farthest)), define)

    def _step(self, phi: Instruction, moved: Value) -> int | None:
        if moved.op not in (Op.ADD, Op.SUB, Intrinsic.ADVANCE) or moved.operands[0] is not phi:
            return None
        step = self.signed(moved.operands[1]).number
        return step and (-step if moved.op is Op.SUB else step)

    def _stops(self, header: Block, sign: int) -> list[tuple[Value, Linear]]:
        """Values, each with the last number that it may have for the loop to take another turn."""
        flow, found = self.launch.flow, []
        body = flow.loops[header]
        latches = [block for block in flow.predecessors[header] if block in body]
        last = flow.blocks[flow.last_before(block.terminator for block in latches)]
        again = guard_of(last, header) if latches == [last] else None
        for test, outcome in (*flow.guards(last, header), *filter(None, [again])):
            if test.op is not Op.ICMP:
                continue
            predicate = test.attribute if outcome else intervals.NEGATED[test.attribute]
            orders = (predicate, test.operands), (intervals.SWAPPED[predicate], test.operands[::-1])
            for relation, (x, stop) in orders:
                if relation.startswith("sl" if sign > 0 else "sg") and self._is_fixed(stop, body):
                    found.append((x, self.signed(stop) - sign * relation.endswith("t")))
        return found

    def _is_fixed(self, value: Value, loop: set[Block], depth: int = 4) -> bool:
        if self.launch.flow.blocks.get(value) not in loop:
            return True
        is_pure = isinstance(value, Instruction) and value.op.is_pure
        return (
            is_pure
            and depth > 0
            and all(self._is_fixed(x, loop, depth - 1) for x in value.operands)
        )

    # Conditions.

    def _given(self, condition: Value, outcome: bool) -> list[Constraint]:
        """Some of what follows from an outcome."""
        if condition.integer is not None:
            return [] if condition.integer == outcome else IMPOSSIBLE
        if condition in self.launch.opaque:
            return []
        if (key := (condition, outcome)) not in self._conditions:
            self._conditions[key] = []
            self._depth += 1
            if isinstance(condition, Instruction) and self._depth < _MAX_DEPTH:
                self._conditions[key] = self._consequences(condition, outcome)
            self._depth -= 1
        return self._conditions[key]

    def _consequences(self, inst: Instruction, outcome: bool) -> list[Constraint]:
        given = self._given
        match inst.op, inst.operands:
            case Op.ICMP, [x, y] if isinstance(x.type, Integer):
                predicate = inst.attribute if outcome else intervals.NEGATED[inst.attribute]
                return self._compare(predicate, x, y)
            case Op.AND | Op.OR, [x, y]:
                cases = given(x, outcome), given(y, outcome)
                return [*cases[0], *cases[1]] if (inst.op is Op.AND) == outcome else either(*cases)
            case Op.XOR, [x, y] if y.integer is not None:
                return given(x, outcome != y.integer)
            case Op.SELECT, [test, x, y]:
                arms = (True, x), (False, y)
                return either(*([*given(test, way), *given(arm, outcome)] for way, arm in arms))
            case Op.PHI, _:
                flow = self.launch.flow
                if len(flow.ways_in(block := flow.blocks[inst])) == len(inst.blocks):
                    takes = partial(self._takes, target=block, since=flow.dominators[block])
                    return either(*([*takes(way), *given(x, outcome)] for x, way in inst.incoming))
        return []

    def _compare(self, predicate: Predicate, x: Value, y: Value) -> list[Constraint]:
        read = self.unsigned if predicate.startswith("u") else self.signed
        gap = read(x) - read(y)
        if predicate is Predicate.EQ:
            return zero(gap)
        if predicate is Predicate.NE:
            return either(not_negative(gap - 1), not_negative(gap * -1 - 1))
        return not_negative(gap * (1 if predicate[1] == "g" else -1) - predicate.endswith("t"))
