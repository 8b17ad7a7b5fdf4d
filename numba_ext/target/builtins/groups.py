"""Sub-groups, and the barrier."""

from functools import partial

from numba.core import types

from numba_ext import kernel_api
from numba_ext.kernel_api import MemoryOrder, MemoryScope
from numba_ext.target.builtins.ids import Group, NdItem
from numba_ext.target.builtins.ordering import known_flag, order_operand, scope_operand
from numba_ext.target.codegen import I32, I64, VOID, Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.registry import attribute, builtin, method
from numba_ext.target.values import NONE, Constant, Record, Scalar, Value

_WORK_GROUP = Constant(MemoryScope.WORK_GROUP)


class SubGroup(Record):
    pass


def _query(variable: str, cg: Codegen, _: Value | None = None) -> Scalar:
    return Scalar(types.int64, cg.builder.zext(cg.spirv(f"BuiltIn{variable}", I32), I64))


_QUERIES = {
    "get_local_id": "SubgroupLocalInvocationId",
    "get_local_range": "SubgroupSize",
    "get_max_local_range": "SubgroupMaxSize",
    "get_group_id": "SubgroupId",
    "get_group_range": "NumSubgroups",
}
for _name, _variable in _QUERIES.items():
    method(SubGroup, _name)(partial(_query, _variable))


@method(NdItem, "get_sub_group")
def _sub_group(cg: Codegen, _: NdItem) -> Value:
    return SubGroup()


@attribute(SubGroup, "leader")
def _leader(cg: Codegen, _: SubGroup) -> Value:
    lane = _query(_QUERIES["get_local_id"], cg)
    return Scalar(types.boolean, cg.builder.icmp_signed("==", lane.ir, I64(0)))


def scope_of(group: Value, caller: str) -> MemoryScope:
    if not isinstance(group, Group | SubGroup):
        raise Refusal(f"{caller}() takes a Group or a SubGroup, not {group}", TypeError)
    return MemoryScope.WORK_GROUP if isinstance(group, Group) else MemoryScope.SUB_GROUP


@builtin(kernel_api.group_barrier)
def _barrier(cg: Codegen, group: Value, fence_scope: Value = _WORK_GROUP) -> Value:
    members = scope_of(group, "group_barrier")
    fenced = max(members, known_flag(cg, fence_scope, MemoryScope))
    operands = scope_operand(members), scope_operand(fenced), order_operand(MemoryOrder.SEQ_CST)
    cg.spirv("ControlBarrier", VOID, *operands)
    return NONE
