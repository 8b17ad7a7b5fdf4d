"""Decide how each value that a loop uses reaches its kernel: as an argument, or as a constant."""

import operator
from collections.abc import Hashable, Sequence
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

from numba_ext.host.offload.arrays.libraries import library_of_class
from numba_ext.host.offload.arrays.values import NUMBERS
from numba_ext.host.offload.code.instructions import attribute_of
from numba_ext.host.offload.code.loops import Loop
from numba_ext.host.offload.code.outlining import Interface
from numba_ext.host.offload.code.paths import MISSING, Path, Scope, find_paths
from numba_ext.host.offload.loops.dataflow import Dataflow, is_among
from numba_ext.host.offload.loops.passing import (
    as_argument,
    can_be_passed,
    is_flat,
    is_plain_object,
    kind_of,
)
from numba_ext.host.routing import arrays_in, holds_array, is_array, is_device_array, mentions
from numba_ext.target.captures import is_users

_CALLABLES = type, FunctionType, BuiltinFunctionType
_TELL_LISTS_APART = (
    getattr,
    isinstance,
    type,
    print,
    operator.setitem,
    operator.eq,
    operator.ne,
    operator.add,
)


class Unsuited(Exception):  # noqa: N818
    """A loop cannot run in some way. The message completes "since"."""


class Uncompilable(Unsuited):
    """The same would happen again with arguments of these types."""


def _stays_global(value: Any) -> bool:
    """Whether it is, and leads to, neither an array nor a float."""
    if isinstance(value, _CALLABLES) or type(value) is int:
        return True
    return isinstance(value, ModuleType) and not is_users(value.__name__)


class Uses:
    """A loop's loads of what it never assigns, and the variables that it reads and then assigns."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        own = loop.assigned | loop.flow.assigned(loop.definitions)
        paths = find_paths(loop.flow, {*loop.reached, *loop.raising, *loop.definitions})
        self.paths: dict[tuple[str, bool], list[Path]] = {}
        for path in paths:
            if path.is_global or path.root not in own:
                self.paths.setdefault((path.root, path.is_global), []).append(path)
        self.carried = sorted(loop.assigned & loop.read_first(loop.start))
        self.outputs = sorted({name for each in loop.exits for name in each.results})
        steps = (step for paths in self.paths.values() for path in paths for step in path.steps)
        self.attributes = {step.key for step in steps if step.is_attribute}


class Binding:
    """`arguments` and `constants` have values by name. Other globals stay as they are."""

    def __init__(self, uses: Uses, scope: Scope) -> None:
        self.loop, self.scope, self._attributes = uses.loop, scope, uses.attributes
        self.arguments: dict[str, Any] = {}
        self.constants: dict[str, Any] = {}
        self.replaced: dict[range, str] = {}
        variables = scope.variables
        for (name, is_global), paths in uses.paths.items():
            root = scope.global_named(name) if is_global else variables.get(name, MISSING)
            if root is MISSING or (is_global and _stays_global(root)):
                continue
            if not is_global and can_be_passed(root):
                self.arguments[name] = root
                continue
            for path in paths:
                self._bind(path, root)
        self.carried = list(filter(variables.__contains__, uses.carried))
        for name in uses.outputs:
            if name not in self.carried and type(variables.get(name)) in NUMBERS:
                self.carried.append(name)
        for name in self.carried:
            self.arguments[name] = variables[name]
        values = list(self.arguments.values())
        self._is_flat = all(map(is_flat, map(type, values)))
        arrays = values if self._is_flat else arrays_in(values)
        self.device_arrays = list(filter(is_device_array, arrays))

    def passed(self) -> dict[str, Any]:
        """The arguments as a kernel takes them."""
        if self._is_flat:
            return self.arguments.copy()
        return {name: as_argument(x, self._attributes) for name, x in self.arguments.items()}

    def captures_arrays(self) -> bool:
        """Whether the outlined code, or what is known of it, refers to a device array."""
        functions = (each for each in self.arguments.values() if callable(each))
        held = (x for x in (*self.constants.values(), *functions) if not isinstance(x, ModuleType))
        return any(mentions(each).arrays for each in held)

    def _bind(self, path: Path, root: Any) -> None:
        value, name, stop = root, path.root, path.start + 1
        for step in path.steps:
            if value is MISSING or step.is_called or can_be_passed(value):
                break
            value, name, stop = step.take(value), f"{name}_{_as_name(step.key)}_", step.stop
        is_data = type(value) is float or holds_array(value, is_array)
        if path.is_global and (path.is_called or not is_data):
            return
        if value is MISSING or not can_be_passed(value):
            if not path.is_global:
                (self.arguments if is_plain_object(root) else self.constants)[path.root] = root
            return
        while value is not root and self._is_taken(name, value):
            name += "_"
        self.arguments[name] = value
        self.replaced[range(path.start, stop)] = name

    def _is_taken(self, name: str, value: Any) -> bool:
        code = self.loop.flow.code
        names = (*code.co_varnames, *code.co_cellvars, *code.co_freevars, *code.co_names)
        return name in names or self.arguments.get(name, value) is not value

    @property
    def key(self) -> Hashable:
        """Bindings with equal keys share their outlined code, and what is known of it."""
        kinds = tuple(map(kind_of, self.arguments.values()))
        return *self.arguments, kinds, *self.replaced.items(), *map(id, self.constants.values())

    def interface(self, extra: Sequence[str] = (), unset: Sequence[str] = ()) -> Interface:
        return Interface([*self.arguments, *extra], list(self.constants), unset, self.replaced)

    def function(self, code: Any) -> FunctionType:
        cells = tuple(CellType(self.constants[name]) for name in code.co_freevars)
        return FunctionType(code, self.scope.namespace, closure=cells)

    def require_outlining(self) -> None:
        if name := self.loop.shared_variable:
            raise Unsuited(f"it shares {name!r} with an inner function")
        for array in self.device_arrays:
            if (library := library_of_class(type(array))) and library.records_gradient(array):
                raise Unsuited("autograd has to see it")
        if self.loop.assigned.isdisjoint(self.loop.flow.code.co_freevars):
            return
        for value in (*self.arguments.values(), *self.constants.values()):
            code = getattr(value.__func__ if type(value) is MethodType else value, "__code__", None)
            if code and (shared := self.loop.assigned.intersection(code.co_freevars)):
                raise Unsuited(f"{code.co_name}() reads {min(shared)!r}, which the loop assigns")

    def require_tuples_to_serve(self, flow: Dataflow) -> None:
        """A kernel gets a tuple for a list."""
        for name in (name for name, value in self.arguments.items() if type(value) is list):
            callees = map(flow.callee, flow.consumers(name))
            if name in self.carried or any(is_among(x, _TELL_LISTS_APART) for x in callees):
                raise Unsuited(f"it needs {name!r} to be a list")

    def require_numpys_meanings(self) -> None:
        for array in self.device_arrays:
            library, flow = library_of_class(type(array)), self.loop.flow
            names = (attribute_of(flow[n]) for n in self.loop.inside)
            if library and (found := library.differs.intersection(x[1] for x in names if x)):
                raise Unsuited(f"{library.module.__name__} has its own meaning for {min(found)}")


def _as_name(key: Any) -> str:
    return "".join(each if f"_{each}".isidentifier() else "_" for each in str(key))
