"""The arrays that a kernel only adds to, or updates in another way whose order does not matter."""

from collections import defaultdict
from typing import NamedTuple

from numba_ext.analysis.failures import may_trap
from numba_ext.analysis.mapping.effects import is_blind_update
from numba_ext.analysis.updates.addresses import Addresses, argument_of, decompose
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Combiner, Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import GLOBAL_POINTER, Pointer, Type
from numba_ext.ir.values import Instruction
from numba_ext.kernel_api import MemoryOrder

_ORDER_MATTERS = (Combiner.EXCHANGE, Combiner.FLOAT16_ADD, Combiner.BFLOAT16_ADD)


class Sum(NamedTuple):
    """All the accesses of one array."""

    argument: int
    combiner: Combiner  # It joins two partial results. The updates may also subtract.
    type: Type
    updates: list[Instruction]
    # If it only counts: the work-items that a count of one byte has room for. Otherwise 0.
    items_per_byte: int

    @property
    def bins_per_register(self) -> int:
        """Counts are kept as the bytes of 32 bits."""
        return 4 if self.items_per_byte else 1

    @property
    def is_by_elements(self) -> bool:
        """Whether its addresses move in whole numbers, as they may not in a struct's field."""
        terms = (term for update in self.updates for term in decompose(update.operands[0]).terms)
        return all(size % self.type.size == 0 for _, size in terms)


def find_sums(function: Function) -> list[Sum]:
    """In a function without dead code, whose arrays do not overlap.

    No work-item can tell when such an update happens, unless the kernel orders memory.
    """
    users, addresses = function.users(), Addresses(function)
    accesses = defaultdict[int | None, list[Instruction]](list)
    for inst in function:
        if (
            inst.op.synchronizes
            and getattr(inst.attribute, "order", None) is not MemoryOrder.RELAXED
        ):
            return []
        if inst.op is Op.INTTOPTR or (
            inst.op is Op.STORE and isinstance(inst.operands[0].type, Pointer)
        ):
            return []
        for argument in set(map(argument_of, addresses.touched(inst))):
            accesses[argument].append(inst)
    sums = []
    for argument, found in accesses.items():
        if argument is not None and all(_is_direct_update(x, users) for x in found):
            (combiner, type), *others = {(_joiner(x.attribute.combiner), x.type) for x in found}
            if not others and combiner not in _ORDER_MATTERS:
                sums.append(Sum(argument, combiner, type, found, _items_per_byte(function, found)))
    return sums


def _items_per_byte(function: Function, updates: list[Instruction]) -> int:
    steps = [x.operands[1].integer or 0 for x in updates if x.attribute.combiner is Combiner.ADD]
    if len(steps) < len(updates) or min(steps) < 1:
        return 0
    looped = {inst for body in function.loops().values() for block in body for inst in block}
    return 255 // sum(steps) if looped.isdisjoint(updates) else 0


def _is_direct_update(inst: Instruction, users: graph.Graph[Instruction]) -> bool:
    if not is_blind_update(inst, users):
        return False
    pointer = inst.operands[0]
    return pointer.type is GLOBAL_POINTER and decompose(pointer).base.op is Intrinsic.INPUT


def _joiner(combiner: Combiner) -> Combiner:
    return Combiner.ADD if combiner is Combiner.SUB else combiner


def address_code(update: Instruction) -> list[Instruction] | None:
    """What computes its address, in order, if that needs only inputs and ids, and cannot trap."""
    needs: dict[Instruction, list[Instruction]] = {}
    waiting = [pointer := update.operands[0]]
    assert isinstance(pointer, Instruction)
    for inst in waiting:
        if isinstance(inst, Instruction) and inst not in needs:
            if not inst.op.is_pure or may_trap(inst):
                return None
            needs[inst] = [value for value in inst.operands if isinstance(value, Instruction)]
            waiting += needs[inst]
    return graph.postorder(needs, [pointer])


def dimensions_of(code: list[Instruction]) -> set[int]:
    return {inst.attribute for inst in code if inst.op is Intrinsic.GLOBAL_ID}
