"""Let a work-group fetch a loop's reads together into local memory, several iterations at a time.

Each thread still makes the same iterations in the same order, and only gets its numbers from
another place. It fetches nothing that some thread of its group would not have read anyway. The
iterations that are left after the last whole batch run in the loop as it was.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from numba_ext.analysis.mapping.staging import STAGED_BYTES, Read, Stageable, find_stageable
from numba_ext.ir import graph
from numba_ext.ir.builder import Builder
from numba_ext.ir.cloning import clone_blocks, copy_code
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.schedule import VECTOR_BYTES, Staging
from numba_ext.ir.types import I64, LOCAL_POINTER
from numba_ext.ir.values import FALSE, TRUE, Block, Constant, Instruction, Value
from numba_ext.transforms.convergence.edits import WORK_GROUP, barrier, vote
from numba_ext.transforms.convergence.votes import lower_work_group_votes
from numba_ext.transforms.mapping.loops import ZERO, counted_loop, only_if

_FIRST_BUFFER = 1 << 17  # Tells our local memory from any other.
# So many iterations of a short loop share one count and one branch.
_UNROLLED, _SHORT_LOOP = 4, 200


def stage_reads(function: Function, give_up: Block, staging: Staging) -> None:
    """The function is a thread's, in lock step. No thread of the launch is padding."""
    if not (found := find_stageable(function, Intrinsic.LOCAL_ID)):
        return
    if buffers := list(_buffers(found.reads, staging)):
        _gather_group(function, found.loop.header, give_up)
        _run_in_batches(function, found, buffers, staging.steps)
        function.sort_blocks()


class _Buffer:
    """For each step and each combination of local ids, a record with an element for each read."""

    def __init__(self, reads: Sequence[Read], staging: Staging, number: int) -> None:
        self.reads, self._staging, self._type = reads, staging, reads[0].load.type
        self._shape = {d: staging.group[d] for d in reads[0].dimensions}
        self._lanes = math.prod(self._shape.values())
        self._is_along_loop = reads[0].argument in staging.along_loop
        self._record = 1 << (len(reads) - 1).bit_length()
        # Threads that fill successive steps would else all write to one bank.
        self._row = self._lanes + (self._is_along_loop and self._lanes > 1)
        self.bytes = staging.steps * self._row * self._record * self._type.size
        self._source = Input(InputKind.LOCAL_MEMORY, self.bytes, _FIRST_BUFFER + number)

    def _element(self, builder: Builder, step: Value, lane: Value, position: int) -> Value:
        record = builder.add(builder.mul(step, self._row), lane)
        index = builder.add(builder.mul(record, self._record), position)
        return builder.element(builder.input(self._source, LOCAL_POINTER), self._type, index)

    def read(self, builder: Builder, step: Value) -> dict[Value, Value]:
        """What each load gives to this thread."""
        lane = _linear_id(builder, self._shape)
        return {
            read.load: builder.load(self._type, self._element(builder, step, lane, position))
            for position, read in enumerate(self.reads)
        }

    def fetch(
        self, builder: Builder, counter: Instruction, first: Value
    ) -> Iterator[tuple[Value, list[tuple[Value, Value]]]]:
        """This thread's share of the records: whether it is to store each, and what and where."""
        group, steps = self._staging.group, self._staging.steps
        thread, count = _linear_id(builder, dict(enumerate(group))), steps * self._lanes
        for start in range(0, count, math.prod(group)):
            number = builder.add(thread, start)
            # Neighbouring threads take the records whose addresses are close.
            if self._is_along_loop:
                lane, step = _digits(builder, number, [self._lanes, steps])
            else:
                step, lane = _digits(builder, number, [steps, self._lanes])
            ids = dict(
                zip(self._shape, _digits(builder, lane, [*self._shape.values()]), strict=True)
            )
            given: dict[Value, Value] = {counter: builder.add(first, step)}
            stores = []
            for position, (load, _, code, _) in enumerate(self.reads):
                given |= {x: ids[x.attribute] for x in code if x.op is Intrinsic.LOCAL_ID}
                given = copy_code(builder, [*code, load], given)
                stores.append((given[load], self._element(builder, step, lane, position)))
            yield builder.compare(Predicate.SLT, number, count), stores


def _buffers(reads: Sequence[Read], staging: Staging) -> Iterator[_Buffer]:
    """Reads that vary alike share a record, so that one instruction can load them all."""
    alike = defaultdict[Hashable, list[Read]](list)
    for read in reads:
        if read.argument in staging.arguments:
            alike[read.argument, read.dimensions, read.load.type].append(read)
    room, number = STAGED_BYTES, 0
    for family in alike.values():
        most = VECTOR_BYTES // family[0].load.type.size
        for start in range(0, len(family), most):
            buffer = _Buffer(family[start : start + most], staging, number := number + 1)
            if buffer.bytes <= room:
                room -= buffer.bytes
                yield buffer


def _linear_id(builder: Builder, shape: Mapping[int, int]) -> Value:
    linear: Value = ZERO
    for position, size in shape.items():
        own = builder.emit(Intrinsic.LOCAL_ID, I64, attribute=position)
        # The remainder changes nothing, but shows the id's limit to the optimiser.
        linear = builder.add(builder.mul(linear, size), builder.binary(Op.UREM, own, size))
    return linear


