"""Ids, barriers and shuffles. A work-group is a block, and a sub-group a warp."""

from collections.abc import Sequence
from functools import reduce

from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import IDS, Intrinsic, Ordering
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import BOOL, I32, I64, VOID
from numba_ext.ir.values import FALSE, Constant, Instruction, Value
from numba_ext.kernel_api import MemoryOrder, MemoryScope

WARP_SIZE = 32


def lower_ids(function: Function, ndim: int) -> None:
    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op in IDS:
            return builder.emit(Op.ZEXT, I64, _id(builder, inst, "xyz"[ndim - 1 - inst.attribute]))
        match inst.op:
            case Intrinsic.HIDDEN_ZERO:  # It hides code from the drivers of CPUs.
                return Constant(I64, 0)
            case Intrinsic.SUB_GROUP_LOCAL_ID:
                return _register(builder, "laneid")
            case Intrinsic.SUB_GROUP_ID:
                return _warp_id(builder, ndim)
            case Intrinsic.SUB_GROUP_SIZE:
                return _warp_size(builder, ndim)
            case Intrinsic.SUB_GROUP_MAX_SIZE:
                return Constant(I32, WARP_SIZE)
            case Intrinsic.SUB_GROUP_COUNT:
                rounded_up = builder.add(_block_size(builder, ndim), WARP_SIZE - 1)
                return builder.binary(Op.UDIV, rounded_up, WARP_SIZE)
        return None

    rewrite(function, rule)


def lower_collectives(function: Function, ndim: int) -> None:
    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op is Intrinsic.SHUFFLE:
            return _shuffle(builder, _lane_mask(builder, ndim), *inst.operands)
        if inst.op is Intrinsic.VOTE:
            return _vote(builder, _lane_mask(builder, ndim), inst.operands)
        if inst.op is not Intrinsic.BARRIER:
            return None
        # A barrier orders memory for those who wait at it. Others need a fence on each side.
        scope, fence, _ = inst.attribute
        ordering = Ordering(MemoryOrder.SEQ_CST, fence)
        if fence > scope:
            builder.emit(Intrinsic.FENCE, VOID, attribute=ordering)
        if scope is MemoryScope.SUB_GROUP:
            barrier = builder.call("llvm.nvvm.bar.warp.sync", VOID, _lane_mask(builder, ndim))
        else:
            barrier = builder.call("llvm.nvvm.barrier.cta.sync.aligned.all", VOID, Constant(I32, 0))
        if fence > scope:
            builder.emit(Intrinsic.FENCE, VOID, attribute=ordering)
        return barrier

    rewrite(function, rule)


def _register(builder: Builder, name: str) -> Value:
    return builder.call(f"llvm.nvvm.read.ptx.sreg.{name}", I32)


def _id(builder: Builder, inst: Instruction, axis: str) -> Value:
    """One submission has fewer than 2**31 items, so 32 bits are enough."""
    if inst.op is not Intrinsic.GLOBAL_ID:
        return _register(
            builder, f"tid.{axis}" if inst.op is Intrinsic.LOCAL_ID else f"ctaid.{axis}"
        )
    block, size, thread = (
        _register(builder, f"{name}.{axis}") for name in ("ctaid", "ntid", "tid")
    )
    return builder.add(builder.binary(Op.MUL, block, size, "nuw", "nsw"), thread, "nuw", "nsw")


def _block_size(builder: Builder, ndim: int) -> Value:
    return reduce(builder.mul, [_register(builder, f"ntid.{axis}") for axis in "xyz"[:ndim]])


def _warp_id(builder: Builder, ndim: int) -> Value:
    """Warps are runs of linear ids. The register `warpid` is no use: it may change at any time."""
    slowest, *others = reversed("xyz"[:ndim])
    linear = _register(builder, f"tid.{slowest}")
    for axis in others:
        row = builder.mul(linear, _register(builder, f"ntid.{axis}"))
        linear = builder.add(row, _register(builder, f"tid.{axis}"))
    return builder.binary(Op.UDIV, linear, WARP_SIZE)


def _warp_size(builder: Builder, ndim: int) -> Value:
    """A block's last warp may be partial."""
    rest = builder.sub(_block_size(builder, ndim), builder.mul(_warp_id(builder, ndim), WARP_SIZE))
    return builder.select(builder.compare(Predicate.ULT, rest, WARP_SIZE), rest, WARP_SIZE)


def _lane_mask(builder: Builder, ndim: int) -> Value:
    missing = builder.sub(Constant(I32, WARP_SIZE), _warp_size(builder, ndim))
    return builder.binary(Op.LSHR, Constant(I32, -1), missing)


def _vote(builder: Builder, mask: Value, ballots: Sequence[Value]) -> Value:
    return builder.bits(
        *(
            ballot
            if ballot == FALSE
            else builder.call("llvm.nvvm.vote.any.sync", BOOL, mask, ballot)
            for ballot in ballots
        )
    )


def _shuffle(builder: Builder, mask: Value, value: Value, lane: Value) -> Value:
    """The instruction moves 32 bits."""

    def move(word: Value) -> Value:
        last_lane = Constant(I32, WARP_SIZE - 1)
        return builder.call("llvm.nvvm.shfl.sync.idx.i32", I32, mask, word, lane, last_lane)

    if value.type.size == I32.size:
        return builder.emit(Op.BITCAST, value.type, move(builder.emit(Op.BITCAST, I32, value)))
    bits = builder.emit(Op.BITCAST, I64, value)
    low, high = (
        builder.emit(Op.ZEXT, I64, move(builder.emit(Op.TRUNC, I32, half)))
        for half in (bits, builder.binary(Op.LSHR, bits, 32))
    )
    return builder.emit(Op.BITCAST, value.type, builder.or_(low, builder.binary(Op.SHL, high, 32)))
