"""A compiled kernel in neutral IR, with the analyses that all its launches share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from numba_ext.analysis import memory
from numba_ext.analysis.bounds.prover import Prover
from numba_ext.analysis.mapping.rows import row_length
from numba_ext.analysis.mapping.sampling import Sampler
from numba_ext.analysis.updates.prover import UpdateProver
from numba_ext.analysis.waiting import may_wait, waiting_loops
from numba_ext.ir import host_values
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import SUB_GROUP_IDS, Intrinsic
from numba_ext.ir.parser import parse
from numba_ext.ir.sites import Location, Site
from numba_ext.ir.values import Instruction, Value

_GROUP_IDS = (Intrinsic.LOCAL_ID, Intrinsic.GROUP_ID)
_GROUP_SIZES = (InputKind.LOCAL_SIZE, InputKind.GROUP_COUNT)


@dataclass(frozen=True)
class Traits:
    inputs: frozenset[Input]
    reads_groups: bool  # It asks for the ids or the sizes of its work-groups.
    has_loops: bool
    may_wait: bool  # It reads an atomic in a loop.
    waits: bool  # It has a loop that does nothing but wait for another work-item.
    written: frozenset[int]  # The flat arguments that it may write to.
    unaliasable: frozenset[Input]  # The arrays for which `noalias` is both right and worth a test.
    private_bytes: int
    uses_sub_groups: bool
    has_atomic_updates: bool  # As written. A launch may make other updates atomic.
    instructions: int


@dataclass(frozen=True, eq=False)
class Program:
    """All that is known of a variant before a launch. It belongs to no device."""

    name: str
    text: str  # Of `function`, as the disk cache keeps it.
    ndim: int
    has_groups: bool  # Compiled for an NdRange.
    sites: tuple[Site, ...]  # The last is for a wait that cannot end.
    texts: tuple[str, ...]  # The strings that it chooses between at run time.
    tables: tuple[np.ndarray[Any, Any], ...]  # The arrays that it captures.
    host_values: tuple[host_values.Expression, ...]
    doubles: tuple[tuple[Location, str], ...]  # The lines that hold some, each with an expression.
    loads: tuple[tuple[str, Location, str], ...]  # The name of each, with its line and expression.
    augmented: frozenset[str]  # Those that read `a[k]` for `a[k] += x` and its like.
    listing: str  # The source with the type of each variable.

    @cached_property
    def function(self) -> Function:
        """Shared by all launches and threads. A pass works on a clone."""
        return parse(self.text)

    @cached_property
    def prover(self) -> Prover:
        return Prover(self.function)

    @cached_property
    def update_prover(self) -> UpdateProver:
        return UpdateProver(self.function, self.augmented, self.ndim, self.has_groups)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.function)

    @cached_property
    def row_length(self) -> Value | None:
        return row_length(self.function) if self.ndim == 1 else None

    def place_of(self, load: Instruction) -> tuple[Location, str]:
        places = ((line, text) for name, line, text in self.loads if name == load.name)
        return next(places, (self.sites[-1].location, ""))

    @cached_property
    def traits(self) -> Traits:
        function = self.function
        inputs = {source for inst in function if (source := inst.input)}
        inputs.update(*map(host_values.inputs_of, self.host_values))
        written, has_loops = memory.written_arguments(function), bool(function.loops())
        return Traits(
            inputs=frozenset(inputs),
            reads_groups=any(inst.op in _GROUP_IDS for inst in function)
            or any(source.kind in _GROUP_SIZES for source in inputs),
            has_loops=has_loops,
            may_wait=has_loops and may_wait(function),
            waits=has_loops and bool(waiting_loops(function)),
            written=written,
            unaliasable=memory.noalias_candidates(function, written) if has_loops else frozenset(),
            private_bytes=memory.private_bytes(function),
            uses_sub_groups=any(x.op in SUB_GROUP_IDS or x.op.is_convergent for x in function),
            has_atomic_updates=any(inst.op is Intrinsic.ATOMIC_UPDATE for inst in function),
            instructions=sum(not inst.input for inst in function),
        )

    @property
    def allows_padding(self) -> bool:
        """Whether the launcher may choose the work-groups, and round the range up to them."""
        return not (self.has_groups or self.traits.reads_groups or self.traits.waits)
