"""The accesses at which neighbouring work-items may be anywhere in an array."""

from numba_ext.analysis.uniformity import computed_from_ids
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import INDICES
from numba_ext.ir.ops import Op
from numba_ext.ir.types import I64
from numba_ext.ir.values import Instruction, Value

# The low bits of their results depend on the low bits of their operands alone.
MODULAR = (Op.ADD, Op.SUB, Op.MUL, Op.SELECT)


def gathering(function: Function) -> set[Instruction]:
    """The addresses and the indices that come from each item's own floats or narrow integers."""
    sources = [inst for inst in function if _is_widened(inst)]
    if not sources:
        return set()
    users = function.users()
    own = computed_from_ids(users).intersection(sources)

    def ends(inst: Instruction) -> bool:
        return inst not in own and not (inst.type is I64 and inst.op in (*MODULAR, *INDICES))

    found = graph.reachable(users, own, ends)
    return {x for x in found if x.op in INDICES or (x.op is Op.GEP and len(x.operands) == 2)}


def _is_widened(inst: Instruction) -> bool:
    is_extended = inst.op in (Op.SEXT, Op.ZEXT) and inst.operands[0].op is Op.LOAD
    return inst.type is I64 and (is_extended or inst.op is Op.FPTOSI)


def summands(value: Value) -> list[Value]:
    """Those of an offset, which has one for each axis."""
    found: list[Value] = []
    while value.op is Op.ADD and len(found) < 8:
        value, last = value.operands
        found.append(last)
    return [value, *found]
