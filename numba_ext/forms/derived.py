"""Doubles that are the same for every work-item, moved to the host.

In float32, `1 - beta` would lose most of its digits. The host computes it as Python does, and
passes the result.
"""

import math
import operator
import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from numba_ext.forms.markers import Input
from numba_ext.spirv.mangling import demangle
from numba_ext.spirv.ssa import Function, Instruction

# ("constant", text), ("input", kind, number, axis), or an operation followed by its operands.
Expression = tuple[Any, ...]

_MAX_SIZE = 256
_WORDS = {"true": "1", "false": "0", "zeroinitializer": "0"}


def _wrapping(operation: Callable[[int, int], int]) -> Callable[[int, int], int]:
    return lambda x, y: (operation(x, y) + 2**63) % 2**64 - 2**63


def _quiet(ufunc: Callable[..., Any], quick: Callable[..., float]) -> Callable[..., float]:
    """The result that IEEE 754 gives, also where Python raises."""

    def compute(*operands: float) -> float:
        try:
            return quick(*operands)
        except (ArithmeticError, ValueError):
            with np.errstate(all="ignore"):
                return float(ufunc(*operands))

    return compute


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": _wrapping(operator.add),
    "sub": _wrapping(operator.sub),
    "mul": _wrapping(operator.mul),
    "sitofp": float,
    "fptosi": lambda x: int(x) if abs(x) < 2**63 else 0,
    "select": lambda condition, x, y: x if condition else y,
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fneg": operator.neg,
    "fdiv": _quiet(np.divide, operator.truediv),
    "ocl_pow": _quiet(np.power, math.pow),
    "ocl_fabs": abs,
    "ocl_copysign": math.copysign,
    "ocl_hypot": math.hypot,
    "ocl_atan2": math.atan2,
    "ocl_erf": math.erf,
    "ocl_erfc": math.erfc,
    "ocl_rint": lambda x: round(x, 0),
    "fcmp oeq": operator.eq,
    "fcmp une": operator.ne,
    "fcmp olt": operator.lt,
    "fcmp ole": operator.le,
    "fcmp ogt": operator.gt,
    "fcmp oge": operator.ge,
}
_OPERATIONS |= {
    f"ocl_{name}": _quiet(getattr(np, name), getattr(math, name))
    for name in (
        *("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "fmod"),
        *(arc + base + h for arc in ("", "a") for base in ("sin", "cos", "tan") for h in ("", "h")),
    )
}
_OPERATIONS |= {
    f"ocl_{ufunc.__name__}": partial(lambda ufunc, x: float(ufunc(x)), ufunc)
    for ufunc in (np.floor, np.ceil, np.trunc)
}


def parse_float(text: str) -> float:
    if text == "zeroinitializer":
        return 0.0
    return struct.unpack(">d", bytes.fromhex(text[2:]))[0] if text[:2] == "0x" else float(text)


def hoist(function: Function) -> tuple[Expression, ...]:
    """Replace uniform arithmetic on doubles by `derived` inputs, and return its expressions."""
    known: dict[str, tuple[Expression, int]] = {}
    hoisted: list[Expression] = []
    for body in function.blocks.values():
        rewritten = []
        for each in body:
            if found := _expression(each, known):
                known[each.name] = found
            if not found or found[0][0] == "input" or "double" not in (each.type, *each.types):
                rewritten.append(each)
                continue
            source = Input("derived", len(hoisted))
            hoisted.append(found[0])
            if each.type != "i1":
                rewritten.append(Instruction(source.read(each.name, each.type)))
            else:
                rewritten.append(Instruction(source.read(f"{each.name}.word")))
                rewritten.append(Instruction(f"{each.name} = icmp ne i64 {each.name}.word, 0"))
        body[:] = rewritten
    return tuple(hoisted)


def _expression(
    each: Instruction, known: dict[str, tuple[Expression, int]]
) -> tuple[Expression, int] | None:
    """The expression that an instruction computes, and its size."""
    if not {each.type, *each.types} <= {"i64", "double", "i1"}:
        return None
    if source := Input.read_by(each):
        return ("input", *source), 1
    name = demangle(each.detail) or f"{each.op} {each.detail}".strip()
    if name not in _OPERATIONS or any(v[0] == "%" and v not in known for v in each.operands):
        return None
    if name != "select" and "i1" in each.types:
        return None
    operands = [
        known.get(value, (("constant", kind, value), 1))
        for value, kind in zip(each.operands, each.types, strict=True)
    ]
    size = 1 + sum(size for _, size in operands)
    return ((name, *(operand for operand, _ in operands)), size) if size <= _MAX_SIZE else None


def inputs_of(expression: Expression) -> set[Input]:
    name, *operands = expression
    if name in ("input", "constant"):
        return {Input(*operands)} if name == "input" else set()
    return set().union(*map(inputs_of, operands))


def evaluator(
    expression: Expression, reader: Callable[[Input], Callable[[Any], Any]]
) -> Callable[[Any], Any]:
    """A function of a launch's arguments; `reader` makes one for each input."""
    name, *operands = expression
    if name == "input":
        return reader(Input(*operands))
    if name == "constant":
        kind, text = operands
        value = parse_float(text) if kind == "double" else int(_WORDS.get(text) or text)
        return lambda _: value
    operation, (first, *rest) = _OPERATIONS[name], [evaluator(each, reader) for each in operands]
    if not rest:
        return lambda arguments: operation(first(arguments))
    return lambda arguments: operation(first(arguments), *[each(arguments) for each in rest])
