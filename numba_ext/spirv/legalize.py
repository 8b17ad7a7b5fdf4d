"""Rewrite the instructions that the back end aborts on or gets wrong.

Our own lowering avoids most of them, but an `@intrinsic` may emit any.
"""

import re
from collections.abc import Callable

from numba_ext.spirv.mangling import mangle
from numba_ext.spirv.ssa import Function, Instruction, instructions

_WITH_OVERFLOW = re.compile(r"llvm\.([su])(add|sub|mul)\.with\.overflow")


def legalize(function: Function) -> None:
    for body in function.blocks.values():
        body[:] = [new for each in body for new in _legal(each)]


def _legal(each: Instruction) -> list[Instruction]:
    for rule in _RULES:
        if (lines := rule(each)) is not None:
            return instructions(*lines)
    return [each]


def _signed_bool_to_float(each: Instruction) -> list[str] | None:
    """The back end gives +1 where `sitofp i1` means -1."""
    if each.op != "sitofp" or each.types != ["i1"]:
        return None
    return [f"{each.name} = select i1 {each.operands[0]}, {each.type} -1.0, {each.type} 0.0"]


def _narrow_zero_extension(each: Instruction) -> list[str] | None:
    """The back end turns a `zext` of a `trunc` into a mask, but forgets to narrow the operand."""
    if each.op != "zext" or each.type == "i64" or each.types == ["i1"]:
        return None
    name, (source,) = each.name, each.types
    return [
        f"{name}.signed = sext {source} {each.operands[0]} to {each.type}",
        f"{name} = and {each.type} {name}.signed, {2 ** int(source[1:]) - 1}",
    ]


def _bool_arithmetic(each: Instruction) -> list[str] | None:
    """SPIR-V's booleans have no order and no arithmetic."""
    name, op = each.name, each.op
    ordered = op == "icmp" and each.detail not in ("eq", "ne")
    extreme = re.fullmatch(r"llvm\.([su])(min|max)\.i1", each.detail)
    if each.types[:1] != ["i1"] or not (ordered or extreme or op in ("add", "sub", "mul")):
        return None
    left, right = each.operands
    if ordered:
        extend = "sext" if each.detail[0] == "s" else "zext"
        return [
            f"{name}.left = {extend} i1 {left} to i32",
            f"{name}.right = {extend} i1 {right} to i32",
            f"{name} = icmp {each.detail} i32 {name}.left, {name}.right",
        ]
    if extreme:
        logic = "or" if extreme.groups() in (("u", "max"), ("s", "min")) else "and"
    else:
        logic = "and" if op == "mul" else "xor"
    return [f"{name} = {logic} i1 {left}, {right}"]


def _nan_propagating_extreme(each: Instruction) -> list[str] | None:
    """The back end turns `llvm.minimum` into `fmin`, which drops NaN."""
    if not each.detail.startswith(("llvm.minimum.", "llvm.maximum.")):
        return None
    name, kind, (left, right) = each.name, each.type, each.operands
    return [
        f"{name}.beats = fcmp {'olt' if 'min' in each.detail else 'ogt'} {kind} {left}, {right}",
        f"{name}.nan = fcmp uno {kind} {left}, {left}",
        f"{name}.first = or i1 {name}.beats, {name}.nan",
        f"{name} = select i1 {name}.first, {kind} {left}, {kind} {right}",
    ]


def _checked_arithmetic(each: Instruction) -> list[str] | None:
    """The back end aborts on `sadd.with.overflow`, and the driver on `smul.with.overflow`."""
    if not (match := _WITH_OVERFLOW.match(each.detail)):
        return None
    sign, op = match.groups()
    name, kind, (left, right) = each.name, each.types[0], each.operands
    lines = [f"{name}.low = {op} {kind} {left}, {right}"]
    if op == "mul":
        high = mangle(f"ocl_{sign}_mul_hi", [kind, kind])
        shift = int(kind[1:]) - 1
        lines += [
            f"{name}.high = call spir_func {kind} @{high}({kind} {left}, {kind} {right})",
            f"{name}.sign = ashr {kind} {name + '.low' if sign == 's' else 0}, {shift}",
            f"{name}.over = icmp ne {kind} {name}.high, {name}.sign",
        ]
    else:
        # The result must lie on the side of `left` that the sign of `right` says.
        lines += [
            f"{name}.moved = icmp {sign}{'lt' if op == 'add' else 'gt'} {kind} {name}.low, {left}",
            f"{name}.negative = icmp {sign}lt {kind} {right}, 0",
            f"{name}.over = xor i1 {name}.moved, {name}.negative",
        ]
    return [
        *lines,
        f"{name}.half = insertvalue {each.type} undef, {kind} {name}.low, 0",
        f"{name} = insertvalue {each.type} {name}.half, i1 {name}.over, 1",
    ]


def _lifetime(each: Instruction) -> list[str] | None:
    """SPIR-V takes lifetime markers on byte pointers only, and they promise nothing we need."""
    return [] if each.detail.startswith("llvm.lifetime.") else None


def _freeze(each: Instruction) -> list[str] | None:
    """SPIR-V has no poison to freeze."""
    if each.op != "freeze":
        return None
    value = f"{each.type} {each.operands[0]}"
    return [f"{each.name} = select i1 true, {value}, {value}"]


_RULES: tuple[Callable[[Instruction], list[str] | None], ...] = (
    _signed_bool_to_float,
    _narrow_zero_extension,
    _bool_arithmetic,
    _nan_propagating_extreme,
    _checked_arithmetic,
    _lifetime,
    _freeze,
)
