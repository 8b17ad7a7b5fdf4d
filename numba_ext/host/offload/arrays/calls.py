"""Make one call of a region: record it if it can be fused, and otherwise call the function."""

import inspect
from collections.abc import Mapping, Sequence
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from numba_ext.host.offload.arrays import agreement, syntax, table, unfused
from numba_ext.host.offload.arrays.layouts import cached
from numba_ext.host.offload.arrays.libraries import Unfusable, library_of_module
from numba_ext.host.offload.arrays.table import Recorder
from numba_ext.host.offload.arrays.trace import Trace
from numba_ext.host.offload.arrays.values import NUMBERS, Method, is_inert

Keywords = Mapping[str, Any]


def call(trace: Trace, function: Any, args: Sequence[Any], keywords: Keywords) -> Any:
    try:
        return _record(trace, function, args, keywords)
    except Unfusable as refusal:
        reason = str(refusal)
    return unfused.call(trace, function, args, keywords, reason)


def _record(trace: Trace, function: Any, args: Sequence[Any], keywords: Keywords) -> Any:
    if type(function) is Method:
        return _record_call(trace, function, function.recorder, args, keywords, function.receiver)
    if type(function) in (BuiltinFunctionType, FunctionType) and not keywords:
        if own := syntax.RECORDERS.get(function):
            return own(trace, *args)
        if recorder := table.OPERATORS.get(function):
            if all(map(is_inert, args)):
                return function(*args)
            return _confirmed(trace, function, args, keywords, trace.writes, recorder(trace, *args))
    if type(owner := getattr(function, "__self__", None)) is not type(np) and owner is not None:
        recorder = table.recorder_of_ufunc_method(_known(owner)[0], function.__name__)
        return _record_call(trace, function, recorder, args, keywords)
    name, recorder = _known(function)
    if name in table.ON_NUMBERS and args and not keywords and NUMBERS.issuperset(map(type, args)):
        own = table.ON_NUMBERS[name]  # dpnp and PyTorch take no numbers without an array.
        trace.has_arrays |= function is not own
        return own(*args)
    return _record_call(trace, function, recorder, args, keywords)


def _known(function: Any) -> tuple[str, Recorder]:
    module = getattr(function, "__module__", None) or type(function).__module__
    if found := table.functions_of(library_of_module(module)).get(id(function)):
        return found
    raise Unfusable


def _record_call(
    trace: Trace,
    function: Any,
    recorder: Recorder,
    args: Sequence[Any],
    keywords: Keywords,
    *receiver: Any,
) -> Any:
    named = keywords and {agreement.ALIASES.get(name, name): x for name, x in keywords.items()}
    if not _accepts(recorder, len(receiver) + len(args), *named):
        raise Unfusable("it has arguments that are not fused")
    writes = trace.writes
    return _confirmed(
        trace, function, args, keywords, writes, recorder(trace, *receiver, *args, **named)
    )


def _confirmed(
    trace: Trace, function: Any, args: Sequence[Any], keywords: Keywords, writes: int, result: Any
) -> Any:
    if trace.has_tensors and trace.writes == writes:  # After a write, the result is its target.
        agreement.require_agreement(function, args, keywords, result)
    return result


@cached
def _accepts(recorder: Recorder, count: int, *names: str) -> bool:
    try:
        inspect.signature(recorder).bind(*range(1 + count), **dict.fromkeys(names))
    except TypeError:
        return False
    return True
