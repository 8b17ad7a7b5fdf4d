"""What a compile read from outside the kernel, so that a launch can tell that it has changed."""

import builtins
import dis
import enum
import sys
from collections.abc import Container, Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from numba_ext.target.diagnostics import Refusal
from numba_ext.target.keys import exact_key

MISSING = object()

_LIBRARIES = frozenset(
    {"math", "cmath", "operator", "_operator", "builtins", "numpy", "dpnp"}
    | {"numba", "llvmlite", "numba_ext"}
)
_HEAP_TYPE = 1 << 9


def is_library(module_name: str | None) -> bool:
    """Whether a module is one whose contents we take to be fixed by its version."""
    return (module_name or "").partition(".")[0] in _LIBRARIES


def belongs_to_library(value: Any) -> bool:
    """Whether a module, function, class or instance is a library's, and so has fixed attributes."""
    if isinstance(value, ModuleType):
        return is_library(value.__name__)
    if isinstance(value, FunctionType):
        return is_library(value.__globals__.get("__name__"))
    kind = value if isinstance(value, type) else type(value)
    made_by_exec = kind.__module__ == "builtins" and kind.__flags__ & _HEAP_TYPE
    return is_library(kind.__module__) and not made_by_exec


class Names(NamedTuple):
    """What a piece of code and the functions inside it mention, in the order of the text."""

    globals: tuple[str, ...]
    attributes: tuple[str, ...]


@lru_cache(maxsize=512)
def names_in(code: CodeType) -> Names:
    steps = list(_instructions(code))
    assigned = {each.argval for each in steps if each.opname == "STORE_GLOBAL"}
    loaded = (each.argval for each in steps if each.opname == "LOAD_GLOBAL")
    dotted = (each.argval for each in steps if each.opname in ("LOAD_ATTR", "LOAD_METHOD"))
    return Names(
        tuple(name for name in dict.fromkeys(loaded) if name not in assigned),
        tuple(dict.fromkeys(dotted)),
    )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


class Captures:
    """The `read_` methods serve a compile, and refuse what a device cannot use."""

    def __init__(self) -> None:
        self.globals: dict[Hashable, tuple[dict[str, Any], str, Any]] = {}
        self.attributes: dict[Hashable, tuple[Any, str, Any]] = {}
        self.tables: dict[Hashable, tuple[np.ndarray[Any, Any], Any, Any, bytearray]] = {}

    def changed(self) -> str | None:
        """The name of something that no longer is what the compile saw. Every launch asks."""
        for namespace, name, value in self.globals.values():
            if (now := namespace.get(name, MISSING)) is not value and _differs(now, value):
                return name
        for holder, name, value in self.attributes.values():
            try:
                if (now := getattr(holder, name)) is not value and _differs(now, value):
                    return name if name != "cell_contents" else "a closure value"
            except (AttributeError, ValueError):
                return name
        for table, shape, dtype, contents in self.tables.values():
            # A bytearray compares itself with any contiguous buffer, without a copy.
            if table.shape != shape or table.dtype != dtype or contents != table.ravel():
                return "a captured array"
        return None

    def places(self) -> list[Hashable]:
        """A name, good in this process, for each thing that is watched."""
        return [*self.globals, *self.attributes, *self.tables]

    def restricted_to(self, places: Container[Hashable]) -> "Captures":
        part = Captures()
        for name, watched in vars(self).items():
            setattr(part, name, {key: each for key, each in watched.items() if key in places})
        return part

    def read_global(self, namespace: dict[str, Any], name: str) -> Any:
        value = self.watch_global(namespace, name)
        if value is MISSING and (value := getattr(builtins, name, MISSING)) is MISSING:
            raise Refusal(f"name {name!r} is not defined", NameError)
        return self._checked(name, value)

    def read_cell(self, cell: CellType, name: str) -> Any:
        try:
            return self._checked(name, self.watch(cell, "cell_contents"))
        except ValueError:
            raise Refusal(f"free variable {name!r} has no value yet", NameError) from None

    def read_attribute(self, holder: Any, name: str) -> Any:
        try:
            value = getattr(holder, name) if _is_fixed(holder, name) else self.watch(holder, name)
        except AttributeError as error:
            raise Refusal(str(error).partition("\n")[0], AttributeError) from None
        return self._checked(name, value)

    def read_function(self, function: FunctionType) -> None:
        """Reloaders edit a function in place."""
        if not belongs_to_library(function):
            self.watch(function, "__code__")
            for name in ("__defaults__", "__kwdefaults__"):
                if getattr(function, name):
                    self.watch(function, name)
            self.watch_tables(
                (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
            )

    def watch_global(self, namespace: dict[str, Any], name: str) -> Any:
        value = namespace.get(name, MISSING)
        if not is_library(namespace.get("__name__")):
            self.globals[id(namespace), name] = namespace, name, value
        return value

    def watch(self, holder: Any, name: str) -> Any:
        value = getattr(holder, name)
        if getattr(value, "__self__", None) is not holder:  # Each read makes a new bound method.
            self.attributes[id(holder), name] = holder, name, value
        return value

    def watch_tables(self, value: Any) -> None:
        for table in _tables(value):
            if id(table) not in self.tables:
                self.tables[id(table)] = table, table.shape, table.dtype, bytearray(table.tobytes())

    def watch_all_of(self, function: Any) -> None:
        """For a function that runs at compile time: all that it and its own helpers name."""
        reached, attributes = {id(function): function}, set[str]()
        for each in (pending := [function]):
            if isinstance(each, FunctionType):
                attributes.update(names_in(each.__code__).attributes)
            for value in self._watch_named_by(each, attributes):
                self.watch_tables(value)
                if id(value) not in reached:
                    pending.append(reached.setdefault(id(value), value))

    def _watch_named_by(self, source: Any, attributes: set[str]) -> Iterator[Any]:
        if isinstance(source, FunctionType) and _is_users(source.__globals__):
            for name in names_in(source.__code__).globals:
                yield self.watch_global(source.__globals__, name)
            for cell in source.__closure__ or ():
                with suppress(ValueError):  # It has no value yet.
                    yield self.watch(cell, "cell_contents")
        elif isinstance(source, ModuleType) and _is_users(vars(source)):
            for name in attributes & vars(source).keys():
                yield self.watch(source, name)

    def _checked(self, name: str, value: Any) -> Any:
        if isinstance(value, list | dict | set):
            raise Refusal(f"{name!r} is a {type(value).__name__}, which can change: use a tuple")
        if not isinstance(value, type) and hasattr(value, "__sycl_usm_array_interface__"):
            raise Refusal(f"{name!r} is a device array that the kernel captures: pass it instead")
        self.watch_tables(value)
        return value


def _is_fixed(holder: Any, name: str) -> bool:
    if isinstance(holder, enum.Enum) and name in ("name", "value"):
        return True
    if isinstance(holder, tuple) and name in getattr(holder, "_fields", ()):
        return True
    return belongs_to_library(holder) and not hasattr(holder, "py_func")


def _is_users(namespace: dict[str, Any]) -> bool:
    package = str(namespace.get("__name__")).partition(".")[0]
    return package not in _LIBRARIES and package not in sys.stdlib_module_names


def _differs(now: Any, then: Any) -> bool:
    if isinstance(now, np.ndarray) and isinstance(then, np.ndarray):
        return (now.shape, now.dtype, now.tobytes()) != (then.shape, then.dtype, then.tobytes())
    return exact_key(now) != exact_key(then)


def _tables(value: Any) -> Iterator[np.ndarray[Any, Any]]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for member in value:
            if isinstance(member, np.ndarray | tuple):
                yield from _tables(member)
