"""Which elements of some memory an array has. Equal layouts are one object, for quick keys."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from numba_ext.launcher.geometry import Sizes
from numba_ext.launcher.strides import dense_strides

F = TypeVar("F", bound=Callable[..., Any])
FIXED = -1


def cached(function: F) -> F:
    return cast(F, lru_cache(maxsize=4096)(function))


class Storage(NamedTuple):
    """An array of its library's. `memory` ranks its kind of memory: a result gets the least."""

    shape: Sizes
    dtype: np.dtype[Any]
    strides: Sizes  # In elements.
    memory: int = 0


class Axis(NamedTuple):
    """A position along an axis of a storage: `start + step * index[source]`, or else `start`."""

    start: int = 0
    step: int = 0
    source: int = FIXED


@dataclass(frozen=True, eq=False)
class Layout:
    """An array of `shape`. It has an `Axis` for each of its storage's."""

    storage: Storage
    shape: Sizes
    axes: tuple[Axis, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.storage.dtype

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def is_whole(self) -> bool:
        return self.shape == self.storage.shape and self.axes == in_order(self.shape)

    @cached_property
    def strides(self) -> Sizes:
        strides = [0] * len(self.shape)
        for axis, stride in zip(self.axes, self.storage.strides, strict=True):
            if axis.source != FIXED:
                strides[axis.source] += axis.step * stride
        return tuple(strides)

    @cached_property
    def slowest_first(self) -> list[int]:
        """Its axes that are longer than 1."""
        moving = (n for n, extent in enumerate(self.shape) if extent > 1)
        return sorted(moving, key=lambda n: -abs(self.strides[n]))

    def positions(self, number: int) -> range:
        """Those that it has along an axis of the storage, in ascending order."""
        start, step, source = self.axes[number]
        end = start if source == FIXED else start + step * (self.shape[source] - 1)
        return range(min(start, end), max(start, end) + 1, abs(step) or 1)


layout = cached(Layout)


def in_order(shape: Sizes) -> tuple[Axis, ...]:
    return tuple(Axis() if extent == 1 else Axis(0, 1, n) for n, extent in enumerate(shape))


@cached
def whole(storage: Storage) -> Layout:
    return layout(storage, storage.shape, in_order(storage.shape))


@cached
def new(shape: Sizes, dtype: np.dtype[Any], memory: int, is_fortran: bool = False) -> Layout:
    strides = dense_strides(shape[::-1])[::-1] if is_fortran else dense_strides(shape)
    return whole(Storage(shape, dtype, strides, memory))


def like(models: Sequence[Layout], shape: Sizes, dtype: np.dtype[Any]) -> Layout:
    """For a result. As in NumPy, it is in Fortran's order if its largest operands are."""
    orders = [
        each.slowest_first for each in models if each.shape == shape and 0 not in each.strides
    ]
    is_fortran = bool(orders) and all(len(x) > 1 and x == sorted(x, reverse=True) for x in orders)
    return new(shape, dtype, min(each.storage.memory for each in models), is_fortran)


def through(inner: Layout, shape: Sizes, axes: Sequence[Axis]) -> Layout:
    """An array of `shape`, whose `axes` say where each of its elements is in `inner`."""

    def composed(axis: Axis) -> Axis:
        if axis.source == FIXED:
            return axis
        start, step, source = axes[axis.source]
        if source == FIXED or shape[source] == 1:
            return Axis(axis.start + axis.step * start)
        return Axis(axis.start + axis.step * start, axis.step * step, source)

    return layout(inner.storage, shape, tuple(map(composed, inner.axes)))


@cached
def broadcast(inner: Layout, shape: Sizes) -> Layout:
    shift = len(shape) - len(inner.shape)
    return through(inner, shape, [Axis(0, 1, shift + n) for n in range(len(inner.shape))])


@cached
def transposed(inner: Layout, order: Sizes) -> Layout:
    shape = tuple(inner.shape[n] for n in order)
    return through(inner, shape, [Axis(0, 1, order.index(n)) for n in range(len(order))])


def basic_index(index: Any) -> tuple[Any, ...] | None:
    """A key for an index of integers, slices, None and `...`, or else None."""
    parts = []
    for part in index if type(index) is tuple else (index,):
        if type(part) is slice:
            part = part.start, part.stop, part.step
            if not all(bound is None or _is_integer(bound) for bound in part):
                return None
        elif not (part is None or part is ... or _is_integer(part)):
            return None
        parts.append(part)
    return tuple(parts)


def _is_integer(value: Any) -> bool:
    return type(value) is int or isinstance(value, np.integer)


@cached
def indexed(inner: Layout, key: tuple[Any, ...]) -> Layout | None:
    """None if NumPy would raise."""
    rest = len(inner.shape) - sum(part is not None and part is not ... for part in key)
    if rest < 0 or sum(part is ... for part in key) > 1:
        return None
    at = next((n for n, part in enumerate(key) if part is ...), len(key))
    shape: list[int] = []
    axes: list[Axis] = []
    for part in (*key[:at], *[(None, None, None)] * rest, *key[at + 1 :]):
        if part is None:
            shape.append(1)
            continue
        try:
            index: Any = slice(*part) if type(part) is tuple else part
            picked = range(inner.shape[len(axes)])[index]
        except (IndexError, ValueError):
            return None
        if isinstance(picked, range):
            axes.append(Axis(picked.start, picked.step, len(shape)))
            shape.append(len(picked))
        else:
            axes.append(Axis(picked))
    return through(inner, tuple(shape), axes)


def may_meet(first: Layout, second: Layout) -> bool:
    """Whether two layouts of one storage may have an element in common."""
    for number in range(len(first.axes)):
        x, y = first.positions(number), second.positions(number)
        period = math.gcd(*(each.step if len(each) > 1 else 0 for each in (x, y)))
        if x.stop <= y.start or y.stop <= x.start or (period and (x.start - y.start) % period):
            return False
    return True
