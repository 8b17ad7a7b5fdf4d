"""`math`, `cmath` and NumPy's ufuncs on scalars, with a device's precision and no exceptions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .scalars import INTEGERS, Bool, Int, float_result, float_type, in_precision, plain, wrap

Function = Callable[..., Any]

_TO_INTEGER: dict[Function, Function] = {
    math.floor: np.floor,
    math.ceil: np.ceil,
    math.trunc: np.trunc,
}
# Their results depend on the format itself, so they cannot be computed in double and rounded.
_IN_OWN_PRECISION: dict[Function, Function] = {
    math.nextafter: np.nextafter,
    math.ulp: lambda x: np.spacing(abs(x)) if np.isfinite(x) else abs(x),
}
# What IEEE 754 gives where Python raises, if NumPy has no function of that name and meaning.
_IEEE: dict[str, Function] = {
    "log": lambda x, *base: np.log(x) / np.log(base[0]) if base else np.log(x),
    "gamma": lambda x: math.copysign(math.inf, x) if x > -1 else math.nan,
    "lgamma": lambda _: math.inf,
    "ldexp": lambda x, _: math.copysign(math.inf, x),
    "remainder": lambda *_: math.nan,
    "fma": lambda x, y, z: x * y + z,
}


def math_function(func: Function) -> Function:
    """Return the device's form of a function of `math` or `cmath`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        precision = float_type(args)
        if func in _TO_INTEGER:
            (x,) = args
            return Int(x if isinstance(x, INTEGERS) else _TO_INTEGER[func](plain(x)))
        if func in _IN_OWN_PRECISION:
            value = _IN_OWN_PRECISION[func](*(in_precision(x, precision) for x in args))
            return float_result(value, precision)
        operands = [_as_operand(x, precision) for x in args]
        try:
            return _result(func(*operands, **kwargs), precision)
        except (ValueError, OverflowError, ZeroDivisionError):
            ieee = _IEEE.get(func.__name__) or getattr(np, func.__name__, None)
            if ieee is None:
                raise
        if func.__module__ == "cmath":
            return _result(ieee(*map(complex, operands)), precision)
        return _result(ieee(*map(float, operands)), precision)

    return call


def apply_ufunc(ufunc: np.ufunc, args: tuple[Any, ...]) -> Any:
    """Apply a ufunc to numbers. As with operators, only NumPy's floats decide the precision."""
    precision = float_type(args)
    operands = [plain(x) for x in args]
    if ufunc is np.ldexp:
        operands[0] = in_precision(operands[0], precision)
    elif not all(isinstance(x, INTEGERS) for x in operands):
        operands = [in_precision(x, precision) for x in operands]
    elif isinstance(result := ufunc(*operands), INTEGERS) or _is_integer_pair(result):
        return _result(result, None)
    else:  # NumPy would compute the root of an int8 in half precision
        operands = [in_precision(x, None) for x in operands]
    return _result(ufunc(*operands), precision)


def _is_integer_pair(result: Any) -> bool:
    return isinstance(result, tuple) and all(isinstance(part, INTEGERS) for part in result)


def _as_operand(value: Any, precision: type | None) -> Any:
    if isinstance(value, INTEGERS):
        return int(value)
    return value if isinstance(value, tuple) else in_precision(value, precision).item()


def _result(value: Any, precision: type | None) -> Any:
    if isinstance(value, tuple):
        return tuple(_result(part, precision) for part in value)
    if isinstance(value, bool):
        return Bool(value)
    return wrap(value) if isinstance(value, INTEGERS) else float_result(value, precision)
