"""What a driver's vectoriser needs to be told about a kernel's loops."""

from collections.abc import Mapping

from numba_ext.forms import markers
from numba_ext.spirv import graph, passes
from numba_ext.spirv.mangling import demangle
from numba_ext.spirv.ssa import Function, Instruction

_MAX_UNROLLED_SIZE = 1600
_FLOAT_OPS = ("fadd", "fsub", "fmul", "fdiv")


def unroll_nests(function: Function) -> Function:
    """Unroll small nests of counted loops. Intel's driver does that only for the innermost."""
    loops, definitions = function.loops(), function.definitions()
    sizes = {label: len(body) for label, body in function.blocks.items()}
    unrolled: set[str] = set()
    has_nest = False
    for head, body in loops.items():
        inner = body.intersection(loops) - {head}
        trips = _trip_count(function.blocks[head], definitions)
        size = sum(sizes[label] for label in body)
        is_plain = all(_is_plain(each) for label in body for each in function.blocks[label])
        if trips and inner <= unrolled and is_plain and trips * size <= _MAX_UNROLLED_SIZE:
            unrolled.add(head)
            sizes[head] += (trips - 1) * size
            has_nest |= bool(inner)
    if not has_nest:
        return function
    latches = {
        label: head in unrolled
        for head, body in loops.items()
        for label in body
        if head in function.blocks[label][-1].labels
    }
    return passes.unroll(function, latches)


def _trip_count(head: list[Instruction], definitions: Mapping[str, Instruction]) -> int | None:
    """An estimate, for a counter that goes up by one between constants."""
    test = definitions.get(next(iter(head[-1].operands), ""))
    counter = definitions.get(test.operands[0]) if test and test.detail == "slt" else None
    if not (test and counter and counter.op == "phi" and counter in head):
        return None
    bounds = [each for each in (*counter.operands, test.operands[1]) if each.lstrip("-").isdigit()]
    steps = [definitions[each] for each in counter.operands if each in definitions]
    counts_up = len(steps) == 1 and (steps[0].op, steps[0].operands) == ("add", [counter.name, "1"])
    return max(int(bounds[1]) - int(bounds[0]), 0) if counts_up and len(bounds) == 2 else None


def _is_plain(each: Instruction) -> bool:
    """Barriers and atomics are too large to copy, and a check would be copied with its report."""
    if each.op == "br":
        return not any(label.endswith(".failed") for label in each.labels)
    return each.op != "call" or (demangle(each.detail) or "ocl_").startswith("ocl_")


def chases_indices(function: Function) -> bool:
    """Whether the kernel is a walk over lists of indices, each work-item with one of its own.

    Lanes that gather from everywhere and end at different times are slower than scalar code.
    """
    definitions, users = function.definitions(), function.users()
    own = graph.reachable(users, (each.name for each in function if each.detail in markers.IDS))
    loaded = graph.reachable(users, (name for name in own if definitions[name].op == "load"))

    def chases(head: str, body: set[str]) -> bool:
        code = [each for label in body for each in function.blocks[label]]
        loads = [each.name for each in code if each.op == "load"]
        after_load = graph.reachable(users, (user for name in loads for user in users[name]))
        arithmetic = sum(each.op in _FLOAT_OPS or bool(demangle(each.detail)) * 8 for each in code)
        # A search, which ends by what it finds, does better in lanes than with mispredictions.
        has_own_length = loaded.intersection(function.blocks[head][-1].operands) - after_load
        return bool(has_own_length and after_load.intersection(loads)) and arithmetic <= len(loads)

    loops = function.loops()
    return bool(loops) and all(chases(*loop) for loop in loops.items())
