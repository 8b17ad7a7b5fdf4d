"""Bring numbers back from a kernel, with the classes that Python would have given them."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numpy.typing import NDArray

from numba_ext.kernel_api.bfloat import dtype_named
from numba_ext.target import mixed
from numba_ext.target.builtins.arrays.primitives import put
from numba_ext.target.casts import complex_parts, lower
from numba_ext.target.codegen import I64, Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.functions import DeviceFunction
from numba_ext.target.registry import primitive
from numba_ext.target.types import (
    ELEMENT_TYPES,
    dtype_of,
    nominal_dtype,
    python_class,
    standard_type,
)
from numba_ext.target.values import NONE, Constant, Scalar, Value, is_integer, is_number

# A number takes three words: a code, and the bits of its real and imaginary parts. The code has the
# positions here of its class and of the format of those bits. It is 0 for None.
WORDS = 3
_PYTHONS: dict[str, type] = {f"Python's {cls.__name__}": cls for cls in (bool, int, float, complex)}
_NAMES = ("None", *_PYTHONS, *(dtype.name for dtype in ELEMENT_TYPES), "bfloat16")


@primitive
@mixed.each_type
def _keep_number(cg: Codegen, words: Value, number: Value, name: Constant) -> Value:
    if not is_number(number):
        raise Refusal(f"{name.value!r} is used after the loop, and is no number but {number}")
    nominal, kind = nominal_dtype(number.type), standard_type(number.type)
    cls = f"Python's {python_class(kind).__name__}" if nominal is None else nominal.name
    if is_integer(number):
        kind = kind if kind == types.uint64 else types.int64
        bits = [lower(cg, number, kind)]
    else:
        kind = getattr(kind, "underlying_float", kind)
        parts = complex_parts(cg, number) if isinstance(number.type, types.Complex) else [number]
        bits = [cg.builder.bitcast(lower(cg, x, kind), ir.IntType(kind.bitwidth)) for x in parts]
    code = _NAMES.index(cls) * len(_NAMES) + _NAMES.index(dtype_of(kind).name)
    values = Constant(code), *(Scalar(types.int64, cg.builder.zext(x, I64)) for x in bits)
    for position, value in enumerate(values):
        cg.call(put, value, words, position)
    return NONE


@DeviceFunction
def keep(words: Any, value: Any, name: str) -> None:
    if value is not None:
        _keep_number(words, value, name)


def room_for(*shape: int) -> NDArray[np.int64]:
    return np.zeros((*shape, WORDS), np.int64)


def by_class(words: NDArray[np.int64]) -> Iterator[tuple[str, NDArray[Any]]]:
    """For some rows of words: each class that occurs, with its numbers in their order."""
    codes = words[:, 0]
    others = codes[codes != codes[0]].tolist()
    for code in sorted({codes.item(0), *others} - {0}):
        cls, bits, dtype = _meaning(code)
        parts = words[codes == code, 1:] if others else words[:, 1:]
        yield cls, parts.astype(bits).view(dtype)[:, 0]


@cache
def _meaning(code: int) -> tuple[str, np.dtype[Any], np.dtype[Any]]:
    """The class, the integers that hold each part's bits, and the dtype that reads them."""
    cls, stored = (_NAMES[n] for n in divmod(code, len(_NAMES)))
    size = (dtype := dtype_named(stored)).itemsize
    return cls, np.dtype(f"i{size}"), np.dtype(f"c{2 * size}") if "complex" in cls else dtype


def as_class(cls: str, number: Any) -> Any:
    """A kernel widens narrow integers, so one may no longer fit its class."""
    if cls in _PYTHONS:
        return _PYTHONS[cls](number)
    narrow = number.astype(dtype_named(cls))
    return narrow if narrow == number or narrow.dtype.kind not in "iu" else number


def read(words: NDArray[np.int64]) -> Any:
    """One number, or None."""
    if not words[0]:
        return None
    return next((as_class(cls, numbers[0]) for cls, numbers in by_class(words[None])))
