"""Make a function of a loop, or of an expression, for the kernel compiler or for Python to run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from types import CodeType
from typing import NamedTuple

from bytecode import CompilerFlags
from bytecode.instr import CellVar, FreeVar, Instr, Label

from numba_ext.host.offload.code import instructions as make
from numba_ext.host.offload.code.assembly import Assembler
from numba_ext.host.offload.code.flow import Flow
from numba_ext.host.offload.code.instructions import variable_of
from numba_ext.host.offload.code.loops import Loop


class Interface(NamedTuple):
    """`free` variables come in cells, and `unset` ones start as None.

    Each range of instructions in `replaced` computes a value, which is now the named parameter.
    """

    parameters: Sequence[str]
    free: Sequence[str] = ()
    unset: Sequence[str] = ()
    replaced: Mapping[range, str] = {}


def outline_loop(
    loop: Loop, interface: Interface, results: Mapping[int, Sequence[str | None]], raises: bool
) -> CodeType:
    """It returns the number of the exit that it took, and the `results` for that position.

    With `raises`, the code that leads only to a `raise` is part of it.
    """
    inside = loop.reached | loop.raising if raises else loop.reached
    outliner = _Outliner(loop.flow, {*inside, *loop.definitions}, interface, loop.start)
    out, exits = outliner.out, {x.position: (n, x) for n, x in enumerate(loop.exits)}
    for position in loop.definitions:
        outliner.copy(position)
    if min(*inside, *exits) < loop.start:
        out.add(loop.start, make.jump(out.labels[loop.start]))
    for position in sorted({*inside, *exits}):
        if position in inside:
            outliner.copy(position)
            continue
        number, (_, depth, _) = exits[position]
        wanted = results.get(position, ())
        loads = [make.load(outliner.variable(x)) if x else make.constant(None) for x in wanted]
        out.add(loop.head, out.labels[position], *(Instr("POP_TOP") for _ in range(depth)))
        out.add(loop.head, make.constant(number), *loads, Instr("BUILD_TUPLE", 1 + len(loads)))
        out.add(loop.head, Instr("RETURN_VALUE"))
    return out.finish(extra_stack=1 + max(map(len, results.values()), default=0))


def outline_expression(flow: Flow, positions: range) -> tuple[CodeType, list[str]]:
    """Also gives its parameters."""
    ways = {n: [way for way in flow.successors[n] if way in positions] for n in positions}
    parameters = sorted(flow.liveness(ways)[positions.start])
    outliner = _Outliner(flow, positions, Interface(parameters), positions.start)
    for position in positions:
        outliner.copy(position)
    outliner.out.add(positions.start, outliner.out.labels[positions.stop], Instr("RETURN_VALUE"))
    return outliner.out.finish(extra_stack=0), parameters


class _Outliner:
    def __init__(self, flow: Flow, inside: Collection[int], interface: Interface, at: int) -> None:
        self._flow, self._free = flow, interface.free
        self._replaced = {part.start: name for part, name in interface.replaced.items()}
        self._dropped = {n for part in interface.replaced for n in part}
        closed = {variable_of(flow[n]) for n in inside if make.loads_cell(flow[n])}
        self._cells = sorted(closed.difference(interface.free))
        self.out = Assembler(flow, keeps_handlers=False)
        listing = self.out.listing
        listing.argnames, listing.argcount = list(interface.parameters), len(interface.parameters)
        listing.posonlyargcount = listing.kwonlyargcount = 0
        listing.cellvars, listing.freevars = self._cells, list(interface.free)
        listing.flags = CompilerFlags.OPTIMIZED | CompilerFlags.NEWLOCALS
        listing.first_lineno, listing.docstring = flow.line_of(at), None
        self.out.add(at, *self._prologue(interface))

    def _prologue(self, interface: Interface) -> Iterator[Instr]:
        if interface.free:
            yield Instr("COPY_FREE_VARS", len(interface.free))
        yield from (Instr("MAKE_CELL", CellVar(name)) for name in self._cells)
        yield Instr("RESUME", 0)
        for name in interface.unset:
            yield from (make.constant(None), make.store(self.variable(name)))

    def variable(self, name: str) -> make.Variable:
        if name in self._free:
            return FreeVar(name)
        return CellVar(name) if name in self._cells else name

    def copy(self, position: int) -> None:
        entries: list[Instr | Label] = [self.out.labels[position]]
        if name := self._replaced.get(position):
            entries.append(make.load(self.variable(name)))
        elif position not in self._dropped:
            entries.append(self._moved(self.out.copied(position)))
        self.out.add(position, *entries)

    def _moved(self, inst: Instr) -> Instr:
        """A variable that was a cell may be a plain one here, and the reverse."""
        if (
            inst.name in make.LOADS
            and variable_of(inst) in self._free
            and not make.loads_cell(inst)
        ):
            return Instr("LOAD_DEREF", FreeVar(variable_of(inst)), location=inst.location)
        if not isinstance(inst.arg, CellVar | FreeVar):
            return inst
        variable = self.variable(variable_of(inst))
        if isinstance(variable, str):
            name = inst.name.replace("DEREF", "FAST")
            name = make.load(variable).name if name == "LOAD_FAST" else name
            return Instr(name, variable, location=inst.location)
        return Instr(inst.name, variable, location=inst.location)
