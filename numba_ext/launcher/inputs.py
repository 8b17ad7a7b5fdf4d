"""The value of each input of a kernel, for the launches that share a plan."""

import ctypes
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from numba_ext.analysis.program import Program
from numba_ext.ir import host_values
from numba_ext.ir.inputs import FROM_HOST, Input, InputKind, Parameter
from numba_ext.ir.types import F32, F64, I64, Type
from numba_ext.kernel_api.bfloat import BFloat16
from numba_ext.launcher import geometry
from numba_ext.launcher.aliasing import AliasTest
from numba_ext.launcher.geometry import Grid, Sizes, Submission
from numba_ext.launcher.runtime import Arguments, Device, FlatArgs

Reader = Callable[[FlatArgs], int | float]

# The numbers that may differ between two launches with the same key.
VARYING = frozenset(
    {
        InputKind.OFFSET,
        InputKind.VALUE,
        InputKind.REAL,
        InputKind.IMAG,
        InputKind.OVERLAP,
        *FROM_HOST,
    }
)
# The `struct` format of a number in a word of 8 bytes.
WORD_FORMATS: dict[Type, str] = {I64: "q", F64: "d", F32: "f4x"}


class Inputs:
    def __init__(
        self, program: Program, arguments: Arguments, extents: Sizes, grid: Grid, device: Device
    ) -> None:
        self.program, self.arguments = program, arguments
        self.extents, self.group, self._grid = extents, grid.group, grid
        self._most_groups = device.group_counts
        self.only_submission = geometry.only_submission(grid.threads, grid.group, self._most_groups)

    def submissions(self) -> Iterator[Submission]:
        return geometry.submissions(self._grid.threads, self.group, self._most_groups)

    def constant(self, source: Input) -> int:
        """A number that does not vary."""
        kind, number, axis = source
        match kind:
            case InputKind.SHAPE if number in self.arguments.accessors:
                return self.arguments.accessors[number].shape[axis]
            case InputKind.SHAPE:
                return self.arguments.arrays[number].shape[axis]
            case InputKind.STRIDE:
                return self.arguments.arrays[number].strides[axis]
            case InputKind.GLOBAL_SIZE:
                return self.extents[number]
            case InputKind.LOCAL_SIZE:
                return self.group[number]
            case InputKind.GROUP_COUNT:
                return self.extents[number] // self.group[number]
            case InputKind.THREAD_COUNT:
                return self._grid.threads[number]
            case InputKind.EXTENT:
                return self._grid.extents[number]
            case InputKind.REPEATS:
                return self._grid.repeats[number]
        return 0  # The offsets of the first submission.

    def start_of(self, submission: Submission, source: Input) -> int:
        """A GLOBAL_OFFSET or GROUP_OFFSET."""
        unit = self.group[source.number] if source.kind is InputKind.GROUP_OFFSET else 1
        return submission.offsets[source.number] // unit

    def reader(self, source: Input) -> Reader:
        """Gives a float, or an integer as its 64 bits read with a sign."""
        kind, number, _ = source
        match kind:
            case InputKind.VALUE:
                return lambda flat: _machine_number(flat[number])
            case InputKind.REAL:
                return lambda flat: float(flat[number].real)
            case InputKind.IMAG:
                return lambda flat: float(flat[number].imag)
            case InputKind.DATA if number in self.arguments.arrays:  # Its first element's address.
                address = self.arguments.arrays[number].library.address
                return lambda flat: address(flat[number])
            case InputKind.OFFSET:
                offset = self.arguments.arrays[number].library.offset
                return lambda flat: offset(flat[number])
            case InputKind.OVERLAP:
                arrays = {n: self.arguments.arrays[n] for n in (number, source.axis)}
                test = AliasTest(arrays, frozenset(arrays))
                return lambda flat: len(test.overlaps(flat))
            case InputKind.HOST_VALUE | InputKind.HOST_INTEGER:
                return host_values.evaluator(self.program.host_values[number], self.reader)
        value = self.constant(source)
        return lambda _: value

    def word_reader(self, parameter: Parameter) -> Reader:
        """Gives what `struct` can pack. That refuses a float which rounds to infinity."""
        read = self.reader(parameter.source)
        return (lambda flat: ctypes.c_float(read(flat)).value) if parameter.type is F32 else read

    def spill_packer(self, spilled: Sequence[Parameter]) -> Callable[[FlatArgs], bytes]:
        """Gives the contents of the spill buffer."""
        layout = struct.Struct("<" + "".join(WORD_FORMATS[word.type] for word in spilled))
        readers = list(map(self.word_reader, spilled))
        return lambda flat: layout.pack(*[read(flat) for read in readers])

    def local_bytes(self, source: Input) -> int | None:
        """The size of an input that is work-group memory."""
        if source.kind is InputKind.LOCAL_MEMORY:
            return source.number
        if source.kind is InputKind.DATA and source.number in self.arguments.accessors:
            accessor = self.arguments.accessors[source.number]
            return math.prod(accessor.shape) * accessor.dtype.itemsize
        return None


def _machine_number(number: Any) -> int | float:
    if type(number) is float or (type(number) is int and number < 2**63):
        return number
    if isinstance(number, np.floating | BFloat16):
        return float(number)
    return (int(number) + 2**63) % 2**64 - 2**63
