"""What a GPU's binary may assume of sizes that are not compiled in, and of addresses."""

import math
from collections.abc import Iterator

from numba_ext.analysis.bounds.widths import input_spans
from numba_ext.analysis.mapping.sampling import inputs_behind
from numba_ext.ir.assumptions import LARGEST_LIMIT, Assumptions
from numba_ext.ir.inputs import SIZES, Input, InputKind
from numba_ext.ir.schedule import VECTOR_BYTES
from numba_ext.launcher.inputs import VARYING, Inputs
from numba_ext.launcher.runtime import ArrayInfo, FlatArgs

# Crossing one may cause a build, so they are few. A scalar may well change at every launch.
_LIMITS_OF_SIZES = (2**10, 2**14, 2**16, 2**20, 2**25, LARGEST_LIMIT)
_LIMITS_OF_SCALARS = (2**14, LARGEST_LIMIT)
_SCALARS = (InputKind.VALUE, InputKind.HOST_INTEGER)


def limits(inputs: Inputs, flat: FlatArgs) -> Iterator[tuple[Input, int]]:
    """Each size, stride and index-like scalar, with all the limits that it is below."""
    program = inputs.program
    sizes = {x for x in program.traits.inputs if x.kind in (*SIZES, InputKind.STRIDE)}
    kinds = [InputKind.GLOBAL_SIZE]
    kinds += [] if program.allows_padding else [InputKind.LOCAL_SIZE, InputKind.GROUP_COUNT]
    sizes.update(Input(kind, d) for kind in kinds for d in range(program.ndim))
    bounds = (inputs_behind([x]) or () for y in program.sampler.counts.values() for x in y[1:])
    scalars = {x for x in program.prover.inputs.union(*bounds) if x.kind in _SCALARS}
    for sources, steps in (sizes, _LIMITS_OF_SIZES), (scalars, _LIMITS_OF_SCALARS):
        for source in sources:
            number = abs(int(inputs.reader(source)(flat)))
            yield from ((source, limit) for limit in steps if number < limit)


def multiples(inputs: Inputs, flat: FlatArgs) -> Iterator[tuple[Input, int]]:
    """Each array that starts on a vector's boundary, and its strides that are whole vectors."""
    for number, array in inputs.arguments.arrays.items():
        data = Input(InputKind.DATA, number)
        if not array.span or array.library.offset(flat[number]):
            continue
        unit = VECTOR_BYTES // math.gcd(VECTOR_BYTES, array.dtype.itemsize)
        if unit > 1 and inputs.reader(data)(flat) % VECTOR_BYTES == 0:
            yield data, VECTOR_BYTES
            sources = _behind_strides(number, array)
            yield from ((x, unit) for x in sources if inputs.constant(x) % unit == 0)


def _behind_strides(number: int, array: ArrayInfo) -> list[Input]:
    """The code computes those of a dense array from its shape."""
    axes = range(len(array.shape))
    if array.layout == "A":
        return [Input(InputKind.STRIDE, number, axis) for axis in axes]
    inner = axes[1:] if array.layout == "C" else axes[:-1]
    return [Input(InputKind.SHAPE, number, axis) for axis in inner]


def left_to_check(assumptions: Assumptions) -> dict[Input, range]:
    """The values that a later launch must have, for the inputs that its key does not settle."""
    spans = input_spans(assumptions).items()
    values = {x: range(low, high + 1) for x, (low, high) in spans if x.kind in VARYING}
    addresses = ((x, unit) for x, unit in assumptions.multiples if x.kind is InputKind.DATA)
    return values | {source: range(0, 2**64, unit) for source, unit in addresses}
