"""A compiled kernel, as one LLVM function that still holds its markers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from numba_ext.forms import derived, markers, precision, simplify
from numba_ext.forms.markers import Input
from numba_ext.forms.prover import Prover
from numba_ext.forms.sites import Location, Site
from numba_ext.spirv import aggregates, graph, passes
from numba_ext.spirv.mangling import demangle
from numba_ext.spirv.ssa import Function, Instruction, member_types

_ADDRESS_OPS = ("getelementptr", "phi", "select", "addrspacecast", "bitcast")
_GROUP_INPUTS = ("local_size", "group_count")


def prepare(module: str, single_precision: bool) -> tuple[Function, tuple[derived.Expression, ...]]:
    """Reduce the target's module to one function of scalars."""
    function = passes.tidy(module)
    aggregates.scalarize(function)
    simplify.define_undefined(function)
    _name_local_memory(function)
    simplify.share_repeats(function)
    simplify.drop_unused(function)
    return function, precision.narrow(function) if single_precision else ()


def _name_local_memory(function: Function) -> None:
    count = 0
    for body in function.blocks.values():
        for position, each in enumerate(body):
            if each.detail == markers.LOCAL_MEMORY:
                source = Input("local", int(each.operands[0]), count := count + 1)
                body[position] = Instruction(source.read(each.name, each.type))


@dataclass(frozen=True, eq=False)
class Program:
    """All that is known of a variant before a launch. It belongs to no device."""

    name: str
    llvm_ir: str
    ndim: int
    has_groups: bool  # Compiled for an NdRange.
    sites: tuple[Site, ...]
    texts: tuple[str, ...]
    tables: tuple[np.ndarray[Any, Any], ...]
    derived: tuple[derived.Expression, ...]
    needs_doubles: Location | None
    listing: str  # The source with the type of each variable.

    def function(self) -> Function:
        return Function.parse(self.llvm_ir)

    @cached_property
    def prover(self) -> Prover:
        return Prover(self.llvm_ir)

    @cached_property
    def traits(self) -> "Traits":
        function = self.function()
        inputs = {source for each in function if (source := Input.read_by(each))}
        inputs.update(*map(derived.inputs_of, self.derived))
        callees = {each.detail for each in function}
        written = frozenset(_written_arguments(function))
        return Traits(
            inputs=frozenset(inputs),
            reads_groups=bool(callees & {markers.LOCAL_ID, markers.GROUP_ID})
            or any(source.kind in _GROUP_INPUTS for source in inputs),
            written=written,
            has_loops=(has_loops := bool(function.loops())),
            unaliasable=_unaliasable(function, written) if has_loops else frozenset(),
            private_bytes=sum(_size(each.detail) for each in function if each.op == "alloca"),
        )

    @property
    def allows_padding(self) -> bool:
        """Whether the launcher may choose the work-groups, and round the range up to them."""
        return not (self.has_groups or self.traits.reads_groups)


@dataclass(frozen=True)
class Traits:
    inputs: frozenset[Input]
    reads_groups: bool
    has_loops: bool
    written: frozenset[int]  # The arrays, by argument number, that the kernel may write to.
    unaliasable: frozenset[Input]  # The arrays of which it pays to know that they are apart.
    private_bytes: int


def _unaliasable(function: Function, written: frozenset[int]) -> frozenset[Input]:
    """`noalias` would let writes move across a barrier."""
    names = (demangle(each.detail) or "" for each in function)
    shares = any(name.startswith(("Atomic", "Group")) or "Barrier" in name for name in names)
    return frozenset(
        source
        for each in function
        if (source := Input.read_by(each)) and each.type == "ptr addrspace(1)"
        if source.kind == "table" or not (shares and source.number in written)
    )


def _written_arguments(function: Function) -> Iterator[int]:
    """Whatever is done with an address, other than loading or deriving another, may write."""
    definitions = function.definitions()
    origins = {
        name: [use for use in each.uses if use in definitions] if each.op in _ADDRESS_OPS else []
        for name, each in definitions.items()
        if each.type.startswith("ptr")
    }
    origins = {name: [use for use in uses if use in origins] for name, uses in origins.items()}
    exposed = (
        use
        for each in function
        if each.op not in (*_ADDRESS_OPS, "load", "icmp") and demangle(each.detail) != "AtomicLoad"
        for use in each.uses
        if use in origins
    )
    for name in graph.reachable(origins, exposed):
        if (source := Input.read_by(definitions[name])) and source.kind == "data":
            yield source.number


def _size(kind: str) -> int:
    if kind[0] == "[":
        count, element = kind[1:-1].split(" x ", 1)
        return int(count) * _size(element)
    if kind[0] == "{":
        return sum(map(_size, member_types(kind)))
    return {"i1": 1, "i8": 1, "i16": 2, "half": 2, "i32": 4, "float": 4}.get(kind, 8)
