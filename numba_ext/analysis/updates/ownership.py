"""Prove that no two work-items of a launch update one element at the same time.

For two updates, take two work-items and suppose that their addresses meet. That is a system of
linear constraints, and the proof is that it has no solution. Work-items of one group may also be
kept apart by barriers, and those of different groups have different local memory.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cached_property, lru_cache, partial
from itertools import combinations, combinations_with_replacement, product
from typing import NamedTuple, Protocol

from numba_ext.analysis import interpreter
from numba_ext.analysis.updates.addresses import Root, argument_of, decompose, pointer_of, size_of
from numba_ext.analysis.updates.affine import Item, Shared, unknown
from numba_ext.analysis.updates.barriers import Barriers, Trial
from numba_ext.analysis.updates.constraints import Constraint, Linear, Solver, not_negative
from numba_ext.analysis.updates.recognition import Recognizer, Update
from numba_ext.analysis.updates.strided import Strided, as_strided
from numba_ext.ir import graph
from numba_ext.ir.inputs import FROM_HOST, Input, InputKind
from numba_ext.ir.intrinsics import IDS, INDICES, Intrinsic
from numba_ext.ir.ops import Op, Operation
from numba_ext.ir.types import GLOBAL_POINTER, LOCAL_POINTER
from numba_ext.ir.values import Instruction

# The systems that may be solved for each update of an array, in the last attempt and before it.
_EFFORT, _FIRST_EFFORT = 30, 3
_SCALARS = (InputKind.VALUE, *FROM_HOST)


class Values(Protocol):
    """What is known of a launch. A proof asks only for what it needs."""

    def read(self, source: Input) -> int: ...

    def peek(self, source: Input) -> int:
        """The same, for a question that need not be asked again when the answer changes."""

    def distance(self, first: int, second: int) -> int | None:
        """The bytes from the first element of one argument to that of another, if they overlap."""


class _Rival(NamedTuple):
    """Another work-item. If it differs from ours, one of `gaps` is not zero."""

    item: Item
    gaps: list[Linear]
    is_in_group: bool


class Ownership:
    """What the proofs for all launches of a function share."""

    def __init__(self, recognizer: Recognizer, ndim: int, has_groups: bool) -> None:
        self.flow, self.addresses, self.ndim = recognizer.flow, recognizer.addresses, ndim
        function = self.flow.function
        self.has_groups = has_groups or any(
            inst.op in (Intrinsic.LOCAL_ID, Intrinsic.GROUP_ID) for inst in function
        )
        self.stores, self.interrupted = set(recognizer.candidates), recognizer.interrupted
        # An update must also be atomic if it may meet an atomic operation.
        self.sites: defaultdict[Root, list[Instruction]] = defaultdict(list)
        for inst in function:
            if inst in self.stores or (inst.op.writes and inst.op.synchronizes):
                for root in self.addresses.touched(inst):
                    self.sites[root] += [inst] * (root.op is not Op.ALLOCA)
        self.sizes = interpreter.sizes(function)
        local = (x for root, each in self.sites.items() if root.type is LOCAL_POINTER for x in each)
        self.trial = lru_cache(maxsize=8)(partial(Trial, function, list(local)))

    @cached_property
    def barriers(self) -> Barriers:
        return Barriers(self.flow)

    def shared(self, values: Values) -> set[Instruction]:
        """The stores of the updates that may meet another work-item's.

        A proof that reads a scalar is made again when that changes, as a time step does at every
        launch. So the first attempt reads none, and the second none that is only an index, or
        only checked, as a seed is.
        """
        doubted = set() if self._are_plainly_own(values) else self.stores
        for opaque in self._opaque_values:
            effort = _EFFORT if opaque is self._opaque_values[-1] else _FIRST_EFFORT
            doubted = doubted and Attempt(self, values, opaque).shared(doubted, effort)
        return doubted

    def _are_plainly_own(self, values: Values) -> bool:
        arrays = self._strided
        return (
            arrays is not None
            and all(each.has_one_owner(values.read, self.ndim) for each in arrays.values())
            and all(values.distance(*pair) is None for pair in combinations(arrays, 2))
        )

    @cached_property
    def _strided(self) -> dict[int, Strided] | None:
        """The updates of each argument, if all have a quick proof."""
        found = {}
        for root, accesses in self.sites.items():
            number = argument_of(root) if root.type is GLOBAL_POINTER else None
            if number is None or not (strided := as_strided(accesses, self.addresses)):
                return None
            found[number] = strided
        return found

    @cached_property
    def _opaque_values(self) -> list[set[Instruction]]:
        users = self.flow.users
        kinds = {inst: source.kind for inst in users if (source := inst.input)}
        if not (scalars := {inst for inst, kind in kinds.items() if kind in _SCALARS}):
            return [scalars]
        varying = (x for x in users if x.op in IDS or x.op.is_varying or x.op.varies_by_sub_group)
        impure = (x for x in users if not x.op.is_pure and x.op not in INDICES)
        fixed = graph.reachable(users, scalars) - graph.reachable(users, [*varying, *impure])
        from_floats = {inst for inst in scalars if kinds[inst] is InputKind.HOST_VALUE}
        checks = {block.condition for block, ways in self.flow.onward.items() if len(ways) == 1}
        return [scalars, from_floats | {x for x in fixed if x.op in INDICES or x in checks}]


class Attempt:
    """The proofs for one launch, which treat the `opaque` values as unknown."""

    def __init__(self, ownership: Ownership, values: Values, opaque: Set[Instruction]) -> None:
        self._of, self._values, self._solver = ownership, values, Solver(_EFFORT)
        self._launch = Shared(ownership.flow, ownership.addresses, values.read, opaque, {})
        self._sizes = self._read_all(InputKind.GLOBAL_SIZE)
        self._group = [1] * ownership.ndim
        if ownership.has_groups:
            self._group = self._read_all(InputKind.LOCAL_SIZE)
        self._own, self._rivals = self._items()

    def shared(self, doubted: Set[Instruction], effort: int) -> set[Instruction]:
        """Those of these stores that may meet another work-item's."""
        sites, found = self._of.sites, set[Instruction]()
        if math.prod(self._sizes) <= 1:
            return found

        def search(pairs: Iterable[tuple[Instruction, Instruction]], root: Root, gap: int) -> None:
            for pair in pairs:
                unsettled = [inst for inst in pair if inst in doubted and inst not in found]
                if unsettled and not self._are_apart(*pair, root, gap):
                    found.update(unsettled)

        for first, second in combinations_with_replacement(sites, 2):
            if doubted.isdisjoint(accesses := {*sites[first], *sites[second]}):
                continue
            self._solver = Solver(effort * (len(accesses) + 3))
            if first is not second:
                if (distance := self._distance(first, second)) is not None:
                    search(product(sites[first], sites[second]), first, distance)
            elif first.op is not Intrinsic.INPUT:
                found |= accesses & doubted
            elif not self._have_one_owner(first):
                search(combinations_with_replacement(sites[first], 2), first, 0)
        return found

    def may_overlap(self, update: Update) -> bool:
        """Whether an access that an update moves past may be to its element, by another name."""
        item, load, touched = self._own, update.load, self._of.addresses.touched
        return any(
            not self._solver.contradict(_meeting(item, load, item, other, distance))
            for other in update.passed
            for first, second in product(touched(load), touched(other))
            if first is not second and (distance := self._distance(first, second)) is not None
        )

    def _have_one_owner(self, root: Root) -> bool:
        """One proof for all the updates of an array, as of those to a work-item's own row.

        It takes only what their addresses have in common, and no guard.
        """
        accesses = self._of.sites[root]

        def hull(item: Item) -> Linear:
            forms = list(map(item.offset, accesses))
            terms = forms[0].factors.items()
            alike = {x: n for x, n in terms if all(form.factors.get(x) == n for form in forms)}
            common = Linear(0, alike)
            ends = [
                end + extra
                for form, inst in zip(forms, accesses, strict=True)
                for end, extra in zip((form - common).interval, (0, size_of(inst) - 1), strict=True)
            ]
            return common + unknown((min(ends), max(ends)))

        def meet(rival: _Rival) -> list[Constraint]:
            return [gap := hull(self._own) - hull(rival.item), gap * -1]

        return all(self._refute(meet(rival), rival.gaps) for rival in self._rivals_for(root))

    def _are_apart(
        self, first: Instruction, second: Instruction, root: Root, distance: int
    ) -> bool:
        own, blocks = self._own, self._of.flow.blocks
        has_phases = self._of.interrupted.isdisjoint((first, second))  # Neither spans a barrier.
        for rival in self._rivals_for(root):
            if rival.is_in_group and has_phases and self._of.barriers.separate(first, second):
                continue
            meeting = _meeting(own, first, rival.item, second, distance)
            meeting += (*own.reaches(blocks[first]), *rival.item.reaches(blocks[second]))
            signs = (1,) if first is second and not distance else (1, -1)
            if not self._refute(meeting, [gap * sign for gap in rival.gaps for sign in signs]):
                return (
                    has_phases
                    and root.type is LOCAL_POINTER
                    and self._are_apart_in_trial(first, second)
                )
        return True

    def _refute(self, constraints: list[Constraint], gaps: Sequence[Linear]) -> bool:
        """Whether the constraints rule out that any of the gaps is positive."""
        return all(self._solver.contradict([*constraints, gap - 1]) for gap in gaps)

    def _are_apart_in_trial(self, *pair: Instruction) -> bool:
        if any(decompose(pointer_of(inst)).base.op is not Intrinsic.INPUT for inst in pair):
            return False
        # The trial has one work-item for all those whose ids differ only where the code reads none.
        long = {Input(InputKind.LOCAL_SIZE, d) for d, size in enumerate(self._group) if size > 1}
        if not long.issubset(self._of.sizes):
            return False
        trial = self._of.trial(tuple(map(self._values.read, self._of.sizes)))
        return trial.are_apart(pair, self._of.barriers.separated_turns(*pair))

    def _distance(self, first: Root, second: Root) -> int | None:
        x, y = argument_of(first), argument_of(second)
        if x is None or y is None or not first.type is second.type is GLOBAL_POINTER:
            return None
        return self._values.distance(x, y)

    # The work-items.

    def _read_all(self, kind: InputKind) -> list[int]:
        return [self._values.read(Input(kind, d)) for d in range(self._of.ndim)]

    def _rivals_for(self, root: Root) -> list[_Rival]:
        return [each for each in self._rivals if each.is_in_group or root.type is not LOCAL_POINTER]

    def _items(self) -> tuple[Item, list[_Rival]]:
        """Our work-item; and one of another group and one of ours, where there are such."""
        group = self._group
        counts = [size // n for size, n in zip(self._sizes, group, strict=True)]

        def any_ids(limits: list[int]) -> list[Linear]:
            return [unknown((0, limit - 1)) for limit in limits]

        def item(group_ids: list[Linear], local_ids: list[Linear]) -> Item:
            ids: dict[tuple[Operation, int], Linear] = {}
            for d, (outer, inner) in enumerate(zip(group_ids, local_ids, strict=True)):
                ids[Intrinsic.GROUP_ID, d], ids[Intrinsic.LOCAL_ID, d] = outer, inner
                ids[Intrinsic.GLOBAL_ID, d] = outer * group[d] + inner
            return Item(self._launch, ids)

        def gaps(ours: list[Linear], theirs: list[Linear]) -> list[Linear]:
            return [x - y for x, y in zip(ours, theirs, strict=True) if x.factors]

        our_group, their_group = any_ids(counts), any_ids(counts)
        our_place, their_place = any_ids(group), any_ids(group)
        rivals = [
            _Rival(item(their_group, their_place), gaps(our_group, their_group), False),
            _Rival(item(our_group, their_place), gaps(our_place, their_place), True),
        ]
        return item(our_group, our_place), [rival for rival in rivals if rival.gaps]


def _meeting(
    item: Item, access: Instruction, other: Item, other_access: Instruction, distance: int
) -> list[Constraint]:
    gap = other.offset(other_access) + distance - item.offset(access)
    starts_before_end = not_negative(gap * -1 + size_of(access) - 1)
    return [*starts_before_end, *not_negative(gap + size_of(other_access) - 1)]
