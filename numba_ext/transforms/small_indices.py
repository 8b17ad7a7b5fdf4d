"""Compute ids, counters and offsets in 32 bits, where the sizes of a launch show that they fit.

A GPU's registers have 32 bits. It needs two instructions for a sum or a comparison of 64, and three
or more for a product.
"""

from numba_ext.analysis.bounds.widths import Widths
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op
from numba_ext.ir.types import I32, I64
from numba_ext.ir.values import Instruction, Value
from numba_ext.transforms.simplify import eliminate_common_subexpressions
from numba_ext.transforms.small_integers import compute_in_32_bits


def narrow_indices(function: Function, assumptions: Assumptions, is_padded: bool) -> None:
    eliminate_common_subexpressions(function)  # So the test for padding limits each read of an id.
    widths = Widths(function, assumptions, is_padded)

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        """Even a product that needs 64 bits is one instruction, if its factors are extended."""
        if inst not in widths.inputs:
            return None
        return builder.emit(
            Op.SEXT, I64, builder.emit(Op.TRUNC, I32, builder.input(inst.attribute))
        )

    rewrite(function, rule)
    compute_in_32_bits(function, widths.small, widths.exact)
