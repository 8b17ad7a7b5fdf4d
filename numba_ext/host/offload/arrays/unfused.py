"""Call a function that is not fused, once the statements that it could notice have been run."""

import inspect
import math
import operator
from collections.abc import Mapping, Sequence
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from numba_ext.host.offload import report
from numba_ext.host.offload.arrays.libraries import ArrayLibrary, library_of_module
from numba_ext.host.offload.arrays.trace import Trace
from numba_ext.host.offload.arrays.values import (
    NUMBERS,
    Escaped,
    Lazy,
    Method,
    is_inert,
    library_of,
    mark_scalar,
)
from numba_ext.host.offload.code import regions

_CONVERSIONS = {*NUMBERS, *(each for each in vars(math).values() if callable(each))}
_SUBSCRIPTS = {operator.getitem, operator.setitem, regions.get_fixed, regions.set_fixed}
# These functions, and a library's of these names, change no array and read only their arguments.
_READING = {
    *_CONVERSIONS,
    *(operator.matmul, operator.getitem, regions.get_fixed, operator.not_, regions.make_list),
    *(slice, range, min, max, round, isinstance),
}
_READING_NAMES = {"dot", "vdot", "inner", "norm", "arange", "linspace", "eye", "reshape"}
_TO_A_NUMBER = {
    *("matmul", "dot", "vdot", "inner", "norm", "det", "trace", "einsum", "median"),
    *("sum", "min", "max", "argmin", "argmax", "mean", "std", "var"),
}
_ITERATING = {sum, min, max, any, all, sorted, list, tuple, set, math.fsum, math.prod}
_PRODUCTS = ("matmul", "imatmul", "dot", "tensordot", "einsum")


def call(
    trace: Trace, function: Any, args: Sequence[Any], keywords: Mapping[str, Any], reason: str
) -> Any:
    function = hand_over(trace, function)
    name, own = getattr(function, "__name__", type(function).__name__), _library_of(function)
    key = function if type(function) in (BuiltinFunctionType, FunctionType, type) else None
    if key in _CONVERSIONS:
        args = [_without_copy(trace, each) for each in args]
    args, keywords = _forced(trace, args, keywords)
    arrays = [each for each in args if not is_inert(each)]
    is_reading = key in _READING or (own and name in _READING_NAMES and len(args) <= 2)
    if not is_reading or keywords or not all(map(_library_among, arrays)):
        _run_all(trace)
    elif arrays and trace.written:
        trace.flush()
    given = getattr(function, "__self__", None), *args, *keywords.values()
    if library := own or next(filter(None, map(_library_among, given)), None):
        trace.has_arrays = trace.is_unique = True
        function = library.counterpart(function)
        if report.current() is not None and (own or _is_news(key, given)):
            report.note(trace.location, "library", _explanation(key, name, reason))
    if key in _ITERATING and len(args) == 1:
        args = [_elements_at_once(args[0])]
    result = _call_as_numpy_allows(function, args, keywords)
    is_number = name in _TO_A_NUMBER and library_of(result) and not result.ndim
    if is_number and not any(result is each for each in given):
        mark_scalar(result)
    return result


def _library_of(function: Any) -> ArrayLibrary | None:
    return library_of_module(getattr(function, "__module__", None))


def _call_as_numpy_allows(function: Any, args: list[Any], keywords: Mapping[str, Any]) -> Any:
    try:
        return function(*args, **keywords)
    except TypeError:
        if not (library := _library_of(function)):
            raise
        moved, named = _on_device(library, args), _surplus_by_name(function, args)
        if moved is args and not named:
            raise
    return function(*moved[: len(args) - len(named)], **named, **keywords)


def _elements_at_once(value: Any) -> Any:
    """To iterate over a vector would read one element at a time from the device."""
    library = library_of(value)
    if library and library.follows_numpy and value.ndim == 1:
        return library.module.asnumpy(value)
    return value


def _on_device(library: ArrayLibrary, args: list[Any]) -> list[Any]:
    """A loop gives NumPy's number where plain Python would have had an array of no dimensions."""
    first: Any = args[0] if args else None
    members = first if type(first) in (tuple, list) else [first]
    if not any(isinstance(each, np.generic) for each in members):
        return args
    beside = next(filter(library_of, (*members, *args)), None)
    moved = [library.array_of(x, beside) if isinstance(x, np.generic) else x for x in members]
    return [moved if members is first else moved[0], *args[1:]]


def _surplus_by_name(function: Any, args: list[Any]) -> dict[str, Any]:
    """dpnp takes only by keyword much that NumPy also takes by position, as in `triu(a, 1)`."""
    if not getattr(function, "__kwdefaults__", None) or function.__name__ not in vars(np):
        return {}
    surplus = args[(count := function.__code__.co_argcount) :]
    parameters = inspect.signature(vars(np)[function.__name__]).parameters if surplus else {}
    names = [name for name, each in parameters.items() if each.kind < each.VAR_POSITIONAL]
    return dict(zip(names[count:], surplus, strict=False)) if len(names) >= len(args) else {}


def call_unseen(
    trace: Trace, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """For a function that offloads its own code."""
    args, keywords = _forced(trace, args, keywords)
    _run_all(trace)
    return function(*args, **keywords)


def _forced(
    trace: Trace, args: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    named = {name: hand_over(trace, value) for name, value in keywords.items()}
    return [hand_over(trace, value) for value in args], named


def hand_over(trace: Trace, value: Any) -> Any:
    """The real value, for code that may do anything with it."""
    made = trace.force(value)
    if type(array := value.receiver if type(value) is Method else value) is Lazy:
        array.__class__ = Escaped
    return made


def _run_all(trace: Trace) -> None:
    """Before a call that may read or write any array."""
    trace.flush()
    trace.writes, trace.is_unique = trace.writes + 1, True


def _library_among(value: Any) -> ArrayLibrary | None:
    members = value[:4] if type(value) in (tuple, list) else [value]
    return next(filter(None, map(library_of, members)), None)


def _without_copy(trace: Trace, value: Any) -> Any:
    if type(value) is Lazy and value.original and value.original[1] == trace.writes:
        return value.original[0]
    return value


def _is_news(function: Any, given: Sequence[Any]) -> bool:
    """Whether it is a method or an operator of an array, unlike `results.append(a)`."""
    if function in _SUBSCRIPTS:
        return bool(library_of(given[1]))
    is_operator = function in _CONVERSIONS or getattr(function, "__module__", "") == "_operator"
    return is_operator or function in _ITERATING or bool(library_of(given[0]))


def _explanation(function: Any, name: str, reason: str) -> str:
    if function in _CONVERSIONS or name == "item":
        return f"{name}() waits for the device, to read a number"
    if function in _ITERATING:
        return f"{name}() waits for the device, to read the elements"
    if name in _PRODUCTS:
        return f"{name} is left to the library, whose matrix products are faster"
    subject = "a subscript" if function in _SUBSCRIPTS else name
    return f"{subject} is left to the library, since {reason or 'it is not fused'}"
