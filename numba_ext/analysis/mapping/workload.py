"""What a launch's work-items compute and access, and which of them have it in common."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from numba_ext.analysis.induction import Loop
from numba_ext.analysis.mapping.divergence import Divergence, Paths
from numba_ext.analysis.mapping.effects import Effects
from numba_ext.analysis.mapping.sampling import Reader, Sampler
from numba_ext.analysis.mapping.searches import find_searches
from numba_ext.analysis.mapping.staging import find_stageable
from numba_ext.analysis.mapping.sums import Sum, address_code, dimensions_of, find_sums
from numba_ext.analysis.updates.addresses import argument_of, decompose, pointer_of, size_of
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic, Math
from numba_ext.ir.ops import Op
from numba_ext.ir.types import I64, PRIVATE_POINTER, Float, Integer, Pointer
from numba_ext.ir.values import Block, Instruction, Value

Dimensions = frozenset[int]

_LINEAR = (Op.ADD, Op.SUB, Op.MUL, Op.SHL, Op.GEP, Op.ADDRSPACECAST, Intrinsic.GLOBAL_ID, Op.PHI)
_DIVISIONS = (Op.FDIV, Math.SQRT, Math.RSQRT, Op.SDIV, Op.UDIV, Op.SREM, Op.UREM)
_INSTRUCTIONS = (Math.FABS, Math.COPYSIGN, Math.FLOOR, Math.CEIL, Math.TRUNC, Math.RINT, Math.FMA)
_ACCESSES = (Op.LOAD, Op.STORE)


class Sample(NamedTuple):
    extents: Sequence[int]
    read: Reader
    array_bytes: Mapping[int, int]  # From the lowest element to the highest, by flat argument.
    are_apart: bool
    has_rows: bool  # As in a `Schedule`.
    aligned: Set[int] = frozenset()  # The arguments that start on a vector's boundary.


class Kind(Enum):
    SIMPLE = auto()
    DIVISION = auto()
    FUNCTION = auto()  # Of a maths library.
    ATOMIC = auto()


class Work(NamedTuple):
    kind: Kind
    size: int  # Of its operands, in bytes.
    varies: Dimensions  # Work-items that differ only in other ids can share it.


class Stream(NamedTuple):
    """Accesses to one array that happen equally often, and whose addresses move together."""

    is_store: bool
    size: int
    varies: Dimensions
    # The bytes from a work-item's address to that of its neighbour in each dimension, and to its
    # own in the loop's next iteration. None where data decides.
    slopes: tuple[int | None, ...]
    step: int | None
    bent: Dimensions  # A compiler cannot see that the slope is the same for all work-items.
    masked: Dimensions  # Neighbours in these may not all make the access.
    frequency: float
    share: float  # The array's bytes for each work-item.
    argument: int | None
    is_aligned: bool
    is_stageable: bool
    addresses: frozenset[int] = frozenset()


class Contribution(NamedTuple):
    """An update of a sum."""

    total: Sum
    frequency: float
    dimensions: set[int] | None  # The ids that choose its element, if nothing else does.


class Section:
    """The code of one loop without those inside it, or the code outside all loops."""

    def __init__(self) -> None:
        self.trips, self.frequency = 1, 1.0
        self.work = defaultdict[Work, float](float)
        self.streams: list[Stream] = []
        self.chain = Counter[Kind]()  # The longest that each iteration must wait for.
        self.serial = Dimensions()  # Work-items that differ in these take turns at the loop.
        self.is_search = False  # Then they need not, in vector code.
        self.carried: list[Work] = []  # What stays in registers throughout.


class Workload:
    """Of a function without dead code, in which every check is a branch to a failure."""

    def __init__(self, function: Function, launch: Sample) -> None:
        self.function, self.extents, self._launch = function, launch.extents, launch
        self.has_rows = launch.has_rows
        self._paths, self._sampler = Paths(function), Sampler(function)
        self._effects = Effects(function, launch.are_apart)
        self._divergence = cache(self._find_divergence)
        self._dimensions, users = range(len(launch.extents)), self._paths.users
        ids = [inst for inst in function if inst.op is Intrinsic.GLOBAL_ID]
        self._ids = [[inst for inst in ids if inst.attribute == d] for d in self._dimensions]
        self._from_ids = [graph.reachable(users, each) for each in self._ids]
        self._bent = [
            graph.reachable(users, (inst for inst in each if inst.op not in _LINEAR))
            for each in self._from_ids
        ]
        self._changing = {x: graph.reachable(users, x.header.phis) for x in self._sampler.loops}

        middle = [(extent - 1) // 2 for extent in launch.extents]
        self._here = self._sampler.numbers(launch.read, middle)
        self._later = cache(partial(self._sampler.numbers, launch.read, middle))
        # Data that neighbours share does not change the distance between their addresses.
        self._guessed, *self._neighbours = (
            self._sampler.numbers(
                launch.read, [n + (d == moved) for d, n in enumerate(middle)], loaded=1
            )
            for moved in (None, *self._dimensions)
        )
        self._from_data = [
            graph.reachable(users, (inst for inst in each if inst.op.reads))
            for each in self._from_ids
        ]
        self._trips = self._sampler.trips(self._here)
        self._frequencies = self._sampler.frequencies(self._here)
        found = find_stageable(function, Intrinsic.GLOBAL_ID) if launch.are_apart else None
        self._stageable = {read.load for read in found.reads} if found else set()
        self.contributions: list[Contribution] = []
        self.sections = self._sections()
        self.streams = [stream for section in self.sections for stream in section.streams]

    def _find_divergence(self, dimension: int, speculates: bool) -> Divergence:
        return Divergence(self._paths, self._ids[dimension], speculates)

    def allows_lock_step(self, dimensions: Mapping[int, bool]) -> bool:
        """For several work-items along these, each with whether the pass will speculate there."""
        found = [self._divergence(*pair) for pair in dimensions.items()]
        agreed = [block for each in found for block in each.agreed]
        serial = [region for each in found for region in each.regions]
        return self._effects.allow_lock_step and self._effects.allow_restart(agreed, serial)

    def _varies(self, value: Value) -> Dimensions:
        return frozenset(d for d in self._dimensions if value in self._divergence(d, True).varying)

    def _is_bent(self, value: Value) -> Dimensions:
        return frozenset(d for d in self._dimensions if value in self._bent[d])

    def _is_serial(self, block: Block) -> Dimensions:
        return frozenset(d for d in self._dimensions if block in self._divergence(d, True).serial)

    def _sections(self) -> list[Section]:
        sums = find_sums(self.function) if self._launch.are_apart else []
        sum_of = {update: total for total in sums for update in total.updates}
        free, sections = self._free(), defaultdict[Loop | None, Section](Section)
        streams = defaultdict[tuple[Loop | None, Hashable, Stream], set[int]](set)
        stored: set[tuple[Loop | None, int | None]] = set()
        for block, frequency in self._frequencies.items():
            loop = self._sampler.innermost.get(block)
            for inst in (inst for inst in block if inst not in free):
                if inst in sum_of:
                    code = address_code(inst)
                    ids = dimensions_of(code) if code else None
                    self.contributions.append(Contribution(sum_of[inst], frequency, ids))
                elif inst.op in _ACCESSES and pointer_of(inst).type is not PRIVATE_POINTER:
                    home, times = self._hoisted(inst, loop, frequency)
                    address = self._here.get(pointer := pointer_of(inst))
                    array = inst if address is None else decompose(pointer).base
                    stream = self._stream(inst, block, home, times)
                    if (loop, address) in stored:  # A compiler keeps the element in a register.
                        continue
                    if stream.is_store and not stream.masked and address is not None:
                        stored.add((loop, address))
                    streams[home, array, stream].add(address or 0)
                else:
                    sections[loop].work[self._work(inst)] += frequency
        for (loop, _, stream), addresses in streams.items():
            sections[loop].streams.append(stream._replace(addresses=frozenset(addresses)))
        divergences = (self._divergence(d, True) for d in self._dimensions)
        searches = {x.loop.header for each in divergences for x in find_searches(self._paths, each)}
        for loop in (loop for loop in self._sampler.loops if loop in sections):
            section = sections[loop]
            section.trips, section.frequency = self._trips[loop], self._frequencies[loop.header]
            section.serial = self._is_serial(loop.header)
            section.is_search = loop.header in searches
            section.chain = self._longest_chain(loop)
            section.carried = list(map(self._work, self._carried(loop)))
        return list(sections.values())

    def _free(self) -> set[Instruction]:
        """What takes no time. The arithmetic of addresses mostly goes into their instructions."""
        needs = self.function.dependencies()
        linear = {
            inst
            for inst in needs
            if inst.op in _LINEAR and (inst.type is I64 or isinstance(inst.type, Pointer))
        }
        jumps = (inst for inst in needs if inst.op.is_terminator and not inst.operands)
        sources = (x for x in needs if x.op.is_varying or not x.op.is_pure)
        from_inputs = needs.keys() - graph.reachable(self._paths.users, sources)
        return {
            *linear.difference(*self._bent),
            *jumps,
            *from_inputs,
            *(x for x in needs if x.op is Op.PHI),
        }

    def _around(self, loop: Loop | None) -> list[Loop]:
        """It and the loops around it, from the inside."""
        return [x for x in self._sampler.loops if loop and loop.header in x.blocks]

    def _hoisted(
        self, access: Instruction, loop: Loop | None, frequency: float
    ) -> tuple[Loop | None, float]:
        """Where and how often it happens, once a compiler has moved it out of loops."""
        for each in self._around(loop):
            if access.op is Op.STORE or access in self._changing[each]:
                return each, frequency
            frequency /= self._trips[each]
        return None, frequency

    def _stream(
        self, access: Instruction, block: Block, loop: Loop | None, frequency: float
    ) -> Stream:
        pointer, is_store = pointer_of(access), access.op is Op.STORE

        def distance(here: Mapping[Value, int], there: Mapping[Value, int]) -> int | None:
            return there[pointer] - here[pointer] if pointer in there and pointer in here else None

        def slope(d: int) -> int | None:
            if pointer in self._from_data[d]:
                return None
            return (
                distance(self._guessed, self._neighbours[d]) if pointer in self._from_ids[d] else 0
            )

        array = argument_of(decompose(pointer).base)
        share = float(0 if array is None else self._launch.array_bytes.get(array, 0))
        for extent in self.extents:
            share /= extent
        return Stream(
            is_store=is_store,
            size=size_of(access),
            varies=frozenset(self._dimensions) if is_store else self._varies(access),
            slopes=tuple(map(slope, self._dimensions)),
            step=distance(self._here, self._later(loop)),
            bent=self._is_bent(pointer),
            masked=self._is_serial(block),
            frequency=frequency,
            share=share,
            argument=array,
            is_aligned=array in self._launch.aligned,
            is_stageable=access in self._stageable,
        )

    def _work(self, inst: Instruction) -> Work:
        sizes = (type.size for type in inst.types if isinstance(type, Integer | Float))
        return Work(_kind(inst), max([4, *sizes]), self._varies(inst))

    def _carried(self, loop: Loop) -> Iterable[Instruction]:
        """Its variables, those of the loops around it, and the data that it uses from outside."""
        inside = {inst for block in loop.blocks for inst in block}
        used = (x for inst in inside if inst.op is not Op.PHI for x in inst.operands)
        outside = {x for x in used if isinstance(x, Instruction) and x not in self._here} - inside
        return outside.union(*(each.header.phis for each in self._around(loop)))

    def _longest_chain(self, loop: Loop) -> Counter[Kind]:
        code = [inst for block in self._sampler.blocks if block in loop.blocks for inst in block]
        chains = [Counter[Kind]()]
        for start, ends in self._recurrences(loop, code):
            paths: dict[Value, Counter[Kind]] = {start: Counter()}
            for inst in (inst for inst in code if inst is not start):
                if before := [paths[x] for x in inst.operands if x in paths]:
                    own = [] if inst.op is Op.PHI else [_kind(inst)]
                    paths[inst] = max(before, key=Counter.total) + Counter(own)
            chains += [paths[x] for x in ends if x in paths]
        return max(chains, key=lambda x: (x.total() - x[Kind.SIMPLE], x.total()))

    def _recurrences(
        self, loop: Loop, code: Sequence[Instruction]
    ) -> Iterator[tuple[Value, Sequence[Value]]]:
        """What an iteration takes from the last, in a variable or in memory, and what gave it."""
        yield from ((phi, phi.operands) for phi in loop.header.phis if phi not in self._here)
        stores = {self._here.get(pointer_of(x)): x for x in code if x.op is Op.STORE}
        later = self._later(loop)
        for load in (x for x in code if x.op is Op.LOAD and pointer_of(x) in later):
            if store := stores.get(later[pointer_of(load)]):
                yield load, [store]


def _kind(inst: Instruction) -> Kind:
    if inst.op.synchronizes:
        return Kind.ATOMIC
    if inst.operator in _DIVISIONS:
        if inst.operands[-1].integer:
            return Kind.SIMPLE
        # Neither vectors nor GPUs have an instruction for integers.
        return Kind.FUNCTION if isinstance(inst.type, Integer) else Kind.DIVISION
    is_call = inst.op is Intrinsic.MATH and inst.attribute not in _INSTRUCTIONS
    return Kind.FUNCTION if is_call else Kind.SIMPLE
