"""Decide what a call means: a constant, a built-in, an extension, or a function to inline."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import numba
import numpy as np
from numba.core import dispatcher, types, utils

from numba_ext.kernel_api import static_assert
from numba_ext.kernel_api.bfloat import is_bfloat16
from numba_ext.kernel_api.random.refusals import is_host_source
from numba_ext.kernel_api.vectorized import is_vectorized
from numba_ext.target import (
    extensions,
    folding,
    inlining,
    memory,
    registry,
    reports,
    strict,
    structured,
)
from numba_ext.target.captures import MISSING, is_library, is_users
from numba_ext.target.casts import expand
from numba_ext.target.codegen import Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.expressions import ArrayLike, Expression, Selection, has_axes, keep
from numba_ext.target.functions import Choice, Closure, DeviceFunction
from numba_ext.target.instances import attributes, classes, fields, generated, special_methods
from numba_ext.target.namesakes import namesake
from numba_ext.target.origins import combine
from numba_ext.target.refusals import refusal
from numba_ext.target.syntax import NO_FSTRING, Syntax
from numba_ext.target.types import bfloat16
from numba_ext.target.values import (
    Array,
    Constant,
    Dict,
    Failure,
    List,
    Maybe,
    Method,
    Pieces,
    Scalar,
    Tuple,
    Value,
    classes_of,
    collapse,
    is_0d,
    is_number,
    make_tuple,
    map_scalars,
)

_IN_PLACE = {
    function: utils.BINOPS_TO_OPERATORS[symbol[:-1]]
    for symbol, function in utils.INPLACE_BINOPS_TO_OPERATORS.items()
}
# The classes of the callees of most calls. A built-in of these has no other meaning to rule out.
_USUAL = {BuiltinFunctionType, type, Syntax, registry.Primitive}
_PLAIN = {Scalar, Array, int, float, bool}  # The operands of most calls.
_USUAL_RULES = {"is_strict": False}
_LIBRARY = ("numba_ext.target.", "numba_ext.kernel_api.random.")
# The built-ins for which None is an argument like any other. The first kind call special methods.
_TESTS = (
    *(operator.is_, operator.is_not, operator.eq, operator.ne, operator.contains, operator.not_),
    *(bool, isinstance),
)
_TAKE_NONE = (
    *(*_TESTS, slice, print, Syntax.FORMAT, Syntax.BUILD_LIST, Syntax.APPEND, next),
    *(Syntax.BUILD_DICT, Syntax.BUILD_DICT_OF, Syntax.ADD_ENTRY, Syntax.RETURN),
)
_TAKE_FSTRINGS = (print, Syntax.RETURN, Syntax.FORMAT, Syntax.JOIN, static_assert, numba.literally)


def call(cg: Codegen, callee: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    if type(callee) is Constant and type(callee.value) in _USUAL and registry.lookup(callee.value):
        return _call_builtin(cg, callee.value, args, keywords)
    if isinstance(callee, Method):
        return _call_method(cg, callee.tag, (*callee.parts, *args), keywords)
    is_instance = classes_of(callee) and not extensions.knows(getattr(callee, "value", None))
    if is_instance and (method := classes.own(cg, callee, "__call__")) is not MISSING:
        return classes.call(cg, method, callee, *args, **keywords)
    if isinstance(callee, Maybe):
        return call(cg, _present(cg, callee), args, keywords)
    if isinstance(callee, Choice):
        named = Dict(tuple(keywords.values()), tuple(keywords))
        return cg.call(Syntax.CALL_CHOSEN, callee, make_tuple(args), named)
    if not isinstance(callee, Constant) or isinstance(callee.value, tuple | np.ndarray):
        raise Refusal(f"{callee} is not callable", TypeError)
    function = _canonical(callee.value)
    if function is Syntax.BUILD_TUPLE:
        return make_tuple(args)
    if function is Syntax.GET_TO_UPDATE:
        return _get_to_update(cg, *args)
    if function is getattr and len(args) == 2:
        return _get_attribute(cg, args[0], cg.known(args[1], "an attribute's name"))
    if function is setattr and len(args) == 3:
        return _set_attribute(cg, args[0], cg.known(args[1], "an attribute's name"), args[2])
    if isinstance(function, FunctionType) and function in generated.FUNCTIONS:
        return generated.call_function(cg, function, [_present(cg, x) for x in args], keywords)
    if is_vectorized(function) and not keywords:
        return cg.call(Syntax.CALL_VECTORIZED, function, *args)
    if isinstance(function, Closure):
        return inlining.inline(cg, function, inlining.bind(function, args, keywords))
    if helper := _as_helper(function) or _as_plain_helper(cg, function):
        return inlining.call_helper(cg, helper, args, keywords)
    if isinstance(function, type) and issubclass(function, BaseException) and not keywords:
        return Failure(tuple(args), function)
    if function is super and len(args) == 2:
        return attributes.make_super(cg, *args)
    if attributes.can_construct(function):
        return attributes.construct(cg, function, args, keywords)
    if attributes.is_inherited(function):
        return attributes.call_inherited(cg, function, args, keywords)
    if isinstance(function, MethodType) and classes_of(receiver := Constant(function.__self__)):
        return _call_method(cg, function.__func__, (receiver, *args), keywords)
    return _call_builtin(cg, function, args, keywords)


def _get_to_update(cg: Codegen, container: Value, index: Value) -> Value:
    """Through arrays of indices a read would give a copy, but an update must be made in place."""
    args, key = [_present(cg, container), index], registry.OnArrays(Syntax.GET_TO_UPDATE)
    selects = any(each.accepts(args, {}) for each in registry.lookup(key))
    return cg.call(key if selects else operator.getitem, *args)


def _call_method(
    cg: Codegen, method: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """`args` begins with what the method is bound to."""
    if isinstance(method, str):
        result = _call_builtin(cg, registry.MethodName(method), args, keywords)
        return _derived(cg, result, args) if is_number(args[0]) and not keywords else result
    is_own = isinstance(method, FunctionType) and not is_library(method.__module__)
    is_own = is_own and not is_host_source(method)
    if not is_own or attributes.is_inherited(method) or extensions.knows(method):
        return cg.call(method, *args, **keywords)
    return inlining.call_helper(cg, DeviceFunction(method), args, keywords)  # No decorator needed.


def _call_builtin(
    cg: Codegen, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    """In order: an extension for our target, the arguments' special methods, our built-in."""
    if cg.options.is_strict and not keywords:
        usual = partial(_call_builtin, cg, function, args, keywords)
        is_in_place = type(function) is type(operator.iadd) and function in _IN_PLACE
        return strict.call(cg, _IN_PLACE[function] if is_in_place else function, args, usual)
    operands = (*args, *keywords.values())
    if {type(x.value if type(x) is Constant else x) for x in operands} <= _PLAIN:
        return _call_on_plain_values(cg, function, *args, **keywords)
    if function not in _TAKE_FSTRINGS:
        _refuse_fstrings(operands)
    if not any(map(classes.has_instances, operands)) or not isinstance(function, Hashable):
        return _call_on_plain_values(cg, function, *args, **keywords)
    if extensions.overrides(function) and (result := extensions.call(cg, function, args, keywords)):
        return result
    if not _takes_none(function, args) and (function in _IN_PLACE or registry.lookup(function)):
        args = [_present(cg, each) for each in args]
    elif function in _TESTS and (result := special_methods.with_optional(cg, function, args)):
        return result
    builtin = partial(_call_on_plain_values, cg, function)
    return special_methods.apply(cg, function, builtin, args, keywords)


