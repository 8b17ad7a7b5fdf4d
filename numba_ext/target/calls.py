"""Decide what a call means: a constant, a built-in, an extension, or a function to inline."""

import inspect
import operator
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np
from numba.core import dispatcher, types, utils

from numba_ext.target import extensions, folding, inlining, memory, registry, reports
from numba_ext.target.casts import expand
from numba_ext.target.codegen import Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.functions import Closure, DeviceFunction
from numba_ext.target.refusals import refusal
from numba_ext.target.syntax import Syntax
from numba_ext.target.values import (
    Array,
    Constant,
    Failure,
    Maybe,
    Method,
    Scalar,
    Tuple,
    Value,
    collapse,
    combine,
    is_0d,
    is_number,
    make_tuple,
    map_scalars,
)

_IN_PLACE = {
    function: utils.BINOPS_TO_OPERATORS[symbol[:-1]]
    for symbol, function in utils.INPLACE_BINOPS_TO_OPERATORS.items()
}
_LIBRARY = "numba_ext.target."
# The built-ins for which None is an argument like any other.
_TAKE_NONE = (
    *(operator.is_, operator.is_not, operator.eq, operator.ne, operator.contains, operator.not_),
    *(bool, isinstance, slice, print),
)


def call(cg: Codegen, callee: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if isinstance(callee, Method) and isinstance(callee.tag, DeviceFunction):
        return inlining.call_helper(cg, callee.tag, (*callee.parts, *args), keywords)
    if isinstance(callee, Method):
        operands = (*callee.parts, *args)
        result = _apply(cg, registry.MethodName(callee.tag), operands, keywords)
        is_pure = is_number(operands[0]) and not keywords
        return _derived(result, operands) if is_pure else result
    if not isinstance(callee, Constant):
        raise Refusal(f"{callee} is not callable", TypeError)
    function = _canonical(callee.value, args)
    if function is Syntax.BUILD_TUPLE:
        return make_tuple(args)
    if function is getattr and len(args) == 2:
        return _get_attribute(cg, args[0], cg.known(args[1], "an attribute's name"))
    if isinstance(function, Closure):
        return inlining.inline(cg, function, inlining.bind(function, args, keywords))
    if helper := _as_helper(function):
        return inlining.call_helper(cg, helper, args, keywords)
    if isinstance(function, type) and issubclass(function, BaseException) and not keywords:
        return Failure(tuple(args), function)
    if isinstance(function, type) and hasattr(function, "_fields"):
        return _make_named_tuple(function, args, keywords)
    if folding.is_pure(function):
        return _apply_pure(cg, function, args, keywords)
    return _apply(cg, function, args, keywords)


def _canonical(function: Any, args: Sequence[Value]) -> Any:
    """The one name under which the table of built-ins knows a callable."""
    if type(function) is type(operator.iadd) and function in _IN_PLACE:
        return function if isinstance(args[0], Array) else _IN_PLACE[function]
    if isinstance(function, types.Number | types.Boolean):
        return np.dtype(function.name).type
    module = getattr(function, "__module__", None) or ""
    if module.partition(".")[0] == "dpnp":
        name = getattr(function, "name_", None) or getattr(function, "__name__", "")
        own = registry.DpnpFunction(name)
        return own if registry.lookup(own) else vars(np).get(name, function)
    return function


def _as_helper(function: Any) -> DeviceFunction[..., Any] | None:
    if isinstance(function, DeviceFunction):
        return function
    if isinstance(function, dispatcher.Dispatcher):
        declared = () if function._can_compile else function.nopython_signatures
        return DeviceFunction(function.py_func, declared=declared)
    if isinstance(function, FunctionType) and str(function.__module__).startswith(_LIBRARY):
        return DeviceFunction(function)
    return None


def _make_named_tuple(cls: Any, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    try:
        fields = cls(*args, **keywords)
    except TypeError as error:
        raise Refusal(str(error), TypeError) from None
    return make_tuple((each if isinstance(each, Value) else Constant(each) for each in fields), cls)


def _own_member_of_named_tuple(cg: Codegen, holder: Value, name: str) -> Value | None:
    """A method or property that the user's class defines."""
    cls = holder.tag if isinstance(holder, Tuple) else type(getattr(holder, "value", None))
    if not hasattr(cls, "_fields") or name.startswith("_") or not hasattr(cls, name):
        return None
    member = cg.captures.read_attribute(cls, name)
    if isinstance(member, property) and member.fget:
        return inlining.call_helper(cg, DeviceFunction(member.fget), [holder], {})
    is_method = isinstance(inspect.getattr_static(cls, name), FunctionType)
    return Method((holder,), DeviceFunction(member)) if is_method else None


def _get_attribute(cg: Codegen, holder: Value, name: str) -> Value:
    if own := _own_member_of_named_tuple(cg, holder, name):
        return own
    if isinstance(holder, Constant):
        is_ours = isinstance(holder.value, np.ndarray) or (bool(holder.type) and name == "dtype")
        is_ours |= is_number(holder) and not hasattr(holder.value, name)
        is_ours |= isinstance(holder.value, tuple) and name in ("count", "index", "_replace")
        if not (is_ours or extensions.adds_member(holder.value, name)):
            return Constant(cg.captures.read_attribute(holder.value, name))
    if isinstance(holder, Maybe):
        return _get_attribute(cg, _present(cg, holder), name)
    if isinstance(holder, Tuple) and name in getattr(holder.tag, "_fields", ()):
        return holder.parts[holder.tag._fields.index(name)]
    receiver = expand(cg, holder)
    for each in registry.lookup(registry.MethodName(name)):
        if registry.fits(each.patterns[0], receiver):
            return Method((receiver,), name)
    if extensions.has_method(cg, receiver, name):
        return Method((receiver,), name)
    return _apply(cg, registry.Attribute(name), [holder], {})


def _apply_pure(
    cg: Codegen, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    operands = [*args, *keywords.values()]
    constants = [each.value for each in operands if isinstance(each, Constant)]
    if len(constants) == len(operands) and not extensions.overrides(function):
        named = dict(zip(keywords, constants[len(args) :], strict=True))
        if folded := folding.fold(function, constants[: len(args)], named):
            return folded
    return _derived(_apply(cg, function, args, keywords), operands)


def _derived(result: Value, operands: Sequence[Value]) -> Value:
    """Were the arguments behind the operands literals, this would fold: remember which they are."""
    origin = None if result.origin is not None else combine(each.origin for each in operands)
    if not origin:
        return result
    return map_scalars(result, lambda each: Scalar(each.kind, each.ir, origin))


def _apply(
    cg: Codegen, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    if extensions.overrides(function) and (result := extensions.call(cg, function, args, keywords)):
        return result
    expanded = [expand(cg, each) for each in args]
    named = {name: expand(cg, each) for name, each in keywords.items()}
    builtins = registry.lookup(function)
    if builtins and function not in _TAKE_NONE:
        expanded = [expand(cg, _present(cg, each)) for each in expanded]
    for each in builtins:
        if each.accepts(expanded, named):
            return collapse(each.emit(cg, *expanded, **named))
    if result := extensions.call(cg, function, args, keywords):
        return result
    if builtins and any(map(is_0d, expanded)):
        return _apply(cg, function, [memory.element_if_0d(cg, each) for each in expanded], keywords)
    raise refusal(function, expanded, named)


def _present(cg: Codegen, value: Value) -> Value:
    if not isinstance(value, Maybe):
        return value
    reports.require(cg, value.parts[0], TypeError, f"expected {value.parts[1]}, but it is None")
    return value.parts[1]
