"""Find the stores to an element that the work-item has just read, and how to make the two one step.

A compare-and-swap can do that if all that lies between them may run again. So the load moves down
to where its value is first needed. If something with an effect is still in the way, the store moves
up. Neither passes a barrier, or another access that may be to the element. The exception is the
load of `a[k] += f()`: the statement is to be one step, whatever `f` does.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product, takewhile

from numba_ext.analysis.failures import CAN_TRAP
from numba_ext.analysis.flow import Flow
from numba_ext.analysis.updates.addresses import CHOICES, Addresses, decompose, pointer_of, size_of
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import INDICES, Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import Array, Float, Integer
from numba_ext.ir.values import Constant, Instruction, Value
from numba_ext.kernel_api import MemoryOrder


@dataclass(frozen=True)
class Part:
    """A number in memory. The first of its loads precedes the others."""

    loads: list[Instruction]
    store: Instruction
    rereads: list[Instruction]  # The loads just after the store, which are to give what it stored.


@dataclass(frozen=True)
class Update:
    parts: list[Part]  # One, or the halves of a complex number.
    start: Instruction  # The element is read just before this instruction,
    end: Instruction  # and written just before this one, which may be the same.
    sunk: list[Instruction]  # What is computed from the old value, and moves down to `start`.
    hoisted: list[Instruction]  # What the new value needs, and moves up to `end`.
    passed: list[Instruction]  # The accesses to other arrays that the load or the store moves past.
    # The element's value decides what is stored elsewhere, and that is not part of the one step.
    decides_more: bool

    @property
    def load(self) -> Instruction:
        return self.parts[0].loads[0]


def orders_memory(inst: Instruction) -> bool:
    """Whether the program may rely on it to keep work-items' accesses in order."""
    order = getattr(inst.attribute, "order", MemoryOrder.RELAXED)
    is_unknown = inst.op in (Op.ASSEMBLY, Op.OPAQUE) or (
        inst.op is Op.CALL and not inst.attribute.startswith("llvm.")
    )
    return is_unknown or inst.op is Intrinsic.BARRIER or order != MemoryOrder.RELAXED


def _can_repeat(inst: Instruction) -> bool:
    is_harmless = inst.op.is_removable or inst.op.is_terminator or inst.op in INDICES
    return is_harmless and not inst.op.is_convergent


