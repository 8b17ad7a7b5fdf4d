"""What the compiler knows of a variable: a constant, one LLVM value, or a record of such parts.

Records exist at compile time only. So a tuple or an array can be partly constant, and the
generated code holds no structs.
"""

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from llvmlite import ir
from numba.core import types

from numba_ext.target import promotion
from numba_ext.target.types import SPACE_NAMES, scalar_type

# The kernel's parameters that a value is computed from; None if it depends on anything else.
Origin = frozenset[int] | None


def combine(origins: Iterable[Origin]) -> Origin:
    total: frozenset[int] = frozenset()
    for origin in origins:
        if origin is None:
            return None
        total |= origin
    return total


class Value:
    """`type` is the Numba type of a number or a string, and None for anything else."""

    @property
    def type(self) -> Any:
        return None

    @property
    def origin(self) -> Origin:
        return frozenset()


@dataclass(frozen=True, eq=False)
class Constant(Value):
    value: Any

    @property
    def type(self) -> Any:
        return scalar_type(self.value)

    def __str__(self) -> str:
        if self.value is None or type(self.value) is tuple:
            return "None" if self.value is None else str(Tuple(tuple(map(Constant, self.value))))
        if is_function(self):
            return "function"
        return str(self.type) if is_number(self) else type(self.value).__name__


NONE = Constant(None)
UNASSIGNED = Constant(object())


@dataclass(frozen=True, eq=False)
class Scalar(Value):
    """A bool, integer, float, string or `Address`, known at run time."""

    kind: Any
    ir: ir.Value
    source: Origin = None

    @property
    def type(self) -> Any:
        return self.kind

    @property
    def origin(self) -> Origin:
        return self.source

    def __str__(self) -> str:
        return "str" if is_text(self) else str(self.kind)


class Address(NamedTuple):
    """The kind of a scalar that points into an address space."""

    space: int


@dataclass(frozen=True, eq=False)
class Record(Value):
    """Two records can share a variable if class and `tag` agree, and their parts can."""

    parts: tuple[Value, ...] = ()
    tag: Any = None

    @property
    def origin(self) -> Origin:
        return combine(part.origin for part in self.parts)

    def with_parts(self, parts: Iterable[Value]) -> Self:
        return replace(self, parts=tuple(parts))

    def __str__(self) -> str:
        return type(self).__name__.lower()


class Complex(Record):
    """Its parts are the real and the imaginary one."""

    @property
    def type(self) -> Any:
        return promotion.as_complex(self.parts[0].type)

    def __str__(self) -> str:
        return str(self.type)


class Tuple(Record):
    """`tag` is the class of a named tuple."""

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.parts))})"


class Range(Record):
    """Start, stop and step. `tag` says whether a loop over it is unrolled."""


class Slice(Record):
    """Start, stop and step."""


class Maybe(Record):
    """A value or None. The first part says whether the second is there."""

    def __str__(self) -> str:
        return f"{self.parts[1]} or None"


class Unsure(Record):
    """A variable that only some paths assign. The first part says whether this one did."""


class Member(Record):
    """A member of the enum `tag`, chosen at run time. Its one part is the member's position."""

    def __str__(self) -> str:
        return str(self.tag.__name__)


class Zip(Record):
    """Iterables in step. `tag` is a function to apply to their items, if this is a `map`."""

    def __str__(self) -> str:
        return "iterator"


class Method(Record):
    """A method of its one part. `tag` is its name, or the function of a named tuple's own."""


class Failure(Record):
    """An exception of class `tag`, with its arguments."""


class Storage(NamedTuple):
    """What is fixed about an array. `roots` numbers the allocations it may view; 0 is outside."""

    dtype: types.Type
    space: int
    layout: str
    writable: bool = True
    roots: frozenset[int] = frozenset({0})


@dataclass(frozen=True, eq=False)
class Array(Record):
    """The address of the first element, then the extents, then the strides in elements."""

    tag: Storage = field(kw_only=True)

    @classmethod
    def of(
        cls, storage: Storage, data: Value, shape: Iterable[Value], strides: Iterable[Value]
    ) -> "Array":
        return cls((data, *shape, *strides), tag=storage)

    @property
    def dtype(self) -> types.Type:
        return self.tag.dtype

    @property
    def ndim(self) -> int:
        return len(self.parts) // 2

    @property
    def data(self) -> ir.Value:
        assert isinstance(self.parts[0], Scalar)
        return self.parts[0].ir

    @property
    def shape(self) -> tuple[Value, ...]:
        return self.parts[1 : 1 + self.ndim]

    @property
    def strides(self) -> tuple[Value, ...]:
        return self.parts[1 + self.ndim :]

    def __str__(self) -> str:
        return f"{SPACE_NAMES[self.tag.space]} array({self.dtype}, {self.ndim}d)"


def make_tuple(parts: Iterable[Value], named: type | None = None) -> Value:
    return collapse(Tuple(tuple(parts), named))


def as_member(value: Value) -> Value:
    """The record for a constant member of an enum that is no number, or else the value itself."""
    member = getattr(value, "value", None)
    if isinstance(member, enum.Enum) and not value.type and member in list(type(member)):
        return Member((Constant(list(type(member)).index(member)),), type(member))
    return value


def collapse(value: Value) -> Value:
    """The constant that a record of constants is, or else the value itself."""
    if not isinstance(value, Tuple | Slice | Complex):
        return value
    members = [part.value for part in map(collapse, value.parts) if isinstance(part, Constant)]
    if len(members) < len(value.parts):
        return value
    if isinstance(value, Complex):
        number = complex(*members)
        return Constant(value.type(number) if promotion.precision(value.type) else number)
    if isinstance(value, Slice):
        return Constant(slice(*members))
    return Constant(value.tag._make(members) if value.tag else tuple(members))


def map_scalars(value: Value, change: Callable[[Scalar], Value]) -> Value:
    if isinstance(value, Record):
        return value.with_parts(map_scalars(part, change) for part in value.parts)
    return change(value) if isinstance(value, Scalar) else value


def members(value: Value) -> Iterator[Value]:
    """A value and everything inside it."""
    yield value
    if isinstance(value, Record):
        for part in value.parts:
            yield from members(part)


def is_boolean(value: Value) -> bool:
    return isinstance(value.type, types.Boolean)


def is_integer(value: Value) -> bool:
    """Bools count, as in Python."""
    return isinstance(value.type, types.Integer | types.Boolean)


def is_real(value: Value) -> bool:
    return isinstance(value.type, types.Integer | types.Boolean | types.Float)


def is_number(value: Value) -> bool:
    return isinstance(value.type, types.Number | types.Boolean)


def is_text(value: Value) -> bool:
    return isinstance(value.type, types.UnicodeType)


def is_0d(value: Value) -> bool:
    return isinstance(value, Array) and not value.ndim


def is_function(value: Value) -> bool:
    held = getattr(value, "value", None)
    return (callable(held) and not isinstance(held, type)) or hasattr(held, "keyword_defaults")


def is_none(value: Value) -> bool:
    return isinstance(value, Constant) and value.value is None


def is_anything(_: Value) -> bool:
    return True
