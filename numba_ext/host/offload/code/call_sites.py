"""Find the calls that no region holds, such as `f(*args)`, and the callee of each on the stack."""

import sys
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from bytecode import Instr

from numba_ext.host.offload.code import instructions
from numba_ext.host.offload.code.flow import Flow

_CALLS = (*instructions.CALLS, "CALL_FUNCTION_EX")
_BEFORE_A_CALL = ("KW_NAMES", "PRECALL")


class CallSite(NamedTuple):
    """At `start` the arguments are ready, and the callee is `depth` from the top, counting from 1.

    That may need the method which is loaded at `method` to be bound.
    """

    start: int
    depth: int
    method: int | None = None


def find_call_sites(flow: Flow, taken: Container[int]) -> Iterator[CallSite]:
    everywhere, depths = flow.successors.keys(), dict[int, int]()
    for entry in (*filter(None, set(map(flow.handler_of, everywhere))), 0):
        depths |= flow.depths_from(entry, everywhere)
    for n in (n for n in sorted(depths) if flow[n].name in _CALLS and n not in taken):
        start = n
        while flow[start - 1].name in _BEFORE_A_CALL:
            start -= 1
        operands = 1 - sum(flow[each].stack_effect() for each in range(start, n + 1))
        if sys.version_info >= (3, 13):
            yield CallSite(start, operands)
        elif site := _over_a_null(flow, depths, start, operands):
            yield site


def _over_a_null(flow: Flow, depths: dict[int, int], start: int, operands: int) -> CallSite | None:
    """Before 3.13 a null lies under the callee, unless that is a method or Python's own doing."""
    base, later = depths[start] - operands, start
    while (n := flow.dominators.get(later, later)) != later and n in depths:
        inst, height = flow[n], depths[later] - base
        if height == 2 and _loads_method(inst):
            return CallSite(start, operands - 1, n)
        if height <= 1 or depths[n] <= base:
            is_global = inst.name == "LOAD_GLOBAL" and instructions.global_of(inst)[0]
            return CallSite(start, operands - 1) if is_global or inst.name == "PUSH_NULL" else None
        later = n
    return None


def _loads_method(inst: Instr) -> bool:
    found: Any = inst.arg if inst.name == "LOAD_SUPER_ATTR" else instructions.attribute_of(inst)
    return bool(found and found[0])


def bound(load: Instr) -> list[Instr]:
    """In place of the load of a method, before 3.13: a null, and the bound method."""
    arg: Any = load.arg
    name = "LOAD_ATTR" if load.name == "LOAD_METHOD" else load.name
    plain = Instr(name, (False, *arg[1:]) if type(arg) is tuple else arg, location=load.location)
    return [plain, Instr("PUSH_NULL"), Instr("SWAP", 2)]
