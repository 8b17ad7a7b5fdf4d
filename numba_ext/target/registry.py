"""The table of built-ins: for each callable, the ways to compile a call of it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Any, NamedTuple, TypeVar

from numba_ext.target.values import Value

# A class of values, a union of classes, or a test on a value.
Pattern = type[Value] | UnionType | Callable[[Value], bool]
Emitter = Callable[..., Value]
E = TypeVar("E", bound=Callable[..., Any])


class Attribute(NamedTuple):
    name: str


class MethodName(NamedTuple):
    name: str
    is_method: bool = True  # Makes it unequal to the `Attribute` of that name.


@dataclass(eq=False)
class Primitive:
    name: str


class Builtin(NamedTuple):
    """`emit` takes the `Codegen`, then the call's arguments. The first ones must fit `patterns`."""

    patterns: tuple[Pattern, ...]
    emit: Emitter
    signature: inspect.Signature
    arity: int  # A number of positional arguments that is known to bind.

    def accepts(self, args: Sequence[Value], keywords: Mapping[str, Value]) -> bool:
        if keywords or len(args) != self.arity:
            try:
                args = self.signature.bind(None, *args, **keywords).args[1:]
            except TypeError:
                return False
        return all(map(fits, self.patterns, args))


def fits(pattern: Pattern, value: Value) -> bool:
    return (
        isinstance(value, pattern)
        if isinstance(pattern, type | UnionType)
        else bool(pattern(value))
    )


_BUILTINS: dict[object, list[Builtin]] = {}


def _add(
    callee: object, patterns: tuple[Pattern, ...], emit: Emitter, signature: inspect.Signature
) -> None:
    positional = [each for each in signature.parameters.values() if each.kind < each.VAR_POSITIONAL]
    _BUILTINS.setdefault(callee, []).append(Builtin(patterns, emit, signature, len(positional) - 1))


def builtin(callee: object, *patterns: Pattern) -> Callable[[E], E]:
    """Register a way to compile calls of `callee`. The first registered that accepts one wins."""

    def register(emit: E) -> E:
        _add(callee, patterns, emit, inspect.signature(emit))
        return emit

    return register


def attribute(receiver: Pattern, name: str) -> Callable[[E], E]:
    return builtin(Attribute(name), receiver)


def method(receiver: Pattern, name: str, *patterns: Pattern) -> Callable[[E], E]:
    return builtin(MethodName(name), receiver, *patterns)


def written_in_python(callee: object, *patterns: Pattern) -> Callable[[E], E]:
    """Register a built-in that is itself written in the kernel language."""

    def register(function: E) -> E:
        def emit(cg: Any, /, *args: Value, **keywords: Value) -> Value:
            return cg.call(function, *args, **keywords)

        own = inspect.signature(function)
        first = inspect.Parameter("cg", inspect.Parameter.POSITIONAL_ONLY)
        signature = own.replace(parameters=[first, *own.parameters.values()])
        _add(callee, patterns, emit, signature)
        return function

    return register


def primitive(emit: Emitter) -> Any:
    """Make an emitter callable from the built-ins that are written in the kernel language."""
    handle = Primitive(emit.__name__)
    builtin(handle)(emit)
    return handle


def lookup(callee: Any) -> Sequence[Builtin]:
    try:
        return _BUILTINS.get(callee, ())
    except TypeError:  # Unhashable, and so not in the table.
        return ()
