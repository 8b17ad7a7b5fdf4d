"""The partial results of a reduction: how many there are, how they start, and how they end.

They are put together in a fixed order, so a sum of floats is the same in every run.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from numba_ext.host.offload.arrays import (
    creation,
    elementwise,
    layouts,
    libraries,
    reductions,
    subscripts,
)
from numba_ext.host.offload.arrays.libraries import Unfusable
from numba_ext.host.offload.arrays.trace import Trace, share_memory
from numba_ext.host.offload.arrays.values import NUMBERS, Lazy
from numba_ext.host.offload.code.loops import Loop
from numba_ext.host.offload.loops import kernels, results
from numba_ext.host.offload.loops.binding import Unsuited
from numba_ext.host.offload.loops.reductions import Combiner
from numba_ext.host.routing import arrays_in
from numba_ext.kernel_api import static_assert
from numba_ext.launcher import arguments
from numba_ext.target.functions import DeviceFunction
from numba_ext.target.options import Options

_MOST_COPIED = 2**24  # Elements, in all the copies of one array, unless two copies are more.
_SMALL = 2**16


class Tiling(NamedTuple):
    groups: int
    lanes: int
    steps: int
    tiles_in_row: int
    tiles: int


def are_wanted(array: Any, combiner: Combiner, iterations: int) -> bool:
    """Copies keep the order of a sum of floats, and spare a small array many atomic updates."""
    if not libraries.library_of_class(type(array)) and type(array) is not np.ndarray:
        return False
    is_ordered = not holds_integers(array) and combiner.ufunc in (np.add, np.multiply)
    return is_ordered or 64 * math.prod(array.shape) <= iterations


def holds_integers(array: Any) -> bool:
    library = libraries.library_of_class(type(array))
    return (library.numpy_dtype(array.dtype) if library else array.dtype).kind in "biu"


def are_aliased(reduced: Sequence[Any], args: Sequence[Any]) -> bool:
    """Whether one of some arguments shares memory with another."""
    if not reduced:
        return False
    arrays = list(arrays_in(tuple(args)))
    flat = arguments.flatten(tuple(arrays), [])
    infos = arguments.describe({str(n): x for n, x in enumerate(arrays)}, flat).arrays
    places = [(info, info.library.address(flat[n])) for n, info in infos.items()]
    own = (n for n, array in enumerate(arrays) if any(array is each for each in reduced))
    return any(
        n != m and share_memory(places[n][0], info, address - places[n][1])
        for n in own
        for m, (info, address) in enumerate(places)
    )


def tiling_of(extents: Sequence[int], private: Sequence[Any], width: reductions.Width) -> Tiling:
    lanes, items, _ = width
    if size := max((math.prod(array.shape) for array in private), default=0):
        items = min(items, max(2, min(max(math.prod(extents) // 8, _SMALL), _MOST_COPIED) // size))
        lanes = lanes if items >= 4 * lanes else 1
    in_row = -(-extents[-1] // lanes)
    tiles = math.prod(extents[:-1]) * in_row
    steps = -(-tiles // (items // lanes))
    return Tiling(-(-tiles // steps), lanes, steps, in_row, tiles)


def first_of(start: Any, combiner: Combiner) -> Any:
    if combiner.identity is None or type(start) not in NUMBERS:
        return start
    return type(start)(combiner.identity)


def total(start: Any, combiner: Combiner, words: NDArray[np.int64]) -> Any:
    with np.errstate(all="ignore"):
        for cls, numbers in results.by_class(words):
            combined = combiner.ufunc.reduce(numbers)
            if isinstance(start, np.integer) and combined.dtype.kind in "iu" and start.itemsize < 8:
                start = results.as_class(
                    cls, combiner.function(combined.dtype.type(start), combined)
                )
            else:
                start = combiner.function(start, results.as_class(cls, combined))
    return start


def _trace(loop: Loop, array: Any) -> tuple[Trace, Lazy]:
    trace = Trace(Options())
    trace.location = kernels.location_of(loop)
    try:
        return trace, elementwise.as_array(trace, array)
    except Unfusable as refusal:
        raise Unsuited(f"an array that it reduces into cannot be copied: {refusal}") from None


def copies_of(array: Any, combiner: Combiner, tiling: Tiling, loop: Loop) -> Any:
    """The lanes are last, so that neighbouring work-items have neighbouring elements."""
    shape = (tiling.groups, *array.shape, tiling.lanes)
    if type(array) is np.ndarray:
        return np.full(
            shape, array[..., None] if combiner.identity is None else combiner.identity, array.dtype
        )
    trace, start = _trace(loop, array)
    layout, place = layouts.new(shape, start.dtype, start.layout.storage.memory), start.buffer.place
    if combiner.identity is None:
        return trace.force(
            trace.copy(subscripts.get(True, trace, start, (..., None)), layout, place)
        )
    return trace.force(creation.filled(trace, combiner.identity, layout, place))


def merge(array: Any, combiner: Combiner, copies: Any, is_new: bool, loop: Loop) -> Any:
    """The array with all its copies added in, or with `is_new` another."""
    ufunc = combiner.ufunc
    if type(array) is np.ndarray:
        return ufunc(
            array, ufunc.reduce(copies, (0, -1), array.dtype), out=None if is_new else array
        )
    trace, start = _trace(loop, array)
    parts = elementwise.as_array(trace, copies)
    if not parts.layout.size:
        return array
    result = elementwise.compute(
        trace,
        ufunc,
        start,
        reductions.fold(trace, ufunc, parts, (0, len(parts.shape) - 1), start.dtype),
    )
    if is_new:
        return trace.force(result)
    trace.store(start, result)
    del result
    trace.flush()
    return array


@DeviceFunction
def assign(copy: Any, value: Any) -> None:
    static_assert(
        copy.dtype == value.dtype, "the loop changes the dtype of an array that it reduces"
    )
    copy[...] = value
