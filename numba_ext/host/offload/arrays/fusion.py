"""Decide which arrays get memory, and which statements share a kernel.

An array without memory is computed again wherever one of its elements is used. The statements that
are left write to memory. Those of one shape share a kernel if no work-item depends on another.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from numba_ext.host.offload.arrays.layouts import Layout, may_meet
from numba_ext.host.offload.arrays.statements import Access, Batch, Reduction, Statement

# Costs are in additions of one element. A temporary array costs so much for each, and a launch.
_MEMORY_COST, _LAUNCH_COST = 12, 400_000
_MOST_COPIES = 9  # Of one expression's code in a kernel.
_MOST_STORES, _MOST_OPERATIONS = 24, 60  # In one kernel, and in the expression for one element.
_CHEAP = {
    *(None, np.add, np.subtract, np.multiply, np.negative, np.square, np.where, np.absolute),
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.maximum, np.minimum, np.bitwise_and, np.bitwise_or, np.invert),
}


class Group(NamedTuple):
    """The statements of one kernel. `local` buffers are written and read only there."""

    roots: list[Statement]
    local: frozenset[int]


class Fusion:
    """`inlined` defines each array without memory, and `reasons` says why others have it."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._statements = _without_dead(batch)
        self._positions = {statement: n for n, statement in enumerate(self._statements)}
        self._stores = [each for each in self._statements if not each.defines]
        in_memory = batch.needed.union(each.target.buffer for each in self._stores)
        definitions = (each for each in self._statements if each.defines)
        self.inlined = {x.target.buffer: x for x in definitions if x.target.buffer not in in_memory}
        self.reasons: dict[Statement, str] = {}
        self._keep_costly()
        while hazard := next(self._hazards(), None):
            self._keep(hazard, "what it reads is overwritten before it is used")
        self.groups = self._group()

    def _keep(self, definition: Statement, reason: str) -> None:
        del self.inlined[definition.target.buffer]
        self.reasons[definition] = reason

    def _roots(self) -> list[Statement]:
        return [each for each in self._statements if each.target.buffer not in self.inlined]

    def _keep_costly(self) -> None:
        """From the last statement on, count how often the elements of each would be computed."""
        costs, too_deep = self._costs()
        uses: defaultdict[int, dict[Layout, int]] = defaultdict(dict)
        for statement in reversed(self._statements):
            buffer, layout = statement.target
            if buffer in self.inlined:
                wasted = costs[buffer] * (sum(uses[buffer].values()) - layout.size)
                is_loop = isinstance(statement.function, Reduction)
                if wasted > (0 if is_loop else _LAUNCH_COST + _MEMORY_COST * layout.size):
                    self._keep(statement, "its elements are used several times")
                elif is_loop and any(
                    count > _split_size(statement) for count in uses[buffer].values()
                ):
                    self._keep(statement, "it holds partial results")
                elif len(uses[buffer]) > _MOST_COPIES or buffer in too_deep:
                    self._keep(statement, "the kernel would be too long")
            own = uses[buffer] if buffer in self.inlined else {statement.everywhere(): layout.size}
            steps = getattr(statement.function, "steps", 1)
            for wanted, count in own.items():
                for operand in _accesses(statement, wanted):
                    uses[operand.buffer][operand.layout] = count * steps

    def _costs(self) -> tuple[dict[int, int], set[int]]:
        """That of an element with all before it inlined, and where to cut the longest chains."""
        costs: dict[int, int] = {}
        depths: dict[int, int] = {}
        for buffer, statement in self.inlined.items():
            sources = {x.buffer for x in statement.operands if isinstance(x, Access)}
            inner = sum(costs.get(source, 1) for source in sources)
            costs[buffer] = (_cost(statement) + inner) * getattr(statement.function, "steps", 1)
            depth = max((depths.get(source, 0) for source in sources), default=0)
            depths[buffer] = depth + 1
        return costs, {buffer for buffer, n in depths.items() if n % _MOST_OPERATIONS == 0}

    def _walk(self, statement: Statement, wanted: Layout) -> Iterator[Access]:
        """All that it reads, also through arrays without memory. Each comes before its operands."""
        pending, seen = _accesses(statement, wanted), set[Access]()
        while pending:
            if (access := pending.pop()) not in seen:
                seen.add(access)
                yield access
                if definition := self.inlined.get(access.buffer):
                    pending += _accesses(definition, access.layout)

    def _loads(self, statement: Statement, wanted: Layout) -> list[Access]:
        return [each for each in self._walk(statement, wanted) if each.buffer not in self.inlined]

    def _hazards(self) -> Iterator[Statement]:
        """The arrays without memory that a store would change before they are used."""
        for root in self._roots() if self._stores else ():
            for access in self._walk(root, root.everywhere()):
                if not (definition := self.inlined.get(access.buffer)):
                    continue
                between = range(self._positions[definition], self._positions[root] + 1)
                stores = [each for each in self._stores if self._positions[each] in between]
                for load in self._loads(definition, access.layout) if stores else ():
                    spoiling = (x for x in stores if x is not root or not _is_same(x.target, load))
                    if any(self._meet(store.target, load) for store in spoiling):
                        yield definition

    def _meet(self, first: Access, second: Access) -> bool:
        if first.buffer == second.buffer:
            return may_meet(first.layout, second.layout)
        return (first.buffer, second.buffer) in self._batch.overlaps

    def _group(self) -> list[Group]:
        """A statement joins the latest kernel that it can, passing those it does not depend on."""
        loads = {root: self._loads(root, root.everywhere()) for root in self._roots()}

        def dependences(earlier: list[Statement], root: Statement) -> list[tuple[Access, Access]]:
            pairs = [(each.target, x) for each in earlier for x in (root.target, *loads[root])]
            pairs += [(load, root.target) for each in earlier for load in loads[each]]
            return [pair for pair in pairs if self._meet(*pair)]

        kernels: list[list[Statement]] = []
        for root in loads:
            home: list[Statement] = []
            for kernel in reversed(kernels):
                found = dependences(kernel, root)
                fits = kernel[0].target.layout.shape == root.target.layout.shape
                if fits and len(kernel) < _MOST_STORES and all(_is_same(*pair) for pair in found):
                    home = kernel
                if home or found:
                    break
            if not home:
                kernels.append(home)
            home.append(root)
        return [Group(kernel, self._local_buffers(kernel, loads)) for kernel in kernels]

    def _local_buffers(
        self, kernel: list[Statement], loads: dict[Statement, list[Access]]
    ) -> frozenset[int]:
        local = {root.target.buffer for root in kernel} - self._batch.existing - self._batch.needed
        written: set[tuple[int, object]] = set()
        for root, reads in loads.items():
            is_inside = root in kernel
            local -= {x.buffer for x in reads if not (is_inside and element_key(x) in written)}
            if is_inside:
                written.add(element_key(root.target))
        return frozenset(local)


