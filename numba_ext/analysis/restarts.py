"""What a work-item cannot do twice. Until it has done any of that, it can be started over."""

from collections.abc import Sequence

from numba_ext.analysis.updates.addresses import Addresses
from numba_ext.analysis.updates.recognition import orders_memory
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.values import Instruction


def unrepeatable(
    code: Sequence[Instruction], addresses: Addresses, are_apart: bool
) -> set[Instruction]:
    """Its prints, its atomics, and its writes to arrays that it may read.

    It starts its private memory afresh, and to any other array it writes the same again.
    """
    reads = (inst for inst in code if inst.op.reads)
    read = {root for inst in reads for root in addresses.touched(inst) if root.op is not Op.ALLOCA}
    are_apart &= all(root.op is Intrinsic.INPUT for root in read)

    def is_unrepeatable(inst: Instruction) -> bool:
        if inst.op is Intrinsic.PRINT or inst.op.synchronizes or orders_memory(inst):
            return True
        written = addresses.touched(inst) if inst.op.writes else ()
        return any(
            root.op is not Intrinsic.INPUT or (root in read if are_apart else bool(read))
            for root in written
            if root.op is not Op.ALLOCA
        )

    return set(filter(is_unrepeatable, code))
