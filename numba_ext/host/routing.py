"""Tell which calls of a `dpjit` function have to do with devices, and which launch kernels."""

import dis
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from numba_ext.launcher import libraries
from numba_ext.launcher.kernel import Launchable, call_kernel, call_kernel_async
from numba_ext.target.captures import is_users
from numba_ext.target.namesakes import ARRAY_LIBRARIES, library_name

_PROTOCOLS = ("__sycl_usm_array_interface__", "__cuda_array_interface__", "__dlpack__")
_MOST_DEPTH = 4
_SCALARS = frozenset({bool, int, float, complex, str, type(None)})


@lru_cache(maxsize=1024)
def is_device_class(cls: Any) -> bool:
    is_known = cls in libraries.BY_TYPE or any(hasattr(cls, name) for name in _PROTOCOLS)
    return is_known and not issubclass(cls, np.ndarray)


def is_device_array(value: Any) -> bool:
    """Any array but NumPy's counts, also a tensor in host memory."""
    return is_device_class(value.__class__)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_device_array(value)


def holds_array(value: Any, test: Callable[[Any], bool], depth: int = _MOST_DEPTH) -> bool:
    """Whether it is such an array, or a container or an object of the user's that has one."""
    if type(value) in _SCALARS:
        return False
    return test(value) or (
        depth > 0 and any(holds_array(x, test, depth - 1) for x in _parts(value))
    )


def arrays_in(value: Any, depth: int = _MOST_DEPTH + 1) -> Iterator[Any]:
    if is_array(value):
        yield value
    for part in _parts(value, None) if depth else ():
        yield from arrays_in(part, depth - 1)


def is_decided_by_class(value: Any) -> bool:
    """Whether all objects of its class are alike in holding a device array or none."""
    return is_array(value) or isinstance(value, int | float | complex | np.generic | str | None)


def _parts(value: Any, most: int | None = 64) -> Iterator[Any]:
    """Of a long container, the first members stand for the rest."""
    if isinstance(value, tuple | list | dict):
        yield from islice(value.values() if isinstance(value, dict) else value, most)
    elif is_users(type(value).__module__) or type(value).__name__ == "SimpleNamespace":
        yield from getattr(value, "__dict__", {}).values()
        yield from (getattr(value, name, None) for name in getattr(type(value), "__slots__", ()))


class Mentions(NamedTuple):
    devices: bool = False  # Device arrays, or the functions of their libraries.
    kernels: bool = False
    computations: bool = False  # Those of such functions that compiled code cannot call.
    arrays: bool = False


def mentions(value: Any) -> Mentions:
    """What a function and its helpers name, among their globals and closure values."""
    pending, seen = [value], {id(value)}
    devices = kernels = computations = arrays = False
    for each in pending:
        is_launch = isinstance(each, Launchable) or each is call_kernel or each is call_kernel_async
        is_theirs = callable(each) and bool(library_name(each))
        kernels |= is_launch
        arrays |= holds_array(each, is_device_array)
        devices |= is_theirs or arrays or _is_library(each)
        computations |= is_theirs and not _is_compiled(each)
        for named in () if is_launch else _named_by(each):
            if id(named) not in seen:
                seen.add(id(named))
                pending.append(named)
    return Mentions(devices, kernels, computations, arrays)


def _is_library(value: Any) -> bool:
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] in ARRAY_LIBRARIES


def _is_compiled(function: Any) -> bool:
    name = getattr(function, "__name__", "").removesuffix("_like")
    return library_name(function) == "dpnp" and name in ("empty", "zeros", "ones", "full")


def _is_set(cell: CellType) -> bool:
    try:
        return cell.cell_contents is not cell
    except ValueError:
        return False


def _named_by(value: Any) -> Iterator[Any]:
    if type(value) is MethodType:
        yield from (value.__func__, value.__self__)
    function = getattr(value, "__dict__", {}).get("py_func", value)
    if not (type(function) is FunctionType and is_users(function.__globals__.get("__name__"))):
        return
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    closed = {name: cell.cell_contents for name, cell in cells if _is_set(cell)}
    yield from _loaded(function.__code__, function.__globals__, closed)


def _loaded(code: CodeType, namespace: dict[str, Any], closed: dict[str, Any]) -> Iterator[Any]:
    """Of a module, only the attribute that is read: `dpnp.pi` needs no device."""
    value = None
    for inst in dis.get_instructions(code):
        if isinstance(value, ModuleType) and inst.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            value = vars(value).get(inst.argval)
        elif inst.opname != "EXTENDED_ARG":
            yield value
            known = {"LOAD_GLOBAL": namespace, "LOAD_DEREF": closed, "IMPORT_NAME": sys.modules}
            value = known[inst.opname].get(inst.argval) if inst.opname in known else None
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _loaded(inner, namespace, closed)


def can_be_inlined(compiled: Any) -> bool:
    """Whether a call of a Numba function with device arrays means no more than one of `py_func`."""
    has_signatures = not compiled._can_compile or bool(vars(compiled).get("declared"))
    return not (has_signatures or _launches_kernels(compiled.py_func))


@lru_cache(maxsize=256)
def _launches_kernels(function: FunctionType) -> bool:
    return mentions(function).kernels
