"""When two compile-time constants are the same."""

import enum
from collections.abc import Hashable
from typing import Any

import numpy as np


class _Identity:
    """A key that is equal only for the very same object, and keeps that object alive."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.value is other.value


def exact_key(value: Any) -> Hashable:
    """A key that is equal for two values only if a kernel cannot tell them apart.

    Unlike `==` it tells 1 from True from 1.0, and 0.0 from -0.0; and every NaN is one NaN.
    """
    kind: Any = type(value)
    if kind is int or kind is str or value is None:
        return value
    if isinstance(value, enum.Enum | np.dtype | int | str | np.integer | np.bool_):
        return kind, value
    if isinstance(value, float | np.floating):
        return kind, float(value).hex()
    if isinstance(value, complex | np.complexfloating):
        return kind, float(value.real).hex(), float(value.imag).hex()
    if isinstance(value, tuple):
        return kind, *map(exact_key, value)
    if isinstance(value, range | slice):
        return kind, *map(exact_key, (value.start, value.stop, value.step))
    return _Identity(value)
