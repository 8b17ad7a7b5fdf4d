"""Give a range of one dimension two, where the kernel divides its id into a row and a column.

The range must be whole rows. It takes two steps, since a report names the id that the user knows.
"""

from numba_ext.analysis.mapping.rows import divides_id, row_length
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import I64
from numba_ext.ir.values import Instruction, Value

_ROW, _COLUMN = 1, 2


def name_rows(function: Function) -> None:
    """Make the row and the column further ids. No instruction moves, so all facts still hold."""
    length, ids = row_length(function), dict[Value, int]()
    for inst in function:
        if divides_id(inst) and inst.operands[1] == length:
            ids[inst] = _COLUMN if inst.op is Intrinsic.MODULO else _ROW
    for inst in function:
        if inst.op is Op.SUB and inst.operands[0].op is Intrinsic.GLOBAL_ID:
            start = inst.operands[1]
            factors = [value for value in start.operands if value != length]
            if start.op is Op.MUL and [ids.get(value) for value in factors] == [_ROW]:
                ids[inst] = _COLUMN
    for inst in function:
        if inst in ids:
            inst.op, inst.operands, inst.flags = Intrinsic.GLOBAL_ID, [], ()
            inst.attribute = ids[inst]


def split_rows(function: Function) -> None:
    """Afterwards they are its only ids, and the first is computed from them."""

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op is not Intrinsic.GLOBAL_ID:
            return None
        if inst.attribute:
            return builder.emit(Intrinsic.GLOBAL_ID, I64, attribute=inst.attribute - 1)
        row, column = (builder.emit(Intrinsic.GLOBAL_ID, I64, attribute=d) for d in (0, 1))
        length = builder.input(Input(InputKind.EXTENT, 1))
        return builder.add(builder.binary(Op.MUL, row, length, "nsw"), column, "nsw")

    rewrite(function, rule)
