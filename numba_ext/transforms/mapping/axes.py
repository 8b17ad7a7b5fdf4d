"""Change the order of a range's dimensions."""

from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.schedule import Schedule


def reorder_axes(function: Function, schedule: Schedule) -> None:
    positions = {axis.dimension: position for position, axis in enumerate(schedule.axes)}
    for inst in function:
        if inst.op is Intrinsic.GLOBAL_ID:
            inst.attribute = positions[inst.attribute]
