"""What a kernel is given for a value that a loop uses."""

import dataclasses
import enum
from collections.abc import Collection, Hashable
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from numba_ext.host.offload.arrays.libraries import library_of_class
from numba_ext.host.offload.arrays.values import NUMBERS, is_inert, is_scalar
from numba_ext.host.routing import is_array, is_device_class
from numba_ext.kernel_api.bfloat import BFloat16
from numba_ext.kernel_api.structs import attributes_of, is_struct, new_struct
from numba_ext.target.captures import names_in, users_classes
from numba_ext.target.keys import exact_key

_LONGEST_LIST = 32  # A longer one is a constant, where a shorter one is passed as a tuple.
_CONSTANTS = (str, type(None), np.dtype, enum.Enum, range, slice, BFloat16, type, FunctionType)


@lru_cache(maxsize=1024)
def is_flat(cls: Any) -> bool:
    """Whether it is a class of numbers or of arrays, which a kernel takes as they are."""
    return cls in NUMBERS or issubclass(cls, np.ndarray) or is_device_class(cls)


def can_be_passed(value: Any) -> bool:
    if is_flat(value.__class__) or isinstance(value, _CONSTANTS):
        return True
    if isinstance(value, tuple) or (type(value) is list and len(value) <= _LONGEST_LIST):
        return all(map(can_be_passed, value))
    if is_struct(value):
        return all(map(can_be_passed, attributes_of(value).values()))
    return hasattr(value, "py_func")


def is_plain_object(value: Any) -> bool:
    """Whether it is of a class of the user's that has a subclass with no side effects."""
    cls = type(value)
    is_users = users_classes(cls) == list(cls.__mro__[:-1]) != [] and type(cls) is type
    return is_users and not any("__init_subclass__" in vars(each) for each in cls.__mro__[:-1])


def as_argument(value: Any, attributes: Collection[str] = ()) -> Any:
    """An object becomes a dataclass of its `attributes`, and of those that its methods name."""
    if is_flat(value.__class__):
        return value
    if type(value) in (list, tuple):
        return tuple(map(as_argument, value))
    if type(value) is FunctionType:
        return _shared_copy(value)
    if is_struct(value) or not is_plain_object(value):
        return value
    cls, named = _as_dataclass(value.__class__)
    held = {k: x for k, x in attributes_of(value).items() if k in named or k in attributes}
    return new_struct(cls, {k: as_argument(x) for k, x in held.items() if can_be_passed(x)})


@lru_cache(maxsize=256)
def _as_dataclass(cls: Any) -> tuple[type, frozenset[str]]:
    members = (member for base in cls.__mro__ for member in vars(base).values())
    functions = (getattr(member, "fget", member) for member in members)
    named = (names_in(x.__code__).attributes for x in functions if isinstance(x, FunctionType))
    subclass = type(cls.__name__, (cls,), {"__module__": cls.__module__})
    return dataclasses.dataclass(init=False, repr=False, eq=False)(subclass), frozenset().union(
        *named
    )


class _Definition:
    """A function as a key, equal to those that its `lambda` gave with the same values."""

    def __init__(self, function: FunctionType, key: Hashable) -> None:
        self.function, self._key = function, key

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Definition) and self._key == other._key


def _shared_copy(function: FunctionType) -> FunctionType:
    """A kernel is compiled for each function that it is given, and a `lambda` is new each time."""
    try:
        held = (function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ()))
    except ValueError:
        return function
    if function.__name__ != "<lambda>" or function.__kwdefaults__ or not is_inert(held):
        return function
    code: CodeType = function.__code__
    return _copy(_Definition(function, (id(code), id(function.__globals__), exact_key(held))))


@lru_cache(maxsize=256)
def _copy(definition: _Definition) -> FunctionType:
    """Its cells are its own, so they keep their values."""
    old = definition.function
    cells = tuple(CellType(cell.cell_contents) for cell in old.__closure__ or ())
    return FunctionType(old.__code__, old.__globals__, None, old.__defaults__, cells)


def kind_of(value: Any) -> Hashable:
    """What decides whether a loop compiles."""
    if (cls := value.__class__) in NUMBERS:
        return cls
    if is_flat(cls):
        ndim = getattr(value, "ndim", None)
        return cls, getattr(value, "dtype", None), ndim, ndim == 0 and is_scalar(value)
    if isinstance(value, tuple | list):
        return cls, *map(kind_of, value)
    return cls, getattr(value, "__code__", None)


def as_number(value: Any) -> Any:
    """An array of no dimensions as the number that NumPy would have had there."""
    if type(value) in NUMBERS or not (is_array(value) and getattr(value, "shape", None) == ()):
        return value
    library = library_of_class(type(value))
    return (library.numpy_dtype(value.dtype) if library else value.dtype).type(value.item())
