"""What stands for arrays while a region runs. None of it leaves the region."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from numba_ext.host.offload.arrays.layouts import Layout
from numba_ext.host.offload.arrays.libraries import ArrayLibrary, Place, library_of_class
from numba_ext.launcher.geometry import Sizes
from numba_ext.launcher.runtime import ArrayInfo

NUMBERS = frozenset({bool, int, float, complex, *np.sctypeDict.values()}) - {np.object_, np.void}
_INERT = NUMBERS | {str, slice, range, type, type(None), type(...)}


def is_inert(value: Any) -> bool:
    """Whether it holds no array, and Python's operators on it run no code of the user's."""
    if type(value) is tuple:
        return all(map(is_inert, value))
    return type(value) in _INERT or isinstance(value, np.dtype)


# The arrays of no dimensions where NumPy would have had a number, so that `+=` makes a new one.
_scalars: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def mark_scalar(array: Any) -> None:
    _scalars[id(_inner(array))] = _inner(array)


def is_scalar(array: Any) -> bool:
    return id(_inner(array)) in _scalars


def _inner(array: Any) -> Any:
    """dpnp's own class has no weak references."""
    return array.get_array() if hasattr(array, "get_array") else array


class Buffer:
    """The memory of an array. `array` is None until it has some, and `info` until that is read."""

    __slots__ = ("__weakref__", "address", "array", "info", "layout", "number", "place")

    def __init__(self, number: int, layout: Layout, place: Place) -> None:
        self.number, self.layout, self.place = number, layout, place
        self.array: Any = None
        self.info: ArrayInfo | None = None
        self.address = 0


class Pending:
    """A value that is made only if the library, or the code after the region, asks for it."""

    __slots__ = ("made", "recipe")

    def __init__(self, *recipe: Any) -> None:
        """It is `recipe[0](*recipe[1:])`, with what is pending among those made first."""
        self.recipe: tuple[Callable[..., Any], *tuple[Any, ...]] | tuple[()] = recipe
        self.made: Any = None


class Lazy(Pending):
    """Elements of a buffer. With no recipe it is the buffer's own array.

    If NumPy would give a number for it, it `is_scalar`, and `+=` makes a new one. A copy of one
    element has the `original` view, with the count of writes for which that is as good.
    """

    __slots__ = ("buffer", "is_scalar", "layout", "original")

    def __init__(self, buffer: Buffer, layout: Layout, *recipe: Any) -> None:
        self.recipe, self.made = recipe, None
        self.buffer, self.layout, self.is_scalar = buffer, layout, False
        self.original: tuple[Lazy, int] | None = None

    @property
    def shape(self) -> Sizes:
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.layout.dtype


class Escaped(Lazy):
    """What a `Lazy` becomes once other code has had its array, and may have changed its shape."""

    __slots__ = ()


class Masked(Pending):
    """`values[mask]`, both of which are copies. Those with an equal `key` have the same mask."""

    __slots__ = ("key", "mask", "values")

    def __init__(self, values: Lazy, mask: Lazy, key: object) -> None:
        super().__init__()
        self.values, self.mask, self.key = values, mask, key


class Method(Pending):
    """A method of an array, which has not been called yet."""

    def __init__(self, receiver: Any, name: str, recorder: Callable[..., Any]) -> None:
        super().__init__(getattr, receiver, name)
        self.receiver, self.name, self.recorder = receiver, name, recorder


class Members(Pending):
    """A tuple that holds something pending."""

    def __init__(self, members: tuple[Any, ...]) -> None:
        super().__init__(lambda *made: made, *members)
        self.members = members


def library_of(value: Any) -> ArrayLibrary | None:
    """Of an array, or of what stands for one."""
    if isinstance(value, Lazy | Masked):
        return (value.values if isinstance(value, Masked) else value).buffer.place.library
    return library_of_class(type(value))
