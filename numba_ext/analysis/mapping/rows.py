"""Find a range of one dimension that stands for two, as in `i, j = divmod(id, width)`."""

from numba_ext.analysis.mapping.sampling import inputs_behind
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import DIVISIONS, Intrinsic
from numba_ext.ir.values import Instruction, Value


def divides_id(inst: Instruction) -> bool:
    return inst.op in DIVISIONS and inst.operands[0].op is Intrinsic.GLOBAL_ID


def row_length(function: Function) -> Value | None:
    """What it divides its id by, if that is the same throughout a launch. A modulus comes first."""
    divisions = sorted(filter(divides_id, function), key=lambda x: x.op is not Intrinsic.MODULO)
    divisors = (inst.operands[1] for inst in divisions)
    return next((value for value in divisors if inputs_behind([value]) is not None), None)
