"""Compute in 32 bits with the integers that come from a work-item's data, where they must fit.

Python's integers have 64 bits here, whatever an array holds. A vector has room for half as many of
those, and a GPU needs two instructions for each.
"""

from collections.abc import Container

from numba_ext.analysis.magnitudes import Magnitudes
from numba_ext.analysis.uniformity import computed_from_ids
from numba_ext.ir import graph
from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op
from numba_ext.ir.types import I32, I64
from numba_ext.ir.values import Block, Instruction, Value
from numba_ext.transforms.narrowing import truncated

_ARITHMETIC = (Op.ADD, Op.SUB, Op.MUL, Op.SELECT, Op.PHI)
_MODULAR = (*_ARITHMETIC, Op.AND, Op.OR, Op.XOR)  # No high bit of an operand changes a low one.


def narrow_small_integers(function: Function) -> None:
    """The ends of short loops must be constants by now."""
    function.sort_blocks()
    if not (loops := function.loops()):  # Without them, LLVM sees as much.
        return
    users = function.users()
    small = _small(function, users) | _only_low_bits_read(function, users, loops)
    compute_in_32_bits(function, small)


def _small(function: Function, users: graph.Graph[Instruction]) -> set[Instruction]:
    data = graph.reachable(users, (x for x in computed_from_ids(users) if x.op is Op.LOAD))
    wide = [x for x in data if x.op in (*_ARITHMETIC, Op.ICMP) and x.operands[-1].type is I64]
    if not wide:
        return set()
    size = Magnitudes(function)
    return {x for x in wide if max(map(size, x.operands if x.op is Op.ICMP else [x])) < 2**31}


def _only_low_bits_read(
    function: Function, users: graph.Graph[Instruction], headers: Container[Block]
) -> set[Instruction]:
    """As in a generator that works modulo 2**32, or a count that goes to an array of int32."""
    own = computed_from_ids(users)
    joins = (phi for block in function.blocks if block not in headers for phi in block.phis)
    data = graph.reachable(users, (x for x in own if x.op in (Op.PHI, Op.LOAD)))
    found = {
        inst
        for inst in data.union(joins)
        if inst.type is I64 and (inst.op in _MODULAR or (inst.op is Op.SHL and _is_below(inst, 32)))
    }
    ends = {x for x in function if x.op is Op.TRUNC or (x.op is Op.AND and _is_below(x, 2**32))}
    read = (x for x in found if any(user not in found and user not in ends for user in users[x]))
    needs = {x: [y for y in ys if y in found] for x, ys in function.dependencies().items()}
    return found - graph.reachable(needs, read, ends.__contains__)


def _is_below(inst: Instruction, limit: int) -> bool:
    """Whether its second operand is a constant from 0 up to that."""
    return (number := inst.operands[1].integer) is not None and 0 <= number < limit


def compute_in_32_bits(
    function: Function, small: Container[Instruction], exact: Container[Instruction] = ()
) -> None:
    """The blocks are in reverse postorder. Those that are `exact` do not overflow in 32 bits."""
    lows: dict[Value, Value] = {}

    def low(builder: Builder, value: Value) -> Value:
        return lows.get(value) or truncated(builder, value)

    # Each keeps its identity, as the extension of its new twin.
    phis: list[Instruction] = []
    for block in function.blocks:
        old, extensions, block.instructions = block.instructions, list[Instruction](), []
        builder = Builder(function, block)
        for inst in old:
            if inst.op is not Op.PHI:
                block.instructions += extensions
                extensions.clear()
            if inst not in small:
                builder.insert(inst)
            elif inst.op is Op.ICMP:
                inst.operands = [low(builder, value) for value in inst.operands]
                builder.insert(inst)
            else:
                is_phi = inst.op is Op.PHI
                operands = inst.operands if is_phi else [low(builder, x) for x in inst.operands]
                twin = Instruction(inst.op, I32, operands, blocks=inst.blocks)
                lows[inst], twin.flags = builder.insert(twin), ("nsw",) * (inst in exact)
                phis += [twin] * is_phi
                inst.op, inst.operands, inst.blocks, inst.flags = Op.SEXT, [lows[inst]], [], ()
                extensions.append(inst)
    homes: dict[Value, Block] = {inst: block for block in function.blocks for inst in block}
    for phi in phis:
        # Each is truncated once, where it is made, so that equal operands stay equal.
        for value in (value for value in phi.operands if value not in lows):
            builder = Builder.before_terminator(function, homes.get(value, function.entry))
            lows[value] = truncated(builder, value)
        phi.operands = [lows[value] for value in phi.operands]
