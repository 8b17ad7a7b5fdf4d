"""What differs between the bytecodes of Python's versions."""

import sys
from collections.abc import Iterator
from dis import opmap
from typing import Any

from bytecode.instr import BinaryOp, CellVar, FreeVar, Instr, Label

LOADS = ("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_DEREF")
STORES = ("STORE_FAST", "STORE_DEREF")
DELETIONS = ("DELETE_FAST", "DELETE_DEREF")
LOADS_OF_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
CALLS = ("CALL", "CALL_KW")

Variable = str | CellVar | FreeVar


def taken_apart(inst: Instr) -> Iterator[Instr]:
    """From 3.13, one instruction may move two variables."""
    name = inst.name.replace("_BORROW", "")
    if name.count("_FAST") != 2:
        yield inst if name == inst.name else Instr(name, inst.arg, location=inst.location)
        return
    assert isinstance(inst.arg, tuple)
    for verb, variable in zip(name.split("_")[::2], inst.arg, strict=True):
        yield Instr(f"{verb}_FAST", variable, location=inst.location)


def variable_of(inst: Instr) -> str:
    return str(inst.arg)


def global_of(inst: Instr) -> tuple[bool, str]:
    """For `LOAD_GLOBAL`: whether a call follows, and the name."""
    found: Any = inst.arg
    return found


def attribute_of(inst: Instr) -> tuple[bool, str] | None:
    """If it loads an attribute: whether a call follows, and the name."""
    if inst.name not in ("LOAD_ATTR", "LOAD_METHOD"):
        return None
    found: Any = inst.arg
    return found if isinstance(found, tuple) else (inst.name == "LOAD_METHOD", found)


def is_subscript(inst: Instr) -> bool:
    return inst.name == "BINARY_SUBSCR" or operation_of(inst) == "SUBSCR"


def operation_of(inst: Instr) -> str | None:
    """The name of a binary operator."""
    number: Any = inst.arg
    return BinaryOp(number).name if inst.name == "BINARY_OP" else None


def intrinsic_of(inst: Instr) -> str | None:
    """From 3.12, one instruction stands for several rare ones. This is the name that it had."""
    kind: Any = inst.arg
    return kind.name.removeprefix("INTRINSIC_") if inst.name == "CALL_INTRINSIC_1" else None


def loads_cell(inst: Instr) -> bool:
    """Whether it loads a cell itself, for an inner function."""
    return inst.name in ("LOAD_CLOSURE", "LOAD_FAST") and isinstance(inst.arg, CellVar | FreeVar)


def load(variable: Variable) -> Instr:
    if not isinstance(variable, str):
        return Instr("LOAD_DEREF", variable)
    return Instr("LOAD_FAST_CHECK" if "LOAD_FAST_CHECK" in opmap else "LOAD_FAST", variable)


def load_cell(variable: Variable) -> Instr:
    return Instr("LOAD_CLOSURE" if sys.version_info < (3, 13) else "LOAD_FAST", variable)


def store(variable: Variable) -> Instr:
    return Instr("STORE_FAST" if isinstance(variable, str) else "STORE_DEREF", variable)


def constant(value: Any) -> Instr:
    return Instr("LOAD_CONST", value)


def call(count: int) -> list[Instr]:
    """The callee lies under one or more arguments, as in the call of a method."""
    return [Instr(name, count - 1) for name in ("PRECALL", "CALL") if name in opmap]


def skip_if_none(label: Label) -> Instr:
    is_directed = "POP_JUMP_FORWARD_IF_NONE" in opmap
    return Instr("POP_JUMP_FORWARD_IF_NONE" if is_directed else "POP_JUMP_IF_NONE", label)


def jump(label: Label, is_forward: bool = True) -> Instr:
    return Instr("JUMP_FORWARD" if is_forward else "JUMP_BACKWARD", label)
