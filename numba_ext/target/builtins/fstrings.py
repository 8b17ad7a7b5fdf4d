"""F-strings, which are made at compile time, and so of constants alone."""

from typing import Any

from numba_ext.target import folding
from numba_ext.target.codegen import I64, Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.registry import builtin
from numba_ext.target.syntax import Syntax
from numba_ext.target.types import text
from numba_ext.target.values import Constant, Scalar, Value, collapse, combine

_NO_FSTRING = "an f-string can hold only constants on a device: give print its parts one by one"


@builtin(Syntax.FORMAT)
def _format(cg: Codegen, convert: Constant, value: Value, spec: Value | None = None) -> Value:
    if convert.value:
        value = _fold(cg, convert.value, value)
    return _fold(cg, format, value, spec or Constant(""))


@builtin(Syntax.JOIN)
def _join(cg: Codegen, *parts: Value) -> Value:
    return _fold(cg, lambda *texts: "".join(texts), *parts)


def _fold(cg: Codegen, function: Any, *operands: Value) -> Value:
    known = [each.value for each in map(collapse, operands) if isinstance(each, Constant)]
    if len(known) == len(operands) and (folded := folding.fold(function, known, {})):
        return folded
    # The walk goes on, since `static_assert` may yet ask for these operands as constants.
    cg.errors.append(Refusal(_NO_FSTRING).at(cg.stack[1:] or cg.stack))
    return Scalar(text, I64(0), combine(each.origin for each in operands))
