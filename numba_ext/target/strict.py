"""Arithmetic with none of the kernel language's differences from Python on NumPy's numbers.

It is for the loops of `dpjit` in which the user asked for no kernel. Where Python would give what a
device cannot hold, the kernel raises `BeyondKernelError`.
"""

import dataclasses
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from numba_ext.target import mixed
from numba_ext.target.casts import expand
from numba_ext.target.codegen import Codegen
from numba_ext.target.functions import DeviceFunction
from numba_ext.target.types import is_python, nominal_dtype
from numba_ext.target.values import Constant, Value, is_integer, is_number, is_real

_UFUNCS: dict[Any, np.ufunc] = {
    **{operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply},
    **{operator.truediv: np.divide, operator.floordiv: np.floor_divide, operator.mod: np.remainder},
    **{operator.pow: np.power, operator.lshift: np.left_shift, operator.neg: np.negative},
    **{operator.invert: np.invert, abs: np.absolute},
}
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_ALWAYS_FINITE = (math.floor, math.ceil, math.trunc, math.isnan, math.isinf, math.isfinite)
_LARGE = "a Python integer is too large for a device"


class BeyondKernelError(ArithmeticError):
    pass


def call(cg: Codegen, function: Any, args: Sequence[Value], usual: Callable[[], Value]) -> Value:
    """`usual` makes the call by the kernel's rules, which also hold within any built-in."""
    spelled = next((x for each, x in _SPELLED_OUT.items() if each is function), None)
    if spelled and (function in (sum, math.prod) or list(map(is_number, args)) == [True, True]):
        return cg.call(spelled, *args)
    outer, cg.options = cg.options, dataclasses.replace(cg.options, is_strict=False)
    try:
        is_math = getattr(function, "__module__", None) == "math" and function not in _ALWAYS_FINITE
        is_variable = all(map(is_number, args)) and not all(isinstance(x, Constant) for x in args)
        if not (is_variable and (is_math or any(function is each for each in _UFUNCS))):
            return usual()
        emit = partial(_call_math if is_math else _operate, cg, function)
        return mixed.compute(cg, emit, *(expand(cg, each) for each in args))
    finally:
        cg.options = outer


def _operate(cg: Codegen, function: Any, *operands: Value) -> Value:
    are_pythons = all(is_python(each.type) for each in operands)
    if all(map(is_integer, operands)):
        if not are_pythons:
            result = cg.call(_UFUNCS[function], *operands)
            dtype: Any = np.dtype(nominal_dtype(result.type))
            if dtype.kind in "iu" and dtype != np.int64:
                least, most = np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1)
                for each in (each for each in operands if is_python(each.type)):
                    cg.call(_check_range, each, least, most)
            return cg.call(dtype.type, result)
        if check := _CHECKS.get(function):
            cg.call(check, *operands)
    elif are_pythons and function in _DIVISIONS:
        cg.call(_check_divisor, operands[1])
    elif are_pythons and function is operator.pow and all(map(_is_real_or_integer, operands)):
        return cg.call(_finite, cg.call(function, *operands), *operands)
    return cg.call(function, *operands)


def _is_real_or_integer(number: Value) -> bool:
    return is_real(number) or is_integer(number)


def _call_math(cg: Codegen, function: Any, *operands: Value) -> Value:
    numbers = [cg.call(float, x) if is_real(x) else x for x in operands]
    result = cg.call(function, *numbers)
    return cg.call(_finite, result, *numbers) if is_real(result) else result


# What follows is written in the kernel language. The launch proves most of these checks.


def _check_sum(x: int, y: int) -> None:
    if not (-(2**62) < x < 2**62 and -(2**62) < y < 2**62):
        raise BeyondKernelError(_LARGE)


def _check_product(x: int, y: int) -> None:
    is_short = -(2**31) < x < 2**31 and -(2**31) < y < 2**31
    if not is_short and abs(np.float32(x) * np.float32(y)) > 2**62:
        raise BeyondKernelError(_LARGE)


def _check_shift(x: int, y: int) -> None:
    if y > 61 or (y >= 0 and abs(np.float32(x)) >= 1 << (62 - y)):
        raise BeyondKernelError(_LARGE)


def _check_power(x: int, y: int) -> None:
    if y < 0 or abs(np.float32(x)) ** np.float32(y) > 2**62:
        raise BeyondKernelError(_LARGE)


def _check_range(x: int, least: int, most: int) -> None:
    if not least <= x <= most:
        raise BeyondKernelError("a Python integer does not fit the type that it meets")


def _check_divisor(y: float) -> None:
    if y == 0:
        raise ZeroDivisionError("float division by zero")


def _finite(result: float, *operands: float) -> float:
    """For finite operands, Python raises or turns complex where a device gives no number."""
    if not math.isfinite(result) and all([math.isfinite(each) for each in operands]):  # noqa: C419
        raise BeyondKernelError(
            "a function's operand is outside its domain, or its result too large"
        )
    return result


def _divmod(x: Any, y: Any) -> Any:
    return x // y, x % y


def _sum(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def _product(items: Any) -> Any:
    product = 1
    for item in items:
        product = product * item
    return product


# Built-ins whose arithmetic must be strict too.
_SPELLED_OUT: dict[Any, Any] = {pow: operator.pow} | {
    builtin: DeviceFunction(function, options={"is_strict": True})
    for builtin, function in ((divmod, _divmod), (sum, _sum), (math.prod, _product))
}
_CHECKS = {
    **{operator.add: _check_sum, operator.sub: _check_sum, operator.mul: _check_product},
    **{operator.lshift: _check_shift, operator.pow: _check_power},
}
