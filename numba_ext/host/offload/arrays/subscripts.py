"""Record views, reads of elements, masks and assignments."""

import operator
from typing import Any

from numba_ext.host.offload.arrays import elementwise, layouts
from numba_ext.host.offload.arrays.elementwise import as_array, as_operand
from numba_ext.host.offload.arrays.libraries import Unfusable
from numba_ext.host.offload.arrays.trace import Trace
from numba_ext.host.offload.arrays.values import NUMBERS, Lazy, Masked, Members, is_inert

_BY_ARRAYS = "it indexes with arrays"


def get(is_fixed: bool, trace: Trace, container: Any, index: Any) -> Any:
    array, index = as_array(trace, container), _with_integers(trace, index)
    if (key := layouts.basic_index(index)) is None:
        mask = _as_mask(trace, array, index)
        copies = (elementwise.cast(trace, each, each.dtype) for each in (array, mask))
        return Masked(next(copies), next(copies), _key_of(trace, mask))
    view = _view(trace, array, index, key, is_fixed)
    if view.shape or ... in key or not array.buffer.place.library.follows_numpy:
        return view
    element = elementwise.cast(trace, view, view.dtype)  # NumPy's is no view.
    element.is_scalar, element.original = True, (view, trace.writes)
    return element


def _with_integers(trace: Trace, index: Any) -> Any:
    """An index such as the result of `argmax` is read from the device."""
    if is_inert(index):
        return index
    parts = index.members if type(index) is Members else _parts(index)
    arrays = [part if type(part) is Masked else trace.lazy(part) for part in parts]
    if not all(
        x is None or (type(x) is Lazy and not x.shape and x.dtype.kind in "iu") for x in arrays
    ):
        return index
    trace.flush()
    trace.is_unique = True
    return tuple(
        part if x is None else int(trace.force(x)) for part, x in zip(parts, arrays, strict=True)
    )


def _view(trace: Trace, array: Lazy, index: Any, key: tuple[Any, ...], is_fixed: bool) -> Lazy:
    """The library makes a view whose index may change, so that all its values share a kernel."""
    if not is_fixed and array.buffer.array is not None:
        whole_view = index if ... in key or type(index) is slice else (*_parts(index), ...)
        view = as_array(trace, trace.force(array)[whole_view])
        trace.is_unique |= view.buffer is not array.buffer
        return view
    if (layout := layouts.indexed(array.layout, key)) is None:
        raise Unfusable
    return Lazy(
        array.buffer,
        layout,
        operator.getitem,
        array,
        index if ... in key else (*_parts(index), ...),
    )


def _parts(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def _as_mask(trace: Trace, array: Lazy, index: Any) -> Lazy:
    mask = None if type(index) is Members else trace.lazy(index)
    if mask is None or mask.dtype.kind != "b" or mask.shape != array.shape or not mask.shape:
        raise Unfusable(_BY_ARRAYS)
    elementwise.place_of([array, mask])
    return mask


def _key_of(trace: Trace, mask: Lazy) -> object:
    return mask.buffer.number, mask.layout, trace.writes


def assign(is_fixed: bool, trace: Trace, container: Any, index: Any, value: Any) -> None:
    array, index = as_array(trace, container), _with_integers(trace, index)
    if (key := layouts.basic_index(index)) is not None:
        _store(trace, _view(trace, array, index, key, is_fixed), value)
        return
    mask, value = _as_mask(trace, array, index), as_operand(trace, value)
    if type(value) is Masked and value.key == _key_of(trace, mask):
        value = value.values
    elif type(value) is Masked or (type(value) is Lazy and value.shape):
        raise Unfusable("it scatters an array under a mask")
    if type(value) is Lazy:
        value = elementwise.cast(trace, value, array.dtype)
    else:
        value = elementwise.converted(value, array.dtype)
    trace.store(array, elementwise.where(trace, mask, value, array))


def _store(trace: Trace, target: Lazy, value: Any) -> None:
    if type(value) in NUMBERS:
        trace.store(target, elementwise.converted(value, target.dtype))
        return
    source = as_array(trace, value)
    if source.buffer is target.buffer and source.layout is target.layout:
        return  # It ends `a[...] += x`.
    if not elementwise.can_broadcast(source.shape, target.shape):
        raise Unfusable
    elementwise.place_of([target, source])
    elementwise.require_castable(source, target.dtype)
    trace.store(target, source)


def fill(trace: Trace, a: Any, value: Any, /) -> None:
    if type(value) not in NUMBERS:
        raise Unfusable
    _store(trace, as_array(trace, a), value)


def transposed(trace: Trace, a: Any, /) -> Lazy:
    array = as_array(trace, a)
    layout = layouts.transposed(array.layout, tuple(reversed(range(len(array.shape)))))
    return Lazy(array.buffer, layout, getattr, array, "T")
