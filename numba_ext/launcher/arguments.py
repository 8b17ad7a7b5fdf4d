"""A launch's arguments: an exact key for the quick path, and Numba types for the slow one."""

import enum
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dpctl
import dpctl.memory
import dpnp
import numpy as np
from dpnp import tensor
from numba.core import types

from numba_ext.kernel_api import LocalAccessor
from numba_ext.launcher.discovery import require_device
from numba_ext.target.keys import exact_key
from numba_ext.target.types import (
    ELEMENT_TYPES,
    LOCAL,
    DeviceArray,
    literal_type,
    scalar_type,
    tuple_class,
)

Key = list[object]
Leaves = list[Any]
Describer = Callable[[Any, Key, Leaves], None]

_DPNP_ARRAY, _USM_ARRAY = dpnp.ndarray, tensor.usm_ndarray


def _integer(number: int, key: Key, leaves: Leaves) -> None:
    key.append(int if -(2**63) <= number < 2**63 else (int, -(2**63) <= number < 2**64))
    leaves.append(number)


def _number(number: Any, key: Key, leaves: Leaves) -> None:
    key.append(type(number))
    leaves.append(number)


def _accessor(accessor: LocalAccessor, key: Key, leaves: Leaves) -> None:
    key += LocalAccessor, accessor.dtype, accessor.shape
    leaves.append(accessor)


def _other(value: Any, key: Key, leaves: Leaves) -> None:
    if isinstance(value, tuple):
        key.append((type(value), len(value)))
        leaves += describe(value, key)
    elif (array := as_device_array(value)) is not None:
        leaves += describe((array,), key)
    else:
        key.append((object, exact_key(value)))
        leaves.append(value)


DESCRIBERS: dict[type, Describer] = {
    LocalAccessor: _accessor,
    int: _integer,
    **dict.fromkeys((bool, float, complex, *(each.type for each in ELEMENT_TYPES)), _number),
}


def describe(values: tuple[Any, ...], key: Key) -> Leaves:
    """Add to `key` all but the numbers' values and the arrays' addresses; flatten the tuples."""
    leaves: Leaves = []
    for value in values:
        kind = type(value)
        if kind is _DPNP_ARRAY or kind is _USM_ARRAY:  # In line: this is most of a launch's time.
            array = value._array_obj if kind is _DPNP_ARRAY else value
            key += array.dtype, array.shape, array.strides, array.flags.writable, array.sycl_queue
            key.append(not array._element_offset)
            leaves.append(array)
        else:
            DESCRIBERS.get(kind, _other)(value, key, leaves)
    return leaves


def as_device_array(value: Any) -> Any:
    """A `usm_ndarray` over the same memory, or None if the value is no device array."""
    if isinstance(value, tensor.usm_ndarray | dpnp.ndarray):
        return dpnp.get_usm_ndarray(value)
    if isinstance(value, type) or not hasattr(value, "__sycl_usm_array_interface__"):
        return None
    # `tensor.asarray` would do, but it fails on negative strides and ignores the read-only flag.
    interface = value.__sycl_usm_array_interface__
    shape, strides = interface["shape"], interface.get("strides")
    before_first = sum(
        max((1 - n) * step, 0) for n, step in zip(shape, strides or (), strict=False)
    )
    array = tensor.usm_ndarray(
        shape,
        interface["typestr"],
        strides,
        buffer=dpctl.memory.as_usm_memory(value),
        offset=before_first if all(shape) else 0,
    )
    # dpctl's own memory objects set the flag, though they are always writable.
    array.flags.writable = not interface["data"][1] or type(value).__module__.startswith("dpctl.")
    return array


def have_offsets(leaves: Leaves) -> bool:
    return any(type(leaf) is _USM_ARRAY and leaf._element_offset for leaf in leaves)