class Recognizer:
    def __init__(self, function: Function, augmented: Container[str]) -> None:
        """`augmented` has the names of the loads with which augmented assignments begin."""
        self.flow, self.addresses = Flow(function), Addresses(function)
        # For each store that follows a read of its element, such loads, the nearest first.
        self.candidates: dict[Instruction, list[Instruction]] = {}
        earlier: defaultdict[Hashable, list[Instruction]] = defaultdict(list)
        for block in self.flow.dominators:
            for inst in block:
                if inst.op is Op.LOAD:
                    earlier[self._element(inst)].append(inst)
                elif inst.op is Op.STORE and (loads := self._loads_before(inst, earlier)):
                    self.candidates[inst] = loads
        # For the store of each augmented assignment, its own load.
        self._statements = {
            store: load
            for load in function
            if load.name in augmented and self.addresses.is_shared(load)
            for store in graph.reachable(self.flow.users, [load])
            if store.op is Op.STORE and self._element(store) == self._element(load)
        }
        self._own_loads = set(self._statements.values())
        # Those whose right side may have a barrier, or a write to the array.
        self.interrupted = {
            store
            for store, x in self._statements.items()
            if x not in self.candidates.get(store, ())
        }
        self.candidates |= {store: [self._statements[store]] for store in self.interrupted}
        self.candidates = {x: self.candidates[x] for x in self._in_order(self.candidates)}
        self._updated = {load for loads in self.candidates.values() for load in loads}

    def name_of(self, store: Instruction) -> str:
        """A store has no name of its own for a fact to use."""
        return f"{self.flow.blocks[store].name}:{self.flow.positions[store]}"

    def updates(self, is_wanted: Callable[[Instruction], bool]) -> list[Update]:
        """Those with a wanted store that can be made one step. No two share an instruction.

        Each first gets its own or its nearest load, and then as many others as it can.
        """
        found: dict[tuple[Instruction, ...], Update] = {}
        owners: dict[Instruction, tuple[Instruction, ...]] = {}

        def claim(stores: tuple[Instruction, ...], loads: list[list[Instruction]]) -> bool:
            update = self._plan(list(map(self._part, loads, stores)))
            code = self._code_of(update) if update else []
            if not update or any(owners.get(inst, stores) != stores for inst in code):
                return False
            found[stores] = update
            owners.update(dict.fromkeys(code, stores))
            return True

        elements = [stores for stores in self._elements() if any(map(is_wanted, stores))]
        for stores in sorted(elements, key=self._statements.keys().isdisjoint):  # `+=` goes first.
            claim(stores, [[self._statements.get(x) or self.candidates[x][0]] for x in stores])
        for stores in (stores for stores in elements if self.interrupted.isdisjoint(stores)):
            for firsts in zip(*(self.candidates[store][::-1] for store in stores), strict=False):
                loads = list(map(self._loads_from, firsts, stores))
                known = [part.loads for part in found[stores].parts] if stores in found else []
                if loads == known or claim(stores, loads) or firsts[0] in self._own_loads:
                    break
        return list(found.values())

    # The loads of the same element.

    def _element(self, access: Instruction) -> Hashable:
        moved = access if access.op is Op.LOAD else access.operands[0]
        return self.addresses.element(access), moved.type

    def _loads_before(
        self, store: Instruction, earlier: Mapping[Hashable, list[Instruction]]
    ) -> list[Instruction]:
        found: list[Instruction] = []
        is_number = isinstance(store.operands[0].type, Integer | Float)
        if not (is_number and self.addresses.is_shared(store)):
            return found
        alike = reversed(earlier[self._element(store)])
        for load in (each for each in alike if self.flow.precedes(each, store)):
            code = self.flow.between(load, found[-1] if found else store)
            if self._may_change(load, code) or not self._is_same(load, store):
                break
            found.append(load)
        return found

    def _may_change(self, load: Instruction, code: Iterable[Instruction]) -> bool:
        return any(
            orders_memory(inst) or (inst.op.writes and self.addresses.may_meet(load, inst))
            for inst in code
        )

    def _is_same(self, first: Instruction, second: Instruction) -> bool:
        """Whether they access one element. An index may be read twice, as in `a[k[i]]`."""
        if self._element(first) != self._element(second):
            return False
        addresses = (self.addresses.expanded(access)[0] for access in (first, second))
        parts = ([base, *(value for value, _ in terms)] for base, terms in addresses)
        spelling, seen = self.addresses.spelling, set()
        pending = [(x, y) for x, y in product(*parts) if spelling(x) == spelling(y)]
        while pending:
            x, y = pair = pending.pop()
            if x is y or pair in seen or not isinstance(x, Instruction):
                continue
            seen.add(pair)
            pending += zip(x.operands, y.operands, strict=True)
            if x.op is Op.LOAD:
                assert isinstance(y, Instruction)
                if not self.flow.precedes(x, y) or self._may_change(x, self.flow.between(x, y)):
                    return False
        return True

    def _elements(self) -> list[tuple[Instruction, ...]]:
        """The stores of each update."""
        seconds = {x: y for x, y in pairwise(self.candidates) if self._are_halves(x, y)}
        imaginary = set(seconds.values())
        firsts = (store for store in self.candidates if store not in imaginary)
        return [(store, seconds[store]) if store in seconds else (store,) for store in firsts]

    def _are_halves(self, real: Instruction, imaginary: Instruction) -> bool:
        x, y, type = pointer_of(real), pointer_of(imaginary), real.operands[0].type
        return (
            isinstance(type, Float)
            and x.attribute is y.attribute is Array(2, type)
            and len(x.operands) == len(y.operands) == 3
            and self.addresses.gap(real, imaginary) == type.size
            and self.flow.blocks[real] is self.flow.blocks[imaginary]
            and all(inst.op.is_pure for inst in self.flow.between(real, imaginary))
        )

    # Where the one step can be.

    def _plan(self, parts: list[Part]) -> Update | None:
        stores, loads = [part.store for part in parts], [x for part in parts for x in part.loads]
        flow, first, last = self.flow, loads[0], stores[-1]
        if self._moves_within_array(loads, stores):
            return None
        movable = graph.reachable(flow.users, loads, lambda x: not (x.op.is_pure or x in loads))
        users = {inst for inst in movable if not (inst.op.is_pure or inst in loads)}
        movable -= users
        start = flow.last_before([last, *self._places(users - set(stores), movable)])
        for header, body in flow.loops.items():
            if flow.blocks[start] in body and flow.blocks[first] not in body:
                start = flow.dominators[header].terminator
        hoisted: list[Instruction] | None = []
        if start is not last and len(stores) > 1:
            return None
        if not all(map(_can_repeat, self._span(start, end := last))):
            run = [inst for inst in flow.straight_run(flow.blocks[last]) if inst.op is not Op.PHI]
            end = start if start in run else run[0]
            hoisted = self._hoisted(parts[0], end)
        if hoisted is None or not all(map(_can_repeat, self._span(start, end))):
            return None
        sunk = self._in_order(x for x in movable if x not in loads and flow.precedes(x, start))
        is_statement = loads == list(map(self._statements.get, stores))
        passed = [inst for inst in flow.between(first, last) if inst.op.writes and not is_statement]
        passed += (inst for inst in self._span(end, last) if inst.op.reads)
        passed = [x for x in passed if x not in (*loads, *stores) and self.addresses.is_shared(x)]
        reads = [*loads, *(load for part in parts for load in part.rereads)]
        return Update(parts, start, end, sunk, hoisted, passed, self._decides_more(reads, stores))

    def _part(self, loads: list[Instruction], store: Instruction) -> Part:
        run = self.flow.straight_run(self.flow.blocks[store])
        after = takewhile(_can_repeat, run[run.index(store) + 1 :])
        rereads = (load for load in self._loads_among(after, store) if load not in self._updated)
        return Part(loads, store, list(rereads))

    def _loads_from(self, first: Instruction, store: Instruction) -> list[Instruction]:
        return [first, *self._loads_among(self.flow.between(first, store), first)]

    def _loads_among(self, code: Iterable[Instruction], access: Instruction) -> list[Instruction]:
        return [inst for inst in code if inst.op is Op.LOAD and self._is_same(access, inst)]

    def _places(self, users: Iterable[Instruction], used: set[Instruction]) -> list[Instruction]:
        """Where these instructions need their operands."""
        places: list[Instruction] = []
        for user in users:
            if user.op is Op.PHI:
                places += (block.terminator for value, block in user.incoming if value in used)
            else:
                places.append(user)
        return places

    def _span(self, first: Instruction, last: Instruction) -> list[Instruction]:
        return [] if first is last else [first, *self.flow.between(first, last)]

    def _hoisted(self, part: Part, end: Instruction) -> list[Instruction] | None:
        """What must move for the store to come before `end`, or None if it cannot."""
        code = set(self._span(end, part.store)) - set(part.loads)
        if any(x.op.is_convergent or self.addresses.may_meet(part.store, x) for x in code):
            return None
        needs: dict[Value, list[Value]] = {x: [y for y in x.operands if y in code] for x in code}
        needed = graph.reachable(needs, needs.keys() & part.store.operands[:1])
        moved = self._in_order(inst for inst in code if inst in needed)
        return moved if all(x.op.is_pure and x.op not in CAN_TRAP for x in moved) else None

    def _in_order(self, code: Iterable[Instruction]) -> list[Instruction]:
        flow = self.flow
        return sorted(code, key=lambda x: (flow.ranks[flow.blocks[x]], flow.positions[x]))

    def _code_of(self, update: Update) -> list[Instruction]:
        accesses = (inst for part in update.parts for inst in (*part.loads, part.store))
        repeated = self._span(update.start, update.end)
        return [*accesses, *update.sunk, *update.hoisted, *repeated, update.end]

    # What else the old value is used for.

    def _moves_within_array(self, loads: list[Instruction], own: Sequence[Instruction]) -> bool:
        """As in a swap or a butterfly, which it would not help to make half atomic."""
        arrays = self.addresses.touched(own[0])
        return any(
            not arrays.isdisjoint(self.addresses.touched(store))
            for store in self._stores_by(loads, own, by_value=True)
        )

    def _decides_more(self, loads: list[Instruction], own: Sequence[Instruction]) -> bool:
        """As `best[0]` does in `if x > best[0]: best[0] = x; where[0] = i`."""
        stores = self._stores_by(loads, own, by_value=False)
        return any(not isinstance(store.operands[0], Constant) for store in stores)

    def _stores_by(
        self, loads: list[Instruction], own: Sequence[Instruction], by_value: bool
    ) -> list[Instruction]:
        """The other stores that depend on the loads, unless these choose the element for them."""
        flow = self.flow
        computed = graph.reachable(flow.users, loads)
        decided = {inst for inst in computed if by_value}
        for branch in (flow.blocks[inst] for inst in computed if inst.op is Op.BRANCH):
            decided.update(
                inst for block in flow.arms(branch, flow.joins.get(branch)) for inst in block
            )
        return [
            inst
            for inst in decided
            if inst.op is Op.STORE and inst not in own and self.addresses.is_shared(inst)
            if pointer_of(inst) not in computed
        ]


def can_be_atomic(update: Update, addresses: Addresses) -> bool:
    """No device has atomics on a misaligned number, and some have none in private memory."""
    store = update.parts[0].store
    is_private = any(root.op is Op.ALLOCA for root in addresses.touched(store))
    return bool(store.attribute >= size_of(store)) and not is_private


def may_update(function: Function) -> bool:
    """A quick test for whether the function both reads and writes any array that it shares."""
    read, written = (
        {decompose(pointer_of(inst)).base for inst in function if inst.op is op}
        for op in (Op.LOAD, Op.STORE)
    )
    has_choices = any(base.op in CHOICES for base in read | written)
    return has_choices or any(base.op is not Op.ALLOCA for base in read & written)