def _refuse_fstrings(operands: Sequence[Value]) -> None:
    for each in operands:
        if isinstance(each, Pieces):
            raise Refusal(NO_FSTRING)
        if isinstance(each, Maybe):
            _refuse_fstrings(each.parts)


def _call_on_plain_values(cg: Codegen, function: Any, /, *args: Value, **keywords: Value) -> Value:
    if type(function) is type(operator.iadd) and function in _IN_PLACE:
        mutable = ArrayLike | Selection | List | Dict | structured.Structured
        is_mutable = any(isinstance(expand(cg, each), mutable) for each in args[:1])
        function = function if is_mutable else _IN_PLACE[function]
        memory.note_augmented(cg, *args[:1])
    if folding.is_pure(function):
        return _apply_pure(cg, function, args, keywords)
    return _apply(cg, function, args, keywords)


def _canonical(function: Any) -> Any:
    """The one name under which the table of built-ins knows a callable."""
    if function is bfloat16 or (isinstance(function, type) and is_bfloat16(function)):
        return bfloat16
    if isinstance(function, types.Number | types.Boolean):
        return np.dtype(function.name).type
    return namesake(function)


def _as_helper(function: Any) -> DeviceFunction[..., Any] | None:
    if isinstance(function, DeviceFunction):
        return function
    if isinstance(function, dispatcher.Dispatcher):
        declared = () if function._can_compile else function.nopython_signatures
        return DeviceFunction(function.py_func, declared=declared)
    if isinstance(function, FunctionType) and str(function.__module__).startswith(_LIBRARY):
        return None if registry.lookup(function) else DeviceFunction(function, options=_USUAL_RULES)
    return None


