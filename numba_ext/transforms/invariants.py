"""Compute before a loop the values that are the same in all its iterations."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

from numba_ext.analysis.failures import CAN_TRAP
from numba_ext.analysis.flow import Flow, Guard, guard_of
from numba_ext.analysis.induction import Counter, Loop
from numba_ext.analysis.updates.addresses import Addresses, pointer_of
from numba_ext.analysis.updates.recognition import orders_memory
from numba_ext.ir.builder import Builder
from numba_ext.ir.intrinsics import DIVISIONS, INDICES, Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.values import TRUE, Block, Constant, Instruction, Value

_MAX_DEPTH = 32  # Of operands. A value that needs more is taken to vary.


class Invariants:
    """The loop is in normal form, and its checks are branches. `are_apart` is of the arrays."""

    def __init__(self, loop: Loop, flow: Flow, addresses: Addresses, are_apart: bool) -> None:
        self.loop, self._flow, self._addresses = loop, flow, addresses
        self.blocks = sorted(loop.blocks, key=flow.ranks.__getitem__)
        self.code = [inst for block in self.blocks for inst in block]
        self._inside = set[Value](self.code)
        self.written = {x for inst in self.code if inst.op.writes for x in addresses.touched(inst)}
        # Whether memory changes only by this work-item's stores, and by the names that they use.
        self.has_plain_memory = are_apart and all(map(self._is_plain, self.code))
        self._depths: dict[Value, int] = {}
        for inst in self.code:
            if self._can_copy(inst) and all(map(self.__contains__, inst.operands)):
                depth = 1 + max((self._depths.get(x, 0) for x in inst.operands), default=0)
                if depth <= _MAX_DEPTH:
                    self._depths[inst] = depth
        self.counter = self._counter(loop.header)
        self._copies: dict[Value, Value] = {}

    def __contains__(self, value: object) -> bool:
        return value in self._depths or value not in self._inside

    def _is_plain(self, inst: Instruction) -> bool:
        roots = self._addresses.touched(inst)
        is_known = all(root.op in (Intrinsic.INPUT, Op.ALLOCA) for root in roots)
        return is_known and not (inst.op.synchronizes or inst.scope or orders_memory(inst))

    def _can_copy(self, inst: Instruction) -> bool:
        if inst.op is Op.LOAD:
            return self.has_plain_memory and self.written.isdisjoint(self._addresses.touched(inst))
        if inst.op in CAN_TRAP:
            return inst.op in DIVISIONS
        return inst.op.is_pure or inst.op in INDICES

    @contextmanager
    def preheader(self) -> Iterator[Builder]:
        """A builder for the code that is to run just before the loop. It is given out once."""
        header = self.loop.header
        (entry,) = self._flow.ways_in(header)
        yield (builder := Builder.replacing_terminator(self._flow.function, entry))
        builder.jump(header)
        header.replace_predecessor(entry, builder.block)

    def copy(self, builder: Builder, value: Value) -> Value:
        """It is right if the loop gets as far as to compute the value, and harmless if not."""
        if value not in self._inside:
            return value
        assert isinstance(value, Instruction)
        if value not in self._copies:
            operands = [self.copy(builder, operand) for operand in value.operands]
            twin = Instruction(value.op, value.type, operands, value.attribute, (), value.flags)
            if value.op is Op.LOAD:
                self._copies[value] = load_if(builder, self.is_safe(builder, value), twin)
                return self._copies[value]
            if value.op in DIVISIONS:
                is_zero = builder.compare(Predicate.EQ, operands[1], 0)
                twin.operands[1] = builder.select(is_zero, Constant(value.type, 1), operands[1])
            elif value.op in INDICES:
                twin.name = value.name  # So the facts hold of it.
            self._copies[value] = builder.insert(twin)
        return self._copies[value]

    def holds(self, builder: Builder, guard: Guard) -> Value:
        test = self.copy(builder, guard[0])
        return test if guard[1] else builder.xor(test, TRUE)

    def is_entered(self, builder: Builder, counter: Counter) -> Value:
        """Whether a loop with invariant ends, this or one inside it, makes any iteration."""
        start, stop = (self.copy(builder, x) for x in (counter.variable.start, counter.stop))
        return builder.compare(Predicate.SLT, start, stop)

    def is_safe(self, builder: Builder, access: Instruction) -> Value:
        """Whether its invariant address lies in its array. It does if the access is ever made."""
        tests, is_sure = [], True
        for source, guard in self._guards(self._flow.blocks[access]):
            counter = self._counter(source) if guard and guard[1] else None
            if guard and (counter or guard[0] in self):
                test = self.is_entered(builder, counter) if counter else self.holds(builder, guard)
                tests.append(test)
            else:
                is_sure = False  # An index may be in bounds only because of this guard.
        for index in () if is_sure else self._indices(pointer_of(access)):
            position, extent = (self.copy(builder, x) for x in (index, index.operands[1]))
            tests.append(builder.compare(Predicate.ULT, position, extent))
        return reduce(builder.and_, tests) if tests else TRUE

    def _counter(self, header: Block) -> Counter | None:
        """That of the loop with this header, if its ends are invariant."""
        body = self._flow.loops.get(header)
        counter = Loop(header, body).counter if body else None
        is_fixed = counter and counter.variable.start in self and counter.stop in self
        return counter if is_fixed else None

    def _guards(self, block: Block) -> Iterator[tuple[Block, Guard | None]]:
        """Those that an iteration has passed in a block, each with the block that tests it.

        None stands for the several ways into a join, as after an `or`.
        """
        while block is not self.loop.header:
            source, *others = self._flow.ways_in(block)
            if others:
                yield source, None
            elif guard := guard_of(source, block):
                yield source, guard
            block = self._flow.dominators[block]

    def behind(self, value: Value) -> list[Instruction]:
        """The instructions in the loop that compute an invariant value."""
        found = [value]
        for each in found:
            found += (x for x in each.operands if each in self._inside and x not in found)
        return [x for x in found if isinstance(x, Instruction) and x in self._inside]

    def _indices(self, pointer: Value) -> list[Value]:
        found = [pointer] * (pointer in self._inside)
        for value in found:
            if value.op not in INDICES:
                found += (x for x in value.operands if x in self._inside and x not in found)
        return [value for value in found if value.op in INDICES]


def load_if(builder: Builder, condition: Value, load: Instruction) -> Value:
    """Make the load if the condition holds, and else give zero."""
    if condition is TRUE:
        return builder.insert(load)
    before, (after,) = builder.block, builder.new_blocks("loaded")
    builder.continue_if(condition, after)
    loaded = builder.insert(load), builder.block
    builder.jump(after)
    builder.move_to(after)
    return builder.phi(loaded, (Constant(load.type), before))
