"""Clean-ups that keep the arithmetic as it was written, which LLVM's own do not promise."""

import re

from numba_ext.forms import markers
from numba_ext.spirv import graph
from numba_ext.spirv.mangling import demangle
from numba_ext.spirv.ssa import BINARY, CASTS, Function, Instruction

_PURE_OPS = BINARY | CASTS | {"icmp", "fcmp", "select", "fneg", "getelementptr"}
_DIVISIONS = ("sdiv", "udiv", "srem", "urem")
_PURE_MARKERS = (*markers.IDS, *markers.DIVISIONS, markers.ADVANCE)
_UNDEFINED = re.compile(r"\b(?<![%@.])(undef|poison)\b(?!\.)")


def is_pure(each: Instruction) -> bool:
    """Whether the result depends on the operands alone, and nothing else happens."""
    if each.op != "call":
        return each.op in _PURE_OPS
    if each.detail in _PURE_MARKERS or markers.Input.read_by(each):
        return True
    is_math = (demangle(each.detail) or "").startswith(("ocl_", "BuiltIn"))
    return is_math and not any(kind.startswith("ptr") for kind in each.types)


def define_undefined(function: Function) -> None:
    """Make every `undef` zero: a check proves nothing about a value that may differ at each use."""
    for body in function.blocks.values():
        for position, each in enumerate(body):
            if "undef" in each.operands or "poison" in each.operands:
                body[position] = Instruction(_UNDEFINED.sub("zeroinitializer", each.text))


def share_repeats(function: Function) -> None:
    """Give equal computations one name, so that a guard on one says something about the other."""
    substitutes: dict[str, str] = {}
    available: dict[str, str] = {}
    added: dict[str, list[str]] = {}
    tree = graph.dominator_tree(function.successors(), function.entry)
    for label, entering in graph.walk_tree(tree, function.entry):
        if not entering:
            for stale in added[label]:
                del available[stale]
            continue
        added[label] = []
        for each in function.blocks[label]:
            if each.op == "select" and each.operands[0] in ("true", "false"):
                chosen = each.operands[1 if each.operands[0] == "true" else 2]
                substitutes[each.name] = substitutes.get(chosen, chosen)
            elif key := _computation(each, substitutes):
                if key in available:
                    substitutes[each.name] = available[key]
                else:
                    available[key] = each.name
                    added[label].append(key)
    function.substitute(substitutes)


def _computation(each: Instruction, substitutes: dict[str, str]) -> str | None:
    operands = [substitutes.get(value, value) for value in each.operands]
    if each.detail in markers.INDICES:  # The first check has passed, whichever site it names.
        return f"{each.detail} {operands[:2]} {int(operands[2]) == markers.UNCHECKED}"
    if is_pure(each):
        return f"{each.op} {each.flags} {each.detail} {each.type} {each.types} {operands}"
    return None


def drop_unused(function: Function) -> None:
    def removable(each: Instruction) -> bool:
        harmless = each.op in ("phi", "alloca", "load", "insertvalue", "extractvalue")
        return harmless or is_pure(each)

    operands = {name: each.uses for name, each in function.definitions().items()}
    operands |= {label: [] for label in function.blocks}
    needed = graph.reachable(
        operands, (name for each in function if not removable(each) for name in each.uses)
    )
    for body in function.blocks.values():
        body[:] = [each for each in body if each.name in needed or not removable(each)]


def compute_early(function: Function) -> None:
    """Move the arithmetic of counters and addresses up to where its operands are known.

    Behind a check, it would meet a failed item's path in a phi. The driver could then no longer
    see that all items count alike, or that neighbouring items access neighbouring elements.
    """
    function.sort_blocks()
    rank = {label: position for position, label in enumerate(function.blocks)}
    homes: dict[str, str] = {}
    for label, body in function.blocks.items():
        staying = []
        for each in body:
            home = label
            if _can_run_early(each) or markers.Input.read_by(each):
                places = (homes[name] for name in each.uses)
                home = max(places, key=rank.__getitem__, default=function.entry)
            homes[each.name] = home
            if home == label:
                staying.append(each)
            else:
                function.blocks[home].insert(-1, each)
        body[:] = staying


def _can_run_early(each: Instruction) -> bool:
    if each.op in _DIVISIONS:
        return each.operands[1].isdigit() and each.operands[1] != "0"
    return is_pure(each) and not {"half", "float", "double"} & {each.type, *each.types}
