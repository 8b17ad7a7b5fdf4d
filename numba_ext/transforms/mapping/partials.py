"""Partial results of a sum, in registers and in bins.

One that is as it started is skipped at the end, so an element that no work-item has updated is
never touched.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from numba_ext.analysis.mapping.sums import Sum
from numba_ext.analysis.updates.addresses import decompose
from numba_ext.ir.builder import Builder
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import Combiner, Intrinsic, Update
from numba_ext.ir.ops import Allocation, Op, Predicate
from numba_ext.ir.schedule import Bins, Schedule
from numba_ext.ir.types import (
    GLOBAL_POINTER,
    I32,
    I64,
    LOCAL_POINTER,
    PRIVATE_POINTER,
    Array,
    Integer,
)
from numba_ext.ir.values import Constant, Value
from numba_ext.kernel_api import MemoryOrder, MemoryScope
from numba_ext.transforms.mapping.loops import ONE, ZERO, counted_loop, only_if

_OPERATIONS = {
    Combiner.ADD: Op.ADD,
    Combiner.SUB: Op.SUB,
    Combiner.AND: Op.AND,
    Combiner.OR: Op.OR,
    Combiner.XOR: Op.XOR,
    Combiner.FADD: Op.FADD,
}
_KEEPS_FIRST = {
    Combiner.SMIN: Predicate.SLT,
    Combiner.SMAX: Predicate.SGT,
    Combiner.UMIN: Predicate.ULT,
    Combiner.UMAX: Predicate.UGT,
}
_FIRST_BINS = 1 << 16  # Tells our local memory from the kernel's own.


class BinArray:
    """The bins of one array. They lie as its elements do, from the first."""

    def __init__(self, builder: Builder, total: Sum, bins: Bins, schedule: Schedule) -> None:
        capacity = bins.capacity
        self.total, self._capacity, self._is_shared = total, capacity, schedule.shares_bins
        self._first: Value = ZERO  # Of the bins that this thread clears and flushes.
        self._step: Value = ONE
        if self._is_shared:
            memory = Input(
                InputKind.LOCAL_MEMORY, capacity * total.type.size, _FIRST_BINS + total.argument
            )
            self._bins = builder.input(memory, LOCAL_POINTER)
            for position in range(len(schedule.axes)):
                size = builder.input(Input(InputKind.LOCAL_SIZE, position))
                own = builder.emit(Intrinsic.LOCAL_ID, I64, attribute=position)
                self._first = builder.add(builder.mul(self._first, size), own)
                self._step = builder.mul(self._step, size)
        else:
            allocation = Allocation(Array(capacity, total.type), total.type.size)
            self._bins = builder.emit(Op.ALLOCA, PRIVATE_POINTER, attribute=allocation)
        self.is_packed = bins.in_registers and total.bins_per_register > 1
        count = len(range(0, capacity, total.bins_per_register)) * bins.in_registers
        self._empty = Constant(I32, 0) if self.is_packed else identity(total)
        self._registers = [builder.variable(self._empty, "bin") for _ in range(count)]
        self._array = builder.input(Input(InputKind.DATA, total.argument), GLOBAL_POINTER)
        self._offset = builder.input(Input(InputKind.OFFSET, total.argument))

    def clear(self, builder: Builder) -> None:
        with counted_loop(builder, Constant(I64, self._capacity), self._first, self._step) as k:
            builder.store(identity(self.total), builder.element(self._bins, self.total.type, k))

    def update(self, builder: Builder, combiner: Combiner, pointer: Value, operand: Value) -> None:
        place: Value = builder.sub(ZERO, self._offset)
        for index, size in decompose(pointer).terms:
            place = builder.add(place, builder.mul(index, size // operand.type.size))
        if self._registers:
            # An optimiser would compare in 64 bits again, and turn the choice of a constant to add
            # into arithmetic on masks. Both take vector code several times as long.
            place = _hidden(builder, builder.emit(Op.TRUNC, I32, place))
            if self.is_packed:
                shift = builder.mul(builder.and_(place, 3), 8)
                operand = builder.binary(Op.SHL, Constant(I32, operand.integer), shift)
                place = builder.binary(Op.LSHR, place, 2)
            elif operand.integer is not None:
                operand = _hidden(builder, operand)
            for k, slot in enumerate(self._registers):
                old = builder.load(operand.type, slot)
                new = _combined(builder, combiner, old, operand)
                is_hit = builder.compare(Predicate.EQ, place, k)
                builder.store(builder.select(is_hit, new, old), slot)
            return
        pointer = builder.element(self._bins, operand.type, place)
        if self._is_shared:
            update_atomically(builder, combiner, pointer, operand, MemoryScope.WORK_GROUP)
        else:
            combine(builder, combiner, pointer, operand)

    def unpack(self, builder: Builder) -> None:
        """Move the counts from the bytes of the registers to the bins, before one can overflow."""
        type, words = self.total.type, [builder.load(I32, slot) for slot in self._registers]
        for k in range(self._capacity):
            count = builder.and_(builder.binary(Op.LSHR, words[k // 4], k % 4 * 8), 255)
            count = count if type is I32 else builder.emit(Op.ZEXT, type, count)
            combine(builder, Combiner.ADD, builder.element(self._bins, type, k), count)
        for slot in self._registers:
            builder.store(self._empty, slot)

    def flush(self, builder: Builder) -> None:
        total = self.total
        for n, slot in enumerate(() if self.is_packed else self._registers):
            place = builder.element(self._bins, total.type, n)
            builder.store(builder.load(total.type, slot), place)
        with (
            counted_loop(builder, Constant(I64, self._capacity), self._first, self._step) as k,
            if_changed(builder, total, builder.element(self._bins, total.type, k)) as partial,
        ):
            pointer = builder.element(self._array, total.type, builder.add(k, self._offset))
            update_atomically(builder, total.combiner, pointer, partial, scope_of(total))


def _hidden(builder: Builder, number: Value) -> Value:
    zero = builder.emit(Intrinsic.HIDDEN_ZERO, I64)
    return builder.xor(number, zero if number.type is I64 else builder.emit(Op.TRUNC, I32, zero))


def identity(total: Sum) -> Constant:
    top = 1 << 8 * total.type.size - 1
    numbers = {
        Combiner.FADD: -0.0,
        Combiner.AND: -1,
        Combiner.UMIN: -1,
        Combiner.SMIN: top - 1,
        Combiner.SMAX: -top,
    }
    return Constant(total.type, numbers.get(total.combiner, 0))


@contextmanager
def if_changed(builder: Builder, total: Sum, slot: Value) -> Iterator[Value]:
    partial, word = builder.load(total.type, slot), Integer(8 * total.type.size)
    if total.combiner is Combiner.FADD:  # Adding +0.0 changes a -0.0.
        bits, start = builder.emit(Op.BITCAST, word, partial), Constant(word, 1 << word.bits - 1)
    else:
        bits, start = partial, identity(total)
    with only_if(builder, builder.compare(Predicate.NE, bits, start)):
        yield partial


def combine(builder: Builder, combiner: Combiner, slot: Value, operand: Value) -> None:
    builder.store(_combined(builder, combiner, builder.load(operand.type, slot), operand), slot)


def _combined(builder: Builder, combiner: Combiner, x: Value, y: Value) -> Value:
    if combiner in _KEEPS_FIRST:
        return builder.select(builder.compare(_KEEPS_FIRST[combiner], x, y), x, y)
    flags = ["contract"] * (combiner is Combiner.FADD)  # It must not forbid fastmath.
    return builder.binary(_OPERATIONS[combiner], x, y, *flags)


def scope_of(total: Sum) -> MemoryScope:
    return max(MemoryScope.DEVICE, *(update.attribute.scope for update in total.updates))


def update_atomically(
    builder: Builder, combiner: Combiner, pointer: Value, operand: Value, scope: MemoryScope
) -> None:
    update = Update(combiner, MemoryOrder.RELAXED, scope)
    builder.emit(Intrinsic.ATOMIC_UPDATE, operand.type, pointer, operand, attribute=update)