def _as_plain_helper(cg: Codegen, function: Any) -> DeviceFunction[..., Any] | None:
    is_allowed = cg.options.inlines_any_function and isinstance(function, FunctionType)
    is_plain = is_allowed and is_users(function.__module__) and not extensions.knows(function)
    return DeviceFunction(function) if is_plain else None


def _get_attribute(cg: Codegen, holder: Value, name: str) -> Value:
    if found := attributes.get(cg, holder, name):
        return found
    if structured.means_field(holder, name):
        return cg.call(operator.getitem, holder, name)
    if isinstance(holder, Constant):
        # Most attributes of a constant are read from it now. These go to the table of built-ins.
        is_compiled = isinstance(holder.value, np.ndarray | list | dict)
        is_compiled |= is_number(holder) and (name == "dtype" or not hasattr(holder.value, name))
        is_compiled |= isinstance(holder.value, tuple) and name in ("count", "index", "_replace")
        is_compiled |= isinstance(holder.value, np.void) and name == "copy"
        if not (is_compiled or extensions.adds_member(holder.value, name)):
            return Constant(cg.captures.read_attribute(holder.value, name))
    if isinstance(holder, Maybe):
        return _get_attribute(cg, _present(cg, holder), name)
    if isinstance(holder, Tuple) and name in getattr(holder.tag, "_fields", ()):
        return holder.parts[holder.tag._fields.index(name)]  # A library's named tuple.
    receiver = expand(cg, holder)
    for each in registry.lookup(registry.MethodName(name)):
        if registry.fits(each.patterns[0], receiver):
            return Method((receiver,), name)
    if extensions.has_method(cg, receiver, name):
        return Method((receiver,), name)
    if isinstance(holder, Expression) and not registry.lookup(registry.Attribute(name)):
        return _get_attribute(cg, keep(cg, holder), name)
    return _apply(cg, registry.Attribute(name), [holder], {})


def _set_attribute(cg: Codegen, holder: Value, name: str, value: Value) -> Value:
    _refuse_fstrings([value])
    if classes_of(holder := _present(cg, holder)):
        return fields.assign(cg, holder, name, value)
    if structured.means_field(holder, name):
        return cg.call(operator.setitem, holder, name, value)
    raise Refusal(f"an attribute of {holder} cannot be assigned on a device", AttributeError)


def _apply_pure(
    cg: Codegen, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    operands = [*args, *keywords.values()]
    constants = [each.value for each in operands if isinstance(each, Constant)]
    if len(constants) == len(operands) and not extensions.overrides(function):
        named = dict(zip(keywords, constants[len(args) :], strict=True))
        if folded := folding.fold(function, constants[: len(args)], named):
            return folded
    return _derived(cg, _apply(cg, function, args, keywords), operands)


def _derived(cg: Codegen, result: Value, operands: Sequence[Value]) -> Value:
    """Give the result of a pure call its operands' origin: with those as literals, it folds."""
    origin = None if result.origin is not None else combine(each.origin for each in operands)
    if not origin:
        return result
    if isinstance(result, Scalar):
        cg.origins[result.ir] = origin
    return map_scalars(result, lambda each: Scalar(each.kind, each.ir, origin))


def _apply(
    cg: Codegen, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    if extensions.overrides(function) and (result := extensions.call(cg, function, args, keywords)):
        return result
    expanded = [expand(cg, each) for each in args]
    named = {name: expand(cg, each) for name, each in keywords.items()}
    builtins = registry.lookup(function)
    if builtins and not _takes_none(function, expanded):
        expanded = [expand(cg, _present(cg, each)) for each in expanded]
    if builtins and any(map(has_axes, expanded)):
        builtins = [*registry.lookup(registry.OnArrays(function)), *builtins]
    for each in builtins:
        if each.accepts(expanded, named):
            return collapse(each.emit(cg, *expanded, **named))
    if any(isinstance(each, Expression) for each in (*expanded, *named.values())):
        kept = {name: keep(cg, each) for name, each in named.items()}
        return _apply(cg, function, [keep(cg, each) for each in expanded], kept)
    if result := extensions.call(cg, function, args, keywords):
        return result
    if builtins and any(map(is_0d, expanded)):
        return _apply(cg, function, [memory.element_if_0d(cg, each) for each in expanded], keywords)
    raise refusal(function, expanded, named)


def _takes_none(function: Any, args: Sequence[Value]) -> bool:
    """None may also be a dict's key, or the default for one."""
    first = getattr(args[0], "value", args[0]) if args else None
    return function in _TAKE_NONE or isinstance(first, Dict | dict)


def _present(cg: Codegen, value: Value) -> Value:
    """A value that may be None, after a check that it is not."""
    if not isinstance(value, Maybe):
        return value
    reports.require(cg, value.parts[0], TypeError, f"expected {value.parts[1]}, but it is None")
    return value.parts[1]
