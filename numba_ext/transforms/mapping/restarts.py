"""Take apart a kernel that has a fast copy, and an exact one in which a work-item starts over."""

from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.values import Block


def _restart_block(function: Function) -> Block | None:
    return next((x for x in function.blocks if x.first.op is Intrinsic.RESTART), None)


def keep_fast_copy(function: Function) -> None:
    """A restart then looks like a failure."""
    if block := _restart_block(function):
        block.instructions = []
        Builder(function, block).unreachable()
    function.sort_blocks()


def keep_exact_copy(function: Function) -> None:
    if block := _restart_block(function):
        Builder.replacing_terminator(function, function.entry).jump(block)
        function.sort_blocks()