def element_key(access: Access) -> tuple[int, object]:
    """Equal for two accesses if each work-item has the same element in both."""
    return access.buffer, (access.layout.shape, access.layout.axes)


def _is_same(first: Access, second: Access) -> bool:
    return element_key(first) == element_key(second)


def _accesses(statement: Statement, wanted: Layout) -> list[Access]:
    return [each for each in statement.operands_at(wanted) if isinstance(each, Access)]


def _cost(statement: Statement) -> int:
    function = statement.function
    is_square = function is np.power and statement.operands[1] == "2"
    if isinstance(function, Reduction) or function in _CHEAP or is_square:
        return int(function is not None)
    return 4 if function in (np.divide, np.sqrt) else 16


def _split_size(statement: Statement) -> int:
    """A split is there to give more work-items, so no reduction may take it into its own loop."""
    is_split = any(split and split.chunks * split.lanes > 1 for split in statement.function.splits)
    return 0 if is_split else statement.target.layout.size


def _without_dead(batch: Batch) -> list[Statement]:
    wanted, alive = {*batch.existing, *batch.needed}, []
    for statement in reversed(batch.statements):
        if statement.target.buffer in wanted and statement.target.layout.size:
            alive.append(statement)
            wanted.update(x.buffer for x in statement.operands if isinstance(x, Access))
    return alive[::-1]
