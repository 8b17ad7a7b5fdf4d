"""SYCL's memory orders and scopes as SPIR-V's operands, and the fence."""

from enum import IntEnum
from typing import TypeVar

from llvmlite import ir

from numba_ext import kernel_api
from numba_ext.kernel_api import MemoryOrder, MemoryScope
from numba_ext.target.codegen import I32, VOID, Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.registry import builtin
from numba_ext.target.values import NONE, Value

Flag = TypeVar("Flag", bound=IntEnum)

_SCOPES = {
    MemoryScope.SYSTEM: 0,
    MemoryScope.DEVICE: 1,
    MemoryScope.WORK_GROUP: 2,
    MemoryScope.SUB_GROUP: 3,
    MemoryScope.WORK_ITEM: 4,
}
_ORDERS = {
    MemoryOrder.ACQUIRE: 0x2,
    MemoryOrder.CONSUME_UNSUPPORTED: 0x2,
    MemoryOrder.RELEASE: 0x4,
    MemoryOrder.ACQ_REL: 0x8,
    MemoryOrder.SEQ_CST: 0x10,
}
_LOCAL_AND_GLOBAL_MEMORY = 0x100 | 0x200


def known_flag(cg: Codegen, value: Value, kind: type[Flag]) -> Flag:
    try:
        return kind(cg.known(value, f"the {kind.__name__}"))
    except ValueError as error:
        raise Refusal(str(error), ValueError) from None


def scope_operand(scope: MemoryScope) -> ir.Constant:
    return I32(_SCOPES[scope])


def order_operand(order: MemoryOrder) -> ir.Constant:
    return I32(0 if order is MemoryOrder.RELAXED else _ORDERS[order] | _LOCAL_AND_GLOBAL_MEMORY)


@builtin(kernel_api.atomic_fence)
def _fence(cg: Codegen, memory_order: Value, memory_scope: Value) -> Value:
    order = known_flag(cg, memory_order, MemoryOrder)
    scope = known_flag(cg, memory_scope, MemoryScope)
    if order is not MemoryOrder.RELAXED:
        cg.spirv("MemoryBarrier", VOID, scope_operand(scope), order_operand(order))
    return NONE
