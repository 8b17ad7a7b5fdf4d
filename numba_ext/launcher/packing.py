"""The value of each input of a kernel, in the form that dpctl submits."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import dpctl
import dpctl.memory
import numpy as np

from numba_ext.forms import derived, tuning
from numba_ext.forms.entry import Parameter
from numba_ext.forms.markers import Input
from numba_ext.forms.program import Program
from numba_ext.forms.prover import Claims
from numba_ext.kernel_api import LocalAccessor
from numba_ext.launcher.arguments import Leaves
from numba_ext.launcher.geometry import Sizes

Reader = Callable[[Leaves], Any]

C_TYPES: dict[str, Any] = {
    "i64": ctypes.c_longlong,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}

# The numbers that may differ between two launches that have the same key.
VARYING = ("offset", "value", "real", "imag", "derived")


class Inputs:
    """Reads the numbers that one launch provides."""

    def __init__(self, program: Program, extents: Sizes, group: Sizes) -> None:
        self.program, self.extents, self.group = program, extents, group

    def reader(self, source: Input) -> Reader:
        kind, number, axis = source
        match kind:
            case "value":
                return lambda leaves: _machine_number(leaves[number])
            case "real" | "imag":
                return lambda leaves: float(getattr(leaves[number], kind))
            case "shape":
                return lambda leaves: leaves[number].shape[axis]
            case "stride":
                return lambda leaves: leaves[number].strides[axis]
            case "offset":
                return lambda leaves: leaves[number]._element_offset
            case "derived":
                return derived.evaluator(self.program.derived[number], self.reader)
        extent, size = self.extents[number], self.group[number]
        sizes = {"global_size": extent, "local_size": size, "group_count": extent // size}
        value = sizes.get(kind, 0)  # The offsets are zero unless the launch is split.
        return lambda _: value

    def pins(self, leaves: Leaves) -> Claims:
        def is_local(source: Input) -> bool:
            return source.kind == "shape" and isinstance(leaves[source.number], LocalAccessor)

        inputs = ((source, is_local(source)) for source in self.program.traits.inputs)
        return tuning.pins(inputs, lambda source: self.reader(source)(leaves))

    def packer(self, parameter: Parameter) -> Reader:
        wrap, read = C_TYPES[parameter.kind], self.reader(parameter.source)
        return lambda leaves: wrap(read(leaves))


def spill_packer(packers: Sequence[Reader], queue: dpctl.SyclQueue) -> Reader:
    """Packs numbers into words of memory, fresh for each launch, which may still be running."""

    def pack(leaves: Leaves) -> Any:
        words = b"".join(bytes(each(leaves)).ljust(8, b"\0") for each in packers)
        memory = dpctl.memory.MemoryUSMShared(len(words), queue=queue)
        memoryview(memory)[:] = words
        return memory

    return pack


def _machine_number(number: Any) -> int | float:
    """A float, or an integer as its 64 bits read with a sign."""
    if type(number) is float or isinstance(number, np.floating):
        return float(number)
    return (int(number) + 2**63) % 2**64 - 2**63


def local_bytes(source: Input, leaves: Leaves) -> int | None:
    """The size of a parameter that is work-group memory."""
    if source.kind == "local":
        return source.number
    if source.kind == "data" and isinstance(accessor := leaves[source.number], LocalAccessor):
        return math.prod(accessor.shape) * accessor.dtype.itemsize
    return None


def local_memory(size: int) -> dpctl.LocalAccessor:
    return dpctl.LocalAccessor("u8", (max(-(-size // 8), 1),))
