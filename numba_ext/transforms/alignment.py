"""Show the optimiser how accesses are aligned, and which of them are neighbours.

The parameters declare the alignment of the arrays. With all that, LLVM merges neighbouring loads or
stores into one of up to 16 bytes.
"""

from collections import Counter
from collections.abc import Hashable, Mapping

from numba_ext.analysis.updates.addresses import Addresses, pointer_of
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input
from numba_ext.ir.ops import Op
from numba_ext.ir.types import GLOBAL_POINTER, I64, Float, Integer
from numba_ext.ir.values import Instruction, Value
from numba_ext.transforms.simplify import eliminate_common_subexpressions


def show_multiples(function: Function, multiples: Mapping[Input, int]) -> None:
    """It clears low bits that are zero already. Unlike a mask, shifts keep a number's interval."""

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.input not in multiples or inst.type is not I64:
            return None
        bits = multiples[inst.attribute].bit_length() - 1
        quotient = builder.binary(Op.ASHR, builder.input(inst.attribute), bits)
        return builder.binary(Op.SHL, quotient, bits)

    rewrite(function, rule)


def share_addresses(function: Function) -> None:
    """Within a block, add a constant to an earlier access's address where that gives the same.

    LLVM would rearrange the sums of each, and then lose sight of their distances.
    """
    eliminate_common_subexpressions(function)
    addresses, earlier = Addresses(function), dict[Hashable, tuple[Value, int]]()

    def rule(builder: Builder, inst: Instruction) -> None:
        if inst.op not in (Op.LOAD, Op.STORE) or pointer_of(inst).type is not GLOBAL_POINTER:
            return
        is_store, ((base, terms), offset) = inst.op is Op.STORE, addresses.expanded(inst)
        type = inst.operands[0].type if is_store else inst.type
        if not isinstance(type, Integer | Float):
            return
        key = builder.block, type, offset % type.size, base, frozenset(Counter(terms).items())
        pointer, start = earlier.setdefault(key, (pointer_of(inst), offset))
        if pointer is not pointer_of(inst):
            inst.operands[is_store] = builder.element(pointer, type, (offset - start) // type.size)

    rewrite(function, rule)