def are_apart(leaves: Leaves, written: frozenset[int]) -> bool:
    """Whether no written array lies in memory that another array of the launch also views."""
    spans = [
        (start := (memory := leaf.usm_data)._pointer, start + memory.nbytes, number)
        for number, leaf in enumerate(leaves)
        if type(leaf) is tensor.usm_ndarray
    ]
    for start, end, number in spans:
        if number in written:
            for other_start, other_end, other in spans:
                if start < other_end and other_start < end and other != number:
                    return False
    return True


def leaf_names(arguments: Mapping[str, Any]) -> Iterator[str]:
    """How the user would spell each flattened argument."""
    for name, value in arguments.items():
        if isinstance(value, tuple):
            yield from leaf_names({f"{name}[{n}]": member for n, member in enumerate(value)})
        else:
            yield name


def common_queue(kernel: str, arguments: Mapping[str, Any], leaves: Leaves) -> dpctl.SyclQueue:
    named = zip(leaf_names(arguments), leaves, strict=True)
    queues = {name: leaf.sycl_queue for name, leaf in named if type(leaf) is tensor.usm_ndarray}
    if not queues:
        require_device()
        raise TypeError(
            f"{kernel}() is given no array, so there is no queue to run it on: "
            "pass at least one dpnp array"
        )
    (first, queue), *others = queues.items()
    for name, other in others:
        if other != queue:
            raise ValueError(
                f"the arguments {first!r} and {name!r} of {kernel}() are on different queues: "
                f"move one with dpnp.asarray({name}, sycl_queue={first}.sycl_queue)"
            )
    return queue


def argument_type(name: str, value: Any, literal: bool) -> types.Type:
    """Strings, functions and other values that cannot exist at run time are always literals."""
    if literal:
        _check_constant(name, value)
        return types.none if value is None else literal_type(value)
    if isinstance(value, tuple):
        members = [argument_type(f"{name}[{n}]", each, False) for n, each in enumerate(value)]
        return types.BaseTuple.from_types(members, tuple_class(value))
    if isinstance(value, LocalAccessor):
        return DeviceArray(_element_type(name, value.dtype), len(value.shape), "C", LOCAL)
    if (array := as_device_array(value)) is not None:
        return DeviceArray(_element_type(name, array.dtype), array.ndim, layout_of(array))
    if isinstance(value, np.ndarray):
        require_device()
        raise TypeError(
            f"the argument {name!r} is a NumPy array, which a device cannot reach: "
            f"pass dpnp.asarray({name}), or for a constant use a tuple"
        )
    if type(value) is int and not -(2**63) <= value < 2**64:
        raise OverflowError(f"the argument {name!r} is {value}, which does not fit in 64 bits")
    if type(value) in DESCRIBERS:
        return scalar_type(value)
    return argument_type(name, value, literal=True)


def layout_of(array: Any) -> str:
    return "C" if array.flags.c_contiguous else "F" if array.flags.f_contiguous else "A"


def _element_type(name: str, dtype: np.dtype[Any]) -> types.Type:
    if dtype not in ELEMENT_TYPES:
        raise TypeError(f"the argument {name!r} holds {dtype}, which kernels do not: use astype()")
    return ELEMENT_TYPES[dtype]


def _check_constant(name: str, value: Any) -> None:
    if isinstance(value, tuple):
        for member in value:
            _check_constant(name, member)
    elif isinstance(value, list | dict | set | np.ndarray) or as_device_array(value) is not None:
        kind = "an array" if hasattr(value, "shape") else f"a {type(value).__name__}"
        raise TypeError(f"the argument {name!r} is {kind}, which cannot be a constant: use a tuple")
    elif not (
        value is None
        or scalar_type(value)
        or isinstance(value, enum.Enum | np.dtype | range | slice)
        or callable(value)
    ):
        raise TypeError(
            f"the argument {name!r} is a {type(value).__name__}, which a kernel cannot take: "
            "pass numbers, arrays, or a named tuple of them"
        )
