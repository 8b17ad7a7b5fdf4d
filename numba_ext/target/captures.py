"""What a compile read from outside the kernel, so that a launch can tell that it has changed."""

import builtins
from collections.abc import Iterator
from contextlib import suppress
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from numba_ext.target.diagnostics import Refusal
from numba_ext.target.keys import exact_key

MISSING = object()

_LIBRARIES = ("math", "cmath", "operator", "_operator", "builtins", "numpy", "numba", "dpnp")


def is_library(module_name: str | None) -> bool:
    """Whether a module is one whose contents we take to be fixed by its version."""
    return (module_name or "").partition(".")[0] in (*_LIBRARIES, "numba_ext")


class Captures:
    def __init__(self) -> None:
        self.globals: dict[tuple[int, str], tuple[dict[str, Any], str, Any]] = {}
        self.attributes: dict[tuple[int, str], tuple[Any, str, Any]] = {}
        self.tables: dict[int, tuple[np.ndarray[Any, Any], tuple[Any, ...]]] = {}

    def read_global(self, namespace: dict[str, Any], name: str) -> Any:
        value = namespace.get(name, MISSING)
        if not is_library(namespace.get("__name__")):
            self.globals[id(namespace), name] = namespace, name, value
        if value is MISSING and (value := getattr(builtins, name, MISSING)) is MISSING:
            raise Refusal(f"name {name!r} is not defined", NameError)
        return self._checked(name, value)

    def read_cell(self, cell: CellType, name: str) -> Any:
        try:
            return self._checked(name, self._read(cell, "cell_contents"))
        except ValueError:
            raise Refusal(f"free variable {name!r} has no value yet", NameError) from None

    def read_attribute(self, holder: Any, name: str) -> Any:
        owner = holder.__name__ if isinstance(holder, ModuleType) else type(holder).__module__
        is_mutable = isinstance(holder, type) or type(holder).__name__ == "SimpleNamespace"
        if isinstance(holder, type):
            is_mutable = not is_library(holder.__module__)
        try:
            if is_library(owner) and not is_mutable:
                return self._checked(name, getattr(holder, name))
            return self._checked(name, self._read(holder, name))
        except AttributeError as error:
            raise Refusal(str(error).partition("\n")[0], AttributeError) from None

    def read_function(self, function: FunctionType) -> None:
        """Reloaders edit a function in place."""
        if not is_library(function.__module__):
            self._read(function, "__code__")
            for name in ("__defaults__", "__kwdefaults__"):
                if getattr(function, name):
                    self._read(function, name)
            self.watch_tables(
                (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
            )

    def read_everything(self, function: FunctionType) -> None:
        """For a function that runs at compile time: all the outer variables that it names."""
        if is_library(function.__module__):
            return
        namespace = function.__globals__
        for name in filter(namespace.__contains__, function.__code__.co_names):
            self.globals[id(namespace), name] = namespace, name, namespace[name]
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                self._read(cell, "cell_contents")

    def watch_tables(self, value: Any) -> None:
        for table in _tables(value):
            if id(table) not in self.tables:
                self.tables[id(table)] = table, _snapshot(table)

    def changed(self) -> str | None:
        """The name of something that no longer is what the compile saw."""
        for namespace, name, value in self.globals.values():
            if (now := namespace.get(name, MISSING)) is not value and _differs(now, value):
                return name
        for holder, name, value in self.attributes.values():
            try:
                if (now := getattr(holder, name)) is not value and _differs(now, value):
                    return name if name != "cell_contents" else "a closure value"
            except (AttributeError, ValueError):
                return name
        for table, snapshot in self.tables.values():
            if _snapshot(table) != snapshot:
                return "a captured array"
        return None

    def _read(self, holder: Any, name: str) -> Any:
        value = getattr(holder, name)
        if getattr(value, "__self__", None) is not holder:  # Each read makes a new bound method.
            self.attributes[id(holder), name] = holder, name, value
        return value

    def _checked(self, name: str, value: Any) -> Any:
        if isinstance(value, list | dict | set):
            raise Refusal(f"{name!r} is a {type(value).__name__}, which can change: use a tuple")
        if not isinstance(value, type) and hasattr(value, "__sycl_usm_array_interface__"):
            raise Refusal(f"{name!r} is a device array that the kernel captures: pass it instead")
        self.watch_tables(value)
        return value


def _differs(now: Any, then: Any) -> bool:
    return exact_key(now) != exact_key(then)


def _tables(value: Any) -> Iterator[np.ndarray[Any, Any]]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for member in value:
            if isinstance(member, np.ndarray | tuple):
                yield from _tables(member)


def _snapshot(table: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    return table.shape, table.dtype, table.tobytes()
