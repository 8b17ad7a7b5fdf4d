"""What fusion needs of an array library: where its arrays live, and how to make one."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, lru_cache
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numba.core import types

from numba_ext.host.offload.arrays import layouts
from numba_ext.host.offload.arrays.layouts import Layout, Storage
from numba_ext.kernel_api.bfloat import dtype_named
from numba_ext.launcher import arguments, libraries
from numba_ext.launcher.runtime import ArrayInfo, Device, Key, UnsupportedArrayError
from numba_ext.target.types import ELEMENT_TYPES


class Unfusable(Exception):  # noqa: N818
    """A call is left to the array's library. The message, if there is one, says why."""


class ArrayLibrary(ABC):
    # Its functions and methods that mean something else than NumPy's of the same name.
    differs: ClassVar[frozenset[str]] = frozenset()
    follows_numpy: ClassVar[bool] = True
    has_current_device: ClassVar[bool] = False  # So `default_where` may change.

    def __init__(self, module: ModuleType, array_class: type) -> None:
        self.module, self.array_class = module, array_class

    @abstractmethod
    def where(self, array: Any) -> Hashable:
        """The queue or the device of an array."""

    @abstractmethod
    def allocate(self, storage: Storage, where: Any) -> Any: ...

    def memory_of(self, array: Any) -> int:
        """See `Storage.memory`."""
        return 0

    def records_gradient(self, array: Any) -> bool:
        return False

    def array_of(self, number: Any, beside: Any) -> Any:
        """One of no dimensions. It is where another array is, unless that is None."""
        return self.module.asarray(number)

    def own_number(self, value: Any, beside: Any) -> Any:
        """What a variable is to hold for a number that a loop has computed."""
        return value

    def default_where(self) -> Hashable:
        """Where the library makes an array from nothing."""
        raise Unfusable

    def own_dtype(self, dtype: np.dtype[Any]) -> Any:
        return dtype

    def own_shape(self, shape: tuple[int, ...]) -> Any:
        return shape

    def numpy_dtype(self, given: Any) -> np.dtype[Any]:
        dtype: np.dtype[Any] = np.dtype(str(given) if isinstance(given, types.Number) else given)
        return dtype

    def counterpart(self, function: Any) -> Any:
        """What to call with its arrays in place of a function."""
        return function


class CuPy(ArrayLibrary):
    has_current_device = True

    def where(self, array: Any) -> int:
        return array.data.device_id

    def default_where(self) -> int:
        return self.module.cuda.runtime.getDevice()

    def allocate(self, storage: Storage, where: int) -> Any:
        with self.module.cuda.Device(where):
            return self.module.ndarray(storage.shape, storage.dtype, order=order_of(storage))


class Torch(ArrayLibrary):
    differs = frozenset(
        {
            *("var", "std", "median", "sort", "sign", "conj"),
            *("transpose", "size", "copy", "astype", "fill"),
        }
    )
    follows_numpy = False

    def where(self, array: Any) -> Any:
        return array.device

    def records_gradient(self, array: Any) -> bool:
        has_tangent = self.module.autograd.forward_ad.unpack_dual(array).tangent is not None
        return has_tangent or bool(array.requires_grad and self.module.is_grad_enabled())

    def array_of(self, number: Any, beside: Any) -> Any:
        dtype, device = self.own_dtype(number.dtype), getattr(beside, "device", None)
        return self.module.tensor(number.item(), dtype=dtype, device=device)

    def own_number(self, value: Any, beside: Any) -> Any:
        return self.array_of(value, beside) if isinstance(value, np.generic) else value

    def allocate(self, storage: Storage, where: Any) -> Any:
        dtype = self.own_dtype(storage.dtype)
        return self.module.empty_strided(storage.shape, storage.strides, dtype=dtype, device=where)

    def own_dtype(self, dtype: np.dtype[Any]) -> Any:
        return getattr(self.module, dtype.name)

    def own_shape(self, shape: tuple[int, ...]) -> Any:
        return self.module.Size(shape)

    def numpy_dtype(self, given: Any) -> np.dtype[Any]:
        return dtype_named(str(given).removeprefix("torch."))


def order_of(storage: Storage) -> str:
    return (
        "C" if storage == layouts.new(storage.shape, storage.dtype, storage.memory).storage else "F"
    )


def _dpnp(module: ModuleType) -> ArrayLibrary:
    from numba_ext.host.sycl.offload import Dpnp

    return Dpnp(module, module.ndarray)


_MAKERS: dict[str, Callable[[Any], ArrayLibrary]] = {
    "dpnp": _dpnp,
    "cupy": lambda module: CuPy(module, module.ndarray),
    "torch": lambda module: Torch(module, module.Tensor),
}


@cache
def library_named(name: str) -> ArrayLibrary:
    return _MAKERS[name](sys.modules[name])


def library_of_module(name: object) -> ArrayLibrary | None:
    package = str(name).partition(".")[0]
    return library_named(package) if package in _MAKERS else None


@layouts.cached
def library_of_class(cls: type) -> ArrayLibrary | None:
    """A subclass of the user's may override anything, and so has none."""
    library = library_of_module(cls.__module__)
    return library if library and issubclass(cls, library.array_class) else None


@dataclass(frozen=True, eq=False)
class Place:
    """The arrays of one library on one device."""

    library: ArrayLibrary
    where: Hashable
    device: Device

    def allocate(self, storage: Storage) -> Any:
        return self.library.allocate(storage, self.where)

    def require(self, dtype: np.dtype[Any]) -> None:
        if dtype not in ELEMENT_TYPES or (dtype.char in "dD" and not self.device.has_doubles):
            raise Unfusable(f"a kernel on this device cannot compute in {dtype}")


@lru_cache(maxsize=64)
def place_at(library: ArrayLibrary, where: Hashable) -> Place:
    sample = library.allocate(Storage((1,), np.dtype(np.int32), (1,)), where)
    flat = arguments.flatten((sample,), [])
    runtime = arguments.common_runtime("", arguments.describe({"": sample}, flat), flat)
    return Place(library, where, runtime.device)


class Description(NamedTuple):
    layout: Layout
    place: Place
    info: ArrayInfo


_described: dict[Hashable, Description] = {}


def describe(library: ArrayLibrary, array: Any) -> tuple[Description, int]:
    """An array, and the address of its first element."""
    if library.records_gradient(array):
        raise Unfusable("autograd has to see it")
    memory = library.memory_of(array)
    parts: Key = [memory]
    (flat,) = arguments.flatten((array,), parts)
    if (found := _described.get(key := tuple(parts))) is None:
        if len(_described) >= 4096:
            _described.clear()
        found = _described[key] = _describe(library, array, memory)
    return found, found.info.library.address(flat)


def _describe(library: ArrayLibrary, array: Any, memory: int) -> Description:
    found = libraries.find(array)
    assert found
    try:
        info = found[0].describe(array)
    except UnsupportedArrayError as error:
        raise Unfusable(f"an operand {error}") from None
    if info.unreachable:
        raise Unfusable(f"an operand is {info.unreachable}")
    (place := place_at(library, library.where(array))).require(info.dtype)
    storage = Storage(tuple(info.shape), info.dtype, tuple(info.strides), memory)
    return Description(layouts.whole(storage), place, info)
