"""Compute a float32 kernel's Python floats in float32, so that it holds no doubles.

The target lowers every Python float as a double. Two kinds keep that precision: what depends on
the launch's scalars alone, which the host works out, and what is turned into an integer without
having come from a float32, such as `int(i / 3)`.
"""

import re
import struct

import numpy as np

from numba_ext.forms import derived
from numba_ext.forms.simplify import drop_unused
from numba_ext.spirv import graph
from numba_ext.spirv.mangling import demangle, mangle
from numba_ext.spirv.ssa import Function, Instruction

_DOUBLE_CONSTANT = re.compile(r"(?<![\w.%$-])(0x[0-9A-F]{16}|-?\d+\.\d+e[-+]\d+)\b")


def has_doubles(function: Function) -> bool:
    return any(each.type == "double" or "double" in each.types for each in function)


def allow_contraction(function: Function) -> None:
    """SPIR-V 1.4 has no flag for `contract`, only a mode for the whole kernel."""
    flags = [each.flags.split() for each in function if each.op in ("fadd", "fsub", "fmul")]
    if flags and all("contract" in each or "fast" in each for each in flags):
        function.variables = [*function.variables, "!opencl.enable.FP_CONTRACT = !{}"]


def narrow(function: Function) -> tuple[derived.Expression, ...]:
    """Returns the expressions that the host must evaluate, for the `derived` inputs."""
    if not has_doubles(function):
        return ()
    expressions = derived.hoist(function)
    drop_unused(function)
    narrowed = _narrowable(function)
    singles = _round_kept_doubles(function, narrowed)
    substitutes = {}
    for body in function.blocks.values():
        for position, each in enumerate(body):
            if id(each) not in narrowed:
                continue
            each = each.replaced(singles)
            if each.op in ("fpext", "fptrunc") and "float" in (each.type, *each.types):
                substitutes[each.name] = _DOUBLE_CONSTANT.sub(_rounded, each.operands[0])
            else:
                body[position] = _in_single_precision(each)
    function.substitute(substitutes)
    return expressions


def _narrowable(function: Function) -> set[int]:
    """The ids of the instructions in those webs of doubles that may lose precision."""
    members = {id(each): each for each in function if "double" in (each.type, *each.types)}
    doubles = {each.name: key for key, each in members.items() if each.type == "double"}
    links: dict[int, list[int]] = {key: [] for key in members}
    for key, each in members.items():
        for operand in filter(doubles.__contains__, each.operands):
            links[key].append(doubles[operand])
            links[doubles[operand]].append(key)
    narrowable: set[int] = set()
    for web in graph.components(links):
        instructions = [members[key] for key in web]
        if all(map(_can_narrow, instructions)):
            narrowable.update(set(web) - set(map(id, _behind_integers(instructions))))
    return narrowable


def _behind_integers(web: list[Instruction]) -> list[Instruction]:
    """What the integers that owe nothing to a float32 are computed from."""
    roundings = [each.name for each in web if each.op in ("fptosi", "fptoui")]
    widenings = [each.name for each in web if each.op == "fpext"]
    if not (roundings and widenings):
        return web if roundings else []
    users: dict[str, list[str]] = {each.name: [] for each in web}
    sources = {each.name: [use for use in each.operands if use in users] for each in web}
    for each in web:
        for source in sources[each.name]:
            users[source].append(each.name)
    from_float32 = graph.reachable(users, widenings)
    kept = graph.reachable(sources, (name for name in roundings if name not in from_float32))
    return [each for each in web if each.name in kept]


def _round_kept_doubles(function: Function, narrowed: set[int]) -> dict[str, str]:
    """Give a float32 twin to each double that stays one, for the narrowed code that uses it."""
    used = {use for each in function if id(each) in narrowed for use in each.operands}
    singles = {}
    for body in function.blocks.values():
        phis = sum(each.op == "phi" for each in body)
        for position, each in reversed(list(enumerate(body))):
            if each.type == "double" and id(each) not in narrowed and each.name in used:
                singles[each.name] = f"{each.name}.single"
                rounding = Instruction(f"{each.name}.single = fptrunc double {each.name} to float")
                body.insert(max(position + 1, phis), rounding)
    return singles


def _can_narrow(each: Instruction) -> bool:
    if each.op == "call":
        ours = each.detail.startswith("nx.") or demangle(each.detail)
        return bool(ours) and not any(kind.startswith("ptr") for kind in each.types)
    return each.op not in ("load", "store", "bitcast", "insertvalue", "extractvalue")


def _in_single_precision(each: Instruction) -> Instruction:
    text = _DOUBLE_CONSTANT.sub(_rounded, re.sub(r"(?<![\w.%$])double\b", "float", each.text))
    if name := demangle(each.detail):
        text = text.replace(each.detail, mangle(name, Instruction(text).types))
    return Instruction(text)


def _rounded(constant: re.Match[str]) -> str:
    with np.errstate(over="ignore"):
        single = np.float32(derived.parse_float(constant[0]))
    return "0x" + struct.pack(">d", single).hex().upper()
