"""Calls of number types, and the attributes that all numbers have."""

import operator
from functools import partial

import numpy as np
from numba.core import types

from numba_ext.kernel_api.sizes import as_dtype
from numba_ext.target import promotion
from numba_ext.target.casts import cast, complex_parts, lower
from numba_ext.target.codegen import Codegen, llvm_type
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.registry import attribute, builtin, method
from numba_ext.target.types import ELEMENT_TYPES, dtype_of, python_complex, python_float
from numba_ext.target.values import (
    Complex,
    Constant,
    Scalar,
    Value,
    is_boolean,
    is_integer,
    is_number,
    is_real,
)


def _convert(to: types.Type, cg: Codegen, x: Value) -> Value:
    if isinstance(x.type, types.Complex) and not isinstance(to, types.Complex | types.Boolean):
        x = complex_parts(cg, x)[0]  # As NumPy's types do.
    return cast(cg, x, to)


for _class in set(np.sctypeDict.values()):
    if _kind := ELEMENT_TYPES.get(np.dtype(_class)):
        builtin(_class, is_number)(partial(_convert, _kind))


@builtin(operator.index, is_integer)
@builtin(int, is_real)
def _int(cg: Codegen, x: Value) -> Value:
    return cast(cg, x, types.uint64 if x.type == types.uint64 else types.int64)


@builtin(operator.index, is_number)
def _no_index(cg: Codegen, x: Value) -> Value:
    raise Refusal(f"{x} cannot be interpreted as an integer", TypeError)


@builtin(float, is_real)
def _float(cg: Codegen, x: Value) -> Value:
    return cast(cg, x, python_float)


@builtin(complex, is_real, is_real)
def _complex_from_parts(cg: Codegen, real: Value, imag: Value) -> Value:
    return cast(cg, Complex((real, imag)), python_complex)


@builtin(complex, is_number)
def _complex(cg: Codegen, x: Value) -> Value:
    return cast(cg, x, python_complex)


@attribute(is_number, "real")
def _real(cg: Codegen, x: Value) -> Value:
    return complex_parts(cg, x)[0]


@attribute(is_number, "imag")
def _imag(cg: Codegen, x: Value) -> Value:
    return x.parts[1] if isinstance(x, Complex) else cg.call(_class_of(x), 0)


@attribute(is_number, "dtype")
def _dtype_attribute(cg: Codegen, x: Value) -> Value:
    return Constant(dtype_of(getattr(x.type, "strong", x.type)))


@builtin(type, is_number)
def _type(cg: Codegen, x: Value) -> Value:
    return Constant(type(x.value) if isinstance(x, Constant) else _class_of(x))


@method(is_number, "conjugate")
def _conjugate(cg: Codegen, x: Value) -> Value:
    if not isinstance(x, Complex):
        return x
    return Complex((x.parts[0], cg.call(operator.neg, x.parts[1])))


@method(is_number, "item")
def _item(cg: Codegen, x: Value) -> Value:
    return x if is_boolean(x) else cg.call(int if is_integer(x) else _python_class(x), x)


@method(is_number, "astype")
def _astype(cg: Codegen, x: Value, dtype: Value) -> Value:
    return _convert(_element_type(cg, dtype), cg, x)


@method(is_real, "view")
def _view(cg: Codegen, x: Value, dtype: Value) -> Value:
    """The same bits as another type. A Python float has no fixed format, and so no bits."""
    to = _element_type(cg, dtype)
    widths = {getattr(kind, "bitwidth", None) for kind in (x.type, to)}
    if x.type == python_float or isinstance(to, types.Complex) or len(widths) > 1:
        raise Refusal(f"{x} cannot be viewed as {to}: both must be NumPy's, of one size", TypeError)
    return Scalar(to, cg.builder.bitcast(lower(cg, x), llvm_type(to)))


def _element_type(cg: Codegen, dtype: Value) -> types.Type:
    try:
        return ELEMENT_TYPES[as_dtype(given := cg.known(dtype, "the dtype"), "a cast")]
    except (KeyError, TypeError):
        raise Refusal(f"{given!r} is no dtype that a device has", TypeError) from None


def _python_class(x: Value) -> type:
    return float if is_real(x) else complex


def _class_of(x: Value) -> type:
    if isinstance(x.type, types.Float | types.Complex) and not promotion.precision(x.type):
        return _python_class(x)
    return dtype_of(x.type).type
