"""What a row of the table of functions means: the calls it accepts, and their types."""

import builtins
import cmath
import dataclasses
import inspect
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numba.core import types

from numba_ext.target import promotion
from numba_ext.target.casts import cast
from numba_ext.target.codegen import Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.registry import DpnpFunction, MethodName, Primitive, builtin
from numba_ext.target.types import ELEMENT_TYPES, dtype_of
from numba_ext.target.values import Record, Tuple, Value, is_integer, is_number, is_real

_MODULES = {"": builtins, "operator": operator, "math": math, "cmath": cmath, "np": np}


class Row(NamedTuple):
    """Functions that compute the same, and how they do so on each kind of number.

    A call takes the first column that can hold all of its operands, which are converted to one
    type. An implementation is a primitive, or a function in the kernel language.
    """

    names: str
    integer: Any = None
    real: Any = None
    complex: Any = None
    sequence: Any = None
    operands: int = 1  # Further arguments reach the implementation as they are.
    optional: int = 0  # How many more operands there may be.
    converts: bool = True  # If not, it sees which operands are constants, and their own types.
    identity: int | None = None  # With one, the function takes any number of operands.
    note: str = ""

    def columns(self, name: str) -> Iterator[str]:
        """The columns that one of the names can reach."""
        module = name.rpartition(".")[0]
        is_cmath = module == "cmath" and self.complex
        barred = ("complex",) if module == "math" else ("integer", "real") if is_cmath else ()
        return (each for each in _COLUMNS if getattr(self, each) and each not in barred)


# The values that a column holds, and the type to which it converts them.
_COLUMNS: dict[str, tuple[Any, Any]] = {
    "integer": (is_integer, promotion.arithmetic),
    "real": (is_real, promotion.as_float),
    "complex": (is_number, promotion.as_complex),
    "sequence": (lambda value: isinstance(value, Record) and not is_number(value), None),
}


def resolve(name: str) -> Any:
    """The key of the table of built-ins for a name; None if this Python lacks the function."""
    module, _, member = name.rpartition(".")
    if module == "x":
        return MethodName(member)
    if module.startswith("dpnp"):
        return DpnpFunction(member)
    return getattr(_MODULES[module], member, None)


def register(row: Row) -> None:
    for name in row.names.split():
        if (callee := resolve(name)) is None:
            continue
        for column in row.columns(name):
            patterns = [_COLUMNS[column][0]] * (row.operands + row.optional)
            builtin(callee, *patterns)(partial(_emit, row, column, name, callee))


def _emit(
    row: Row, column: str, name: str, callee: Any, cg: Codegen, /, *args: Value, **keywords: Value
) -> Value:
    holds, common_type = _COLUMNS[column]
    implementation = getattr(row, column)
    is_variadic = row.identity is not None and not isinstance(callee, np.ufunc)
    count = len(args) if is_variadic else row.operands + row.optional
    operands, rest = args[:count], args[count:]
    fits = (is_variadic or len(args) >= row.operands) and all(map(holds, operands))
    if not fits or ((rest or keywords) and not _binds(callee, implementation, args, keywords)):
        given = [*map(str, args), *(f"{key}={each}" for key, each in keywords.items())]
        raise Refusal(f"{name.rpartition('.')[2]}() cannot take ({', '.join(given)})", TypeError)
    if is_variadic:
        operands += (cg.call(int, row.identity),) * (2 - count)
    if row.converts and common_type:
        kind = common_type(*(each.type for each in operands))
        operands = tuple(cast(cg, each, kind) for each in operands)
    if is_variadic:
        return reduce(partial(_run, cg, implementation), operands)
    result = _run(cg, implementation, *operands, *rest, **keywords)
    if column == "integer" and isinstance(callee, np.ufunc):
        return _in_numpys_type(cg, callee, args, result)
    return result


def _binds(
    callee: Any, implementation: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> bool:
    """Only functions in the kernel language have options, and `out` or `where` is none."""
    if isinstance(callee, np.ufunc) or not inspect.isfunction(implementation):
        return False
    try:
        inspect.signature(implementation).bind(*args, **keywords)
    except TypeError:
        return False
    return True


def _run(cg: Codegen, implementation: Any, /, *args: Value, **keywords: Value) -> Value:
    if isinstance(implementation, Primitive):
        return implementation.emit(cg, *args)
    if not inspect.isfunction(implementation):
        return cg.call(implementation, *args)
    # As in a C library, the caller's fastmath must not undo the care that these functions take.
    outer, cg.options = cg.options, dataclasses.replace(cg.options, fastmath=())
    try:
        return cg.call(implementation, *args, **keywords)
    finally:
        cg.options = outer


def _in_numpys_type(cg: Codegen, ufunc: np.ufunc, args: Sequence[Value], result: Value) -> Value:
    """Unlike an operator, a ufunc does not widen integers."""
    kinds = [each.type for each in args]
    if types.uint64 in kinds:
        kinds = [types.uint64] * len(kinds)
    try:
        wanted = ufunc.resolve_dtypes((*map(dtype_of, kinds), *[None] * ufunc.nout))[-1]
    except TypeError:
        given = ", ".join(map(str, args))
        raise Refusal(f"{ufunc.__name__}() cannot take ({given})", TypeError) from None
    if isinstance(result, Tuple):
        return result.with_parts(cast(cg, part, ELEMENT_TYPES[wanted]) for part in result.parts)
    return cast(cg, result, ELEMENT_TYPES[wanted])
