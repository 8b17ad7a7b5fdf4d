"""Make private and local arrays start as zeros, unless a fact says that nobody would notice."""

from collections.abc import Set

from numba_ext.ir.assumptions import Fact, Property
from numba_ext.ir.builder import NOTHING, Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import Barrier, Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import I64, LOCAL_POINTER, VOID, Array
from numba_ext.ir.values import Constant, Instruction, Value
from numba_ext.kernel_api import MemoryScope
from numba_ext.transforms.mapping.loops import counted_loop


def recognize_clears(function: Function) -> None:
    """The front end clears private memory with `memset`, through which LLVM can see.

    LLVM has by now put the arrays that it can in registers. The others get a `CLEAR`.
    """

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op is not Op.CALL or not inst.attribute.startswith("llvm.memset."):
            return None
        array, byte, size, _ = inst.operands
        if array.op is not Op.ALLOCA or byte.integer != 0:
            return None
        if size.integer != array.attribute.type.size:
            return None
        element = whole = array.attribute.type
        while isinstance(element, Array):
            element = element.element
        count = Constant(I64, whole.size // element.size)
        return builder.emit(Intrinsic.CLEAR, VOID, array, count, Constant(element))

    if any(inst.op is Op.ALLOCA for inst in function):
        rewrite(function, rule)


def remove_needless_clears(function: Function, facts: Set[Fact]) -> None:
    def is_needless(inst: Instruction) -> bool:
        array = inst.operands[0] if inst.op is Intrinsic.CLEAR else None
        return isinstance(array, Instruction) and Fact(array.name, Property.WRITTEN_FIRST) in facts

    function.replace({inst: NOTHING for inst in function if is_needless(inst)})


def lower_clears(function: Function, ndim: int) -> None:
    """A work-group clears its local memory together, in the entry block, and then waits."""
    clears = [inst for inst in function if inst.op is Intrinsic.CLEAR]
    local = [inst for inst in clears if inst.operands[0].type is LOCAL_POINTER]

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op is not Intrinsic.CLEAR:
            return None
        first: Value = Constant(I64, 0)
        step: Value = Constant(I64, 1)
        for d in range(ndim if inst in local else 0):
            size = builder.input(Input(InputKind.LOCAL_SIZE, d))
            own = builder.emit(Intrinsic.LOCAL_ID, I64, attribute=d)
            first, step = builder.add(builder.mul(first, size), own), builder.mul(step, size)
        array, count, zero = inst.operands
        _fill(builder, array, count, zero, first, step)
        if inst in local[-1:]:
            together = Barrier(MemoryScope.WORK_GROUP, MemoryScope.WORK_GROUP)
            builder.emit(Intrinsic.BARRIER, VOID, attribute=together)
        return NOTHING

    if clears:
        # Private memory must be allocated in the entry block, which the loops will cut short.
        function.entry.instructions.sort(key=lambda inst: inst.op is not Op.ALLOCA)
        rewrite(function, rule)


def _fill(
    builder: Builder, array: Value, count: Value, zero: Value, first: Value, step: Value
) -> None:
    with counted_loop(builder, count, first, step, "clearing") as position:
        builder.store(zero, builder.element(array, zero.type, position))
