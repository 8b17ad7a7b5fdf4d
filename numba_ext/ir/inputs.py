"""What a launch provides to a kernel: addresses, sizes, numbers and buffers."""

from enum import IntEnum, auto
from typing import NamedTuple

from numba_ext.ir.types import Type


class InputKind(IntEnum):
    # Of the flat argument `number`, which counts the arguments with every tuple spread out.
    DATA = auto()  # An array's memory, global or local.
    OFFSET = auto()  # From there to its first element, in elements.
    SHAPE = auto()  # Along `axis`.
    STRIDE = auto()  # Along `axis`, in elements.
    VALUE = auto()  # A bool, an integer or a float.
    REAL = auto()
    IMAG = auto()
    OVERLAP = auto()  # 1 if the array shares memory with the flat argument `axis`, or else 0.

    # Of the dimension `number` of the index space.
    GLOBAL_SIZE = auto()
    LOCAL_SIZE = auto()
    GROUP_COUNT = auto()
    GLOBAL_OFFSET = auto()  # Where this submission starts, if a launch takes several.
    GROUP_OFFSET = auto()

    # Only under a schedule.
    EXTENT = auto()  # Of the range, along the schedule's dimension `number`.
    REPEATS = auto()  # The items that a thread loops over, along that.
    THREAD_COUNT = auto()  # Along the axis `number`, without padding.

    TABLE = auto()  # The program's captured array `number`.
    HOST_VALUE = auto()  # The result of the program's host expression `number`.
    HOST_INTEGER = auto()  # The same, for an integer that no float argument goes into.
    LOCAL_MEMORY = auto()  # `number` bytes of it. `axis` tells allocations of one size apart.
    ERROR_BUFFER = auto()
    PRINT_BUFFER = auto()
    SPILL_BUFFER = auto()  # The numbers for which there is no room among the parameters.


FROM_HOST = (InputKind.HOST_VALUE, InputKind.HOST_INTEGER)
SIZES = (InputKind.SHAPE, InputKind.GLOBAL_SIZE, InputKind.LOCAL_SIZE, InputKind.GROUP_COUNT)


class Input(NamedTuple):
    kind: InputKind
    number: int = 0
    axis: int = 0


class Parameter(NamedTuple):
    """A parameter of a binary's entry point. A number is an `I64`, an `F32` or an `F64`."""

    source: Input
    type: Type
