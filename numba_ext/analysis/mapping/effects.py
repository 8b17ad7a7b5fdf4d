"""Whether the work-items of a kernel can share a thread, run twice, or be started over."""

from collections.abc import Iterable
from functools import cached_property

from numba_ext.analysis import restarts
from numba_ext.analysis.failures import failing_blocks
from numba_ext.analysis.mapping.divergence import Region
from numba_ext.analysis.updates.addresses import Addresses, Root, pointer_of
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.values import Block, Instruction
from numba_ext.kernel_api import MemoryOrder

_PLAIN = (Op.STORE, Intrinsic.CLEAR, Intrinsic.FAIL)


def is_blind_update(inst: Instruction, users: graph.Graph[Instruction]) -> bool:
    """An atomic update that orders nothing, and whose old value nobody reads."""
    is_update = inst.op is Intrinsic.ATOMIC_UPDATE
    return is_update and inst.attribute.order is MemoryOrder.RELAXED and not users[inst]


class Effects:
    """Of a function without dead code. Unless its arrays `are_apart`, any may be any other.

    The blocks that lead only to a failure do not count: the fast code never runs them.
    """

    def __init__(self, function: Function, are_apart: bool) -> None:
        self._function, self._are_apart = function, are_apart
        self._addresses, self._users = Addresses(function), function.users()
        self._failing = failing_blocks(function)
        code = [inst for block in function.blocks if block not in self._failing for inst in block]
        self._code = code
        shared = list(filter(self._addresses.is_shared, code))
        self.writes = [inst for inst in shared if inst.op.writes]
        self._loads = [inst for inst in shared if inst.op is Op.LOAD]

    def _arrays(self, accesses: Iterable[Instruction]) -> set[Root | None]:
        roots = {root for inst in accesses for root in self._addresses.touched(inst)}
        return {root if self._are_apart and root.op is Intrinsic.INPUT else None for root in roots}

    def _meeting(self, accesses: list[Instruction], others: list[Instruction]) -> list[Instruction]:
        """Those of `accesses` that may touch an array that one of the `others` does."""
        theirs = self._arrays(others)
        return [
            inst
            for inst in accesses
            if theirs and (None in (own := self._arrays([inst])) | theirs or own & theirs)
        ]

    @cached_property
    def unrepeatable(self) -> set[Instruction]:
        return restarts.unrepeatable(self._code, self._addresses, self._are_apart)

    @cached_property
    def are_plain(self) -> bool:
        """Whether its only effects are stores, failures, and updates that tell it nothing."""
        return not any(inst.op.is_convergent for inst in self._code) and all(
            inst.op.is_removable
            or inst.op.is_terminator
            or inst.op in _PLAIN
            or is_blind_update(inst, self._users)
            for inst in self._code
        )

    @cached_property
    def allow_lock_step(self) -> bool:
        """Whether items can be interleaved, and a spare copy of one can run without its writes.

        Such a copy may read elements that the real one has already changed. That must not lead it
        to another address, or along another path.
        """
        if not self.are_plain:
            return False
        stale = graph.reachable(self._users, self._meeting(self._loads, self.writes))
        private = [x for x in self._code if x.op in (Op.LOAD, Op.STORE) and self._is_private(x)]
        if any(inst.op is Op.STORE and inst in stale for inst in private):
            stale = graph.reachable(self._users, [*stale, *private])
        return not any(
            inst.op is Op.BRANCH
            or ((inst.op.reads or inst.op.writes) and pointer_of(inst) in stale)
            for inst in stale
        )

    def _is_private(self, access: Instruction) -> bool:
        return any(root.op is Op.ALLOCA for root in self._addresses.touched(access))

    def allow_restart(self, agreed: Iterable[Block] = (), serial: Iterable[Region] = ()) -> bool:
        """Whether no check, and none of the `agreed` branches, can follow an unrepeatable write.

        One work-item goes through a `serial` region after another has been through all of it.
        """
        paths = {block: list(block.successors) for block in self._function.blocks}
        for region in serial:
            for block in region.blocks:
                paths[block].append(region.entry)
        starts = (x for x in self._function.blocks if not self.unrepeatable.isdisjoint(x))
        return graph.reachable(paths, starts).isdisjoint([*self._failing, *agreed])
