"""Attributes, subscripts and tuples, none of which should make a pending array real."""

import operator
from collections.abc import Callable
from functools import partial
from types import CellType, MemberDescriptorType, ModuleType
from typing import Any

from numba_ext.host.offload.arrays import subscripts, table, unfused
from numba_ext.host.offload.arrays.libraries import ArrayLibrary, Unfusable
from numba_ext.host.offload.arrays.trace import Trace
from numba_ext.host.offload.arrays.values import (
    Lazy,
    Members,
    Method,
    Pending,
    is_inert,
    library_of,
)
from numba_ext.host.offload.code import regions

_CONTAINERS = (tuple, list, dict, range, str)
# These read no element.
_DESCRIPTIONS = ("shape", "ndim", "size", "dtype", "T", "real", "imag", "device", "sycl_queue")


def _get_attribute(trace: Trace, owner: Any, name: str, *default: Any) -> Any:
    if not (library := library_of(owner)):
        if isinstance(owner, Pending) or not _is_plain_attribute(owner, name):
            raise Unfusable
        return getattr(owner, name, *default)
    if recorder := table.methods_of(library).get(name):
        return Method(owner, name, recorder)
    if type(owner) is Lazy and (found := _describe(trace, library, owner, name)) is not None:
        return found
    if name in _DESCRIPTIONS:
        return getattr(trace.force(owner), name)
    if trace.written:
        trace.flush()
    return getattr(unfused.hand_over(trace, owner), name, *default)


def _describe(trace: Trace, library: ArrayLibrary, array: Lazy, name: str) -> Any:
    match name:
        case "shape":
            return library.own_shape(array.shape)
        case "ndim":
            return len(array.shape)
        case "size" if name not in library.differs:
            return array.layout.size
        case "dtype":
            return library.own_dtype(array.dtype)
        case "T":
            return subscripts.transposed(trace, array)
    return None


def _is_plain_attribute(owner: Any, name: str) -> bool:
    """Whether to read it runs no code of the user's, which might look at an array."""
    if type(owner) in (ModuleType, CellType) or name in getattr(owner, "__dict__", ()):
        return True
    member = getattr(type(owner), name, None)
    return callable(member) or type(member) is MemberDescriptorType or is_inert(owner)


def _get(is_fixed: bool, trace: Trace, container: Any, index: Any) -> Any:
    if type(container) is Members and is_inert(index):
        found = container.members[index]
        return _make_tuple(trace, *found) if type(index) is slice else found
    if type(container) in _CONTAINERS and is_inert(index):
        return container[index]
    return subscripts.get(is_fixed, trace, container, index)


def _make_tuple(trace: Trace, *members: Any) -> Any:
    return Members(members) if any(isinstance(each, Pending) for each in members) else members


def _unpack(trace: Trace, iterable: Any, count: int) -> Any:
    if library_of(iterable) and _length(trace, iterable) == count:
        return tuple(subscripts.get(True, trace, iterable, n) for n in range(count))
    if type(iterable) not in (Members, tuple, list):
        raise Unfusable
    return regions.unpack(getattr(iterable, "members", iterable), count)


def _length(trace: Trace, sized: Any) -> int:
    if type(sized) is Lazy and sized.shape:
        return sized.shape[0]
    if type(sized) in _CONTAINERS or (library_of(sized) and not isinstance(sized, Pending)):
        return len(sized)
    raise Unfusable


RECORDERS: dict[Any, Callable[..., Any]] = {
    getattr: _get_attribute,
    len: _length,
    operator.getitem: partial(_get, False),
    regions.get_fixed: partial(_get, True),
    operator.setitem: partial(subscripts.assign, False),
    regions.set_fixed: partial(subscripts.assign, True),
    regions.make_tuple: _make_tuple,
    regions.unpack: _unpack,
}
