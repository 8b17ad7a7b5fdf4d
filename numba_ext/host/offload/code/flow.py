"""A function's instructions as a graph, with the variables that are live at each."""

import dis
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from types import CodeType
from typing import Any

from bytecode import Bytecode
from bytecode.instr import CellVar, FreeVar, Instr, Label, TryBegin, TryEnd

from numba_ext.host.offload.code import instructions, shadowing
from numba_ext.host.offload.code.instructions import DELETIONS, LOADS, STORES, Variable, variable_of
from numba_ext.ir import graph

# A function that uses one of these may read any of its variables.
INTROSPECTION = frozenset({"locals", "vars", "dir", "eval", "exec", "super", "breakpoint"})
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>")

Names = frozenset[str]


def nonlocals_of(code: CodeType) -> Names:
    """The variables of enclosing functions that some code, or a function in it, assigns."""
    stores = (x.argval for x in dis.get_instructions(code) if x.opname == "STORE_DEREF")
    inner = (nonlocals_of(x) for x in code.co_consts if isinstance(x, CodeType))
    return Names(stores).union(*inner).intersection(code.co_freevars)


def _reads_any_variable(code: CodeType) -> bool:
    return not INTROSPECTION.difference({"super"}).isdisjoint(code.co_names)


class Flow:
    """Instructions are known by their positions. `handlers` has the `try` that each is in."""

    def __init__(self, code: CodeType) -> None:
        self.code = code = shadowing.apart_from_free_variables(code)
        self.listing = Bytecode.from_code(code, conserve_exception_block_stackdepth=True)
        self.instructions: list[Instr] = []
        self.handlers: list[TryBegin | None] = []
        self.positions: dict[Label, int] = {}
        handler = None
        for entry in self.listing:
            if isinstance(entry, Label):
                self.positions[entry] = len(self.instructions)
            elif isinstance(entry, TryBegin | TryEnd):
                handler = entry if isinstance(entry, TryBegin) else None
            elif isinstance(entry, Instr):
                self.instructions += (parts := list(instructions.taken_apart(entry)))
                self.handlers += [handler] * len(parts)
        self.successors = {n: self._successors(n) for n in range(len(self.instructions))}
        for n, inst in enumerate(self.instructions):
            if inst.name == "LOAD_FAST_AND_CLEAR" and not _reads_any_variable(code):
                self._keep_apart(n)
        for inst in self.instructions:  # From 3.13, these may give a parameter's cell by its name.
            if inst.name in ("LOAD_FAST", "LOAD_DEREF") and sys.version_info >= (3, 13):
                inst.arg = self.variable(variable_of(inst))

    def _keep_apart(self, start: int) -> None:
        """Rename the variable that a comprehension saves there, if other code has that name."""
        old, outer = variable_of(self[start]), self.handler_of(start)

        def puts_back(n: int) -> bool:
            is_store = self[n].name == "STORE_FAST" and variable_of(self[n]) == old
            return is_store and self.handler_of(n) == outer

        ways = {
            n: self.successors[n] if self.handler_of(n) == outer else each
            for n, each in self.with_exceptions.items()
        }
        inside = graph.reachable(ways, [start], puts_back)
        outside = {shadowing.name_in(self[n]) for n in ways.keys() - inside}
        if old not in outside and old not in self.listing.argnames:
            return
        new = shadowing.unused(old, self.code, set(map(shadowing.name_in, self.instructions)))
        for n in inside:
            shadowing.rename(self[n], old, new)
        if any(self[n].arg == CellVar(new) for n in inside if self[n].name == "MAKE_CELL"):
            self.listing.cellvars.append(new)

    def __getitem__(self, position: int) -> Instr:
        return self.instructions[position]

    def target_of(self, position: int) -> int | None:
        label = self[position].arg
        return self.positions[label] if isinstance(label, Label) else None

    def handler_of(self, position: int) -> int | None:
        label: Any = getattr(self.handlers[position], "target", None)
        return self.positions.get(label)

    def line_of(self, position: int) -> int:
        lines = (self[n].lineno for n in range(position, -1, -1))
        return next((line for line in lines if type(line) is int), self.code.co_firstlineno)

    def variable(self, name: str) -> Variable:
        if name in self.listing.cellvars:
            return CellVar(name)
        return FreeVar(name) if name in self.code.co_freevars else name

    def _successors(self, position: int) -> list[int]:
        following = [] if self[position].is_final() else [position + 1]
        return following if (target := self.target_of(position)) is None else [*following, target]

    @cached_property
    def with_exceptions(self) -> dict[int, list[int]]:
        return {
            n: ways if (handler := self.handler_of(n)) is None else [*ways, handler]
            for n, ways in self.successors.items()
        }

    @cached_property
    def dominators(self) -> dict[int, int]:
        return graph.immediate_dominators(self.with_exceptions, 0)

    def depths_from(self, start: int, inside: Collection[int]) -> dict[int, int]:
        """How much the stack has grown, at each of some instructions and at those that follow."""
        depths, pending = {start: 0}, [start]
        while pending:
            for way in self.successors[n := pending.pop()]:
                if way not in depths:
                    depths[way] = depths[n] + self[n].stack_effect(jump=way == self.target_of(n))
                    if way in inside:
                        pending.append(way)
        return depths

    def assigned(self, positions: Iterable[int]) -> Names:
        writes = (self[n] for n in positions if self[n].name in (*STORES, *DELETIONS))
        return frozenset(map(variable_of, writes))

    def read(self, position: int) -> Names:
        inst = self[position]
        reads = inst.name in (*LOADS, *DELETIONS) or instructions.loads_cell(inst)
        return frozenset([variable_of(inst)] if reads else [])

    @cached_property
    def shared(self) -> Names:
        """The variables that other functions may read at any time."""
        code = self.code
        if _reads_any_variable(code):
            return frozenset(code.co_varnames + code.co_cellvars + code.co_freevars)
        closed = (function.co_freevars for function in self.inner_functions.values())
        return frozenset(code.co_freevars).union(*closed)

    @cached_property
    def inner_functions(self) -> dict[int, CodeType]:
        """Where each is made, but for the comprehensions that end with their statement."""
        codes = {n: x.arg for n, x in enumerate(self.instructions) if isinstance(x.arg, CodeType)}
        return {
            n: code
            for n, code in codes.items()
            if nonlocals_of(code)
            or not (code.co_name in _COMPREHENSIONS or self._is_consumed(n, code))
        }

    def _is_consumed(self, position: int, code: CodeType) -> bool:
        """Whether it is a generator expression that is not put in a variable."""
        if code.co_name != "<genexpr>":
            return False
        position += 1
        while self[position].name in ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE"):
            position += 1
        depths = self.depths_from(position, range(position, len(self.instructions)))
        after = min(n for n, depth in depths.items() if depth <= 0 and self[n - 1].name == "CALL")
        return self[after].name not in STORES

    @cached_property
    def _live(self) -> dict[int, Names]:
        return self.liveness(self.with_exceptions)

    def live_at(self, position: int) -> Names:
        return self._live[position] | self.shared

    def liveness(self, ways: Mapping[int, Sequence[int]]) -> dict[int, Names]:
        """The variables that may be read before they are assigned, along the edges given."""
        live = dict.fromkeys(ways, Names())
        sources, pending = graph.reverse(ways), sorted(ways)
        while pending:
            n = pending.pop()
            names = Names().union(*(live[way] for way in ways[n])) - self.assigned([n])
            if (names := names | self.read(n)) != live[n]:
                live[n] = names
                pending += sources[n]
        return live