def _digits(builder: Builder, number: Value, radices: Sequence[int]) -> list[Value]:
    """The last changes fastest. A number that is too large wraps around."""
    digits: list[Value] = []
    for radix in reversed(radices):
        digits.insert(0, builder.binary(Op.UREM, number, radix))
        number = builder.binary(Op.UDIV, number, radix)
    return digits


def _gather_group(function: Function, header: Block, give_up: Block) -> None:
    """Afterwards all threads of a group reach the loop, or else all give up before any effect.

    They find out in a copy of the code before the loop that writes nothing. That takes the same
    way, since no branch of code in lock step depends on an array that the kernel writes.
    """
    entry = function.entry
    body = function.split(entry, len(entry.instructions) - 1)  # `give_up` needs the entry's values.
    before = graph.reachable(function.predecessors(), [header]) - function.loops()[header] - {entry}
    onward = before | {header}
    if all(onward.issuperset(block.successors) for block in before):
        return
    trial = clone_blocks(function.in_order(before))
    missed, arrived, met = map(function.add_block, ("missed", "arrived", "met"))
    for block, copy in trial.items():
        copy.instructions = [x for x in copy if x.op.is_removable or x.op.is_terminator]
        ways = block.successors
        copy.terminator.blocks = [trial.get(x, arrived if x is header else missed) for x in ways]
        if not onward.issuperset(ways):
            Builder.replacing_terminator(function, block).jump(ways[ways[1] in onward])
    function.blocks += [*trial.values(), *[give_up] * (give_up not in function.blocks)]

    entry.terminator.blocks = [trial[body]]
    for block in missed, arrived:
        Builder(function, block).jump(met)
    builder = Builder(function, met)
    ballots = vote(builder, WORK_GROUP, builder.phi((TRUE, missed), (FALSE, arrived)))
    builder.branch(builder.compare(Predicate.EQ, ballots, 0), body, give_up)
    lower_work_group_votes(function)


def _run_in_batches(
    function: Function, found: Stageable, buffers: Sequence[_Buffer], steps: int
) -> None:
    """Put a loop over whole batches before the loop, which then goes on from where they end."""
    header, preheader, latch = found.loop.header, found.preheader, found.latch
    builder = Builder(function, head := function.add_block("batches"))
    preheader.terminator.replace_block(header, head)
    at_batch = {phi: builder.phi((phi.value_from(preheader), preheader)) for phi in header.phis}
    first = at_batch[counter := found.counter.variable.phi]
    stop = copy_code(builder, found.stop_code).get(found.counter.stop, found.counter.stop)
    is_whole = builder.compare(Predicate.UGE, builder.sub(stop, first), steps)
    builder.continue_if(builder.and_(builder.compare(Predicate.SLT, first, stop), is_whole), header)

    records = [each for buffer in buffers for each in buffer.fetch(builder, counter, first)]
    barrier(builder)  # All threads have finished with the batch before.
    for is_own, stores in records:
        with only_if(builder, is_own):
            for value, place in stores:
                builder.store(value, place)
    barrier(builder)

    is_short = sum(len(block.instructions) for block in found.loop.blocks) <= _SHORT_LOOP
    filled, unrolled = builder.block, math.gcd(steps, _UNROLLED if is_short else 1)
    with counted_loop(builder, Constant(I64, steps), step=Constant(I64, unrolled)) as turn:
        top = Builder(function, filled.successors[0], 0)
        at_step = {x: top.phi((at_batch[x], filled)) for x in at_batch if x is not counter}
        after: dict[Value, Value] = dict(at_step.items())
        for step in [builder.add(turn, k, "nsw") for k in range(unrolled)]:
            given = after | {counter: builder.add(first, step, "nsw")}
            for buffer in buffers:
                given |= buffer.read(builder, step)
            after = _copy_iteration(builder, found, given)
        for phi, own in at_step.items():
            own.incoming = [*own.incoming, (after[phi], builder.block)]
    at_step[counter] = builder.add(first, steps, "nsw")
    builder.jump(head)
    for phi, own in at_batch.items():
        own.incoming = [*own.incoming, (at_step[phi], builder.block)]
        phi.incoming = [(own, head), (phi.value_from(latch), latch)]


def _copy_iteration(
    builder: Builder, found: Stageable, given: Mapping[Value, Value]
) -> dict[Value, Value]:
    """One that is sure to happen, with these values. Gives those of the phis after it."""
    function, header = builder.function, found.loop.header
    copies = clone_blocks(function.in_order(found.loop.blocks))
    twins: dict[Value, Value] = {}
    for block, copy in copies.items():
        twins |= zip(block, copy, strict=True)
    function.blocks += copies.values()
    builder.jump(copies[header])
    builder.move_to(function.add_block("stepped"))
    Builder.replacing_terminator(function, copies[header]).jump(copies[header.successors[0]])
    copies[found.latch].terminator.replace_block(copies[header], builder.block)
    copies[found.latch].terminator.attribute = None  # The hint was for the loop.
    Function(list(copies.values())).replace({twins[x]: value for x, value in given.items()})
    updates = {phi: phi.value_from(found.latch) for phi in header.phis}
    return {phi: given.get(x, twins.get(x, x)) for phi, x in updates.items()}
