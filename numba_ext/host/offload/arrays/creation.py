"""Record copies and constant arrays, which need no memory if nothing but a kernel reads them."""

import operator
from typing import Any

import numpy as np

from numba_ext.host.offload.arrays import elementwise, layouts
from numba_ext.host.offload.arrays.elementwise import as_array
from numba_ext.host.offload.arrays.layouts import Layout
from numba_ext.host.offload.arrays.libraries import ArrayLibrary, Place, Unfusable, place_at
from numba_ext.host.offload.arrays.trace import Trace
from numba_ext.host.offload.arrays.values import NUMBERS, Lazy


def astype(trace: Trace, a: Any, /, dtype: Any) -> Lazy:
    array = as_array(trace, a)
    return elementwise.cast(trace, array, dtype_in(array.buffer.place.library, dtype))


def copy(trace: Trace, a: Any, /) -> Lazy:
    array = as_array(trace, a)
    return elementwise.cast(trace, array, array.dtype)


def copy_in_c_order(trace: Trace, a: Any, /) -> Lazy:
    """The method, unlike the function."""
    array = as_array(trace, a)
    layout = layouts.new(array.shape, array.dtype, array.layout.storage.memory)
    return trace.copy(array, layout, array.buffer.place)


def full(
    library: ArrayLibrary, trace: Trace, /, shape: Any, fill_value: Any, dtype: Any = None
) -> Lazy:
    if type(fill_value) not in NUMBERS:
        raise Unfusable
    return constant(fill_value, library, trace, shape, type(fill_value) if dtype is None else dtype)


def constant(
    value: Any, library: ArrayLibrary, trace: Trace, /, shape: Any, dtype: Any = None
) -> Lazy:
    """With a value of None it is `empty`."""
    try:
        extents = tuple(map(operator.index, shape if type(shape) in (tuple, list) else (shape,)))
    except TypeError:
        raise Unfusable from None
    if min(extents, default=0) < 0:
        raise Unfusable
    layout = layouts.new(extents, dtype_in(library, float if dtype is None else dtype), 0)
    trace.is_unique |= library.has_current_device
    return filled(trace, value, layout, place_at(library, library.default_where()))


def full_like(trace: Trace, a: Any, /, fill_value: Any, dtype: Any = None) -> Lazy:
    if type(fill_value) not in NUMBERS:
        raise Unfusable
    return constant_like(fill_value, trace, a, dtype)


def constant_like(value: Any, trace: Trace, a: Any, /, dtype: Any = None) -> Lazy:
    place = (model := as_array(trace, a)).buffer.place
    own = model.dtype if dtype is None else dtype_in(place.library, dtype)
    return filled(trace, value, layouts.like([model.layout], model.shape, own), place)


def filled(trace: Trace, value: Any, layout: Layout, place: Place) -> Lazy:
    place.require(layout.dtype)
    if value is None:
        return trace.empty(layout, place)
    return trace.copy(elementwise.converted(value, layout.dtype), layout, place)


def dtype_in(library: ArrayLibrary, given: Any) -> np.dtype[Any]:
    try:
        return library.numpy_dtype(given)
    except TypeError:
        raise Unfusable from None
