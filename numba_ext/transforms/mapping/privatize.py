"""Let a thread run many work-items in a loop, and collect their atomic updates on the way.

An update whose element is the same throughout the loop goes to a register. Any other goes to bins,
if the schedule has some for its array. What they hold at the end goes to the array atomically.
"""

from collections.abc import Iterator, Mapping, Set
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from numba_ext.analysis.failures import failing_blocks
from numba_ext.analysis.mapping.effects import Effects
from numba_ext.analysis.mapping.sums import Sum, address_code, dimensions_of, find_sums
from numba_ext.ir.builder import NOTHING, Builder, rewrite
from numba_ext.ir.cloning import copy_code
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Barrier, Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.schedule import Schedule
from numba_ext.ir.types import (
    I32,
    I64,
    VOID,
)
from numba_ext.ir.values import FALSE, TRUE, Block, Constant, Instruction, Value
from numba_ext.kernel_api import MemoryScope
from numba_ext.transforms.mapping.loops import counted_loop, only_if, run_item
from numba_ext.transforms.mapping.partials import (
    BinArray,
    combine,
    identity,
    if_changed,
    scope_of,
    update_atomically,
)
from numba_ext.transforms.mapping.tiles import Tile, least, repeats_of, tiles_of
from numba_ext.transforms.simplify import eliminate_dead_code


class _Register(NamedTuple):
    total: Sum
    slot: Value
    address: list[Instruction]


def can_defer_failures(item: Function, schedule: Schedule) -> bool:
    """Whether a thread can drop all that it has collected, and run its work-items again."""
    if schedule.shares_bins or not failing_blocks(item):
        return False
    effects, binned = Effects(item, are_apart=True), {each.argument for each in schedule.bins}
    fixed = {axis.dimension for axis in schedule.axes if not axis.is_looped}
    collected = {
        update
        for total in find_sums(item)
        for update in total.updates
        if total.argument in binned or _fixed_address(update, fixed)
    }
    return effects.are_plain and effects.unrepeatable <= collected


def privatize(
    item: Function, schedule: Schedule, is_cpu: bool, reporting: Function | None = None
) -> Function:
    """The arrays must not overlap.

    With `reporting`, the checks of `item` still end in failures, which keeps its loop short. A
    thread that meets one runs all its work-items again as `reporting`, with their own atomics.
    """
    eliminate_dead_code(item)
    function = Function([Block("thread")])
    builder = Builder(function, function.entry)
    tiles = tiles_of(builder, schedule)
    ids = {x.axis.dimension: x.id(builder, x.start, 0) for x in tiles if not x.axis.is_looped}
    registers, bins = _collect_updates(builder, item, schedule, ids.keys())
    failures = builder.variable(Constant(I32, 0), "failures")

    for each in bins.values():
        each.clear(builder)
    _wait_for_group(builder, schedule)
    packed = [each for each in bins.values() if each.is_packed]
    with _each_item(builder, tiles, ids, is_cpu, packed) as own:
        if reporting:
            _note_failures(item, failures)
        run_item(builder, item, own)
    if reporting:
        again = Builder(function, function.add_block("again"))
        builder.continue_if(
            builder.compare(Predicate.EQ, builder.load(I32, failures), 0), again.block
        )
        with _each_item(again, tiles, ids, is_cpu, []) as own:
            run_item(again, reporting, own)
        again.ret()

    for total, slot, address in registers:
        with if_changed(builder, total, slot) as partial:
            read = (inst for inst in address if inst.op is Intrinsic.GLOBAL_ID)
            given: dict[Value, Value] = {inst: ids[inst.attribute] for inst in read}
            pointer = copy_code(builder, address, given)[address[-1]]
            if total.argument in bins and not bins[total.argument].is_packed:
                bins[total.argument].update(builder, total.combiner, pointer, partial)
            else:
                update_atomically(builder, total.combiner, pointer, partial, scope_of(total))
    _wait_for_group(builder, schedule)
    for each in bins.values():
        each.flush(builder)
    builder.ret()
    function.sort_blocks()
    return function


def _fixed_address(update: Instruction, dimensions: Set[int]) -> list[Instruction] | None:
    address = address_code(update)
    return address if address and dimensions_of(address) <= dimensions else None


def _collect_updates(
    builder: Builder, item: Function, schedule: Schedule, fixed: Set[int]
) -> tuple[list[_Register], dict[int, BinArray]]:
    """Make the registers and the bins of each argument, and lead the item's updates there."""
    sums, wanted = find_sums(item), {each.argument: each for each in schedule.bins}
    registers = {
        update: _Register(total, builder.variable(identity(total), "partial"), address)
        for total in sums
        for update in total.updates
        if (address := _fixed_address(update, fixed))
    }
    bins = {
        total.argument: BinArray(builder, total, wanted[total.argument], schedule)
        for total in sums
        if total.argument in wanted
    }
    binned = {update: each for each in bins.values() for update in each.total.updates}

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst in registers:
            combine(builder, inst.attribute.combiner, registers[inst].slot, inst.operands[1])
        elif inst in binned:
            binned[inst].update(builder, inst.attribute.combiner, *inst.operands)
        else:
            return None
        return NOTHING

    rewrite(item, rule)
    return list(registers.values()), bins


def _note_failures(item: Function, failures: Value) -> None:
    """Lead every failure to the item's end, where it sets a flag.

    If it did so on its own way there, LLVM might make two nested loops of the one around it.
    """
    failing, (failed, end) = failing_blocks(item), (item.add_block(x) for x in ("failed", "end"))
    incoming = [(TRUE, failed)]
    for block in item.blocks[:-2]:
        block.terminator.blocks = [failed if way in failing else way for way in block.successors]
        if block.terminator.op is Op.RETURN:
            Builder.replacing_terminator(item, block).jump(end)
            incoming.append((FALSE, block))
    Builder(item, failed).jump(end)
    builder = Builder(item, end)
    has_failed = builder.phi(*incoming)
    builder.store(
        builder.select(has_failed, Constant(I32, 1), builder.load(I32, failures)), failures
    )
    builder.ret()
    item.sort_blocks()


@contextmanager
def _each_item(
    builder: Builder,
    tiles: list[Tile],
    fixed: Mapping[int, Value],
    is_cpu: bool,
    packed: list[BinArray],
) -> Iterator[dict[int, Value]]:
    """What is built meanwhile runs for each of the thread's items that are in the range.

    The lanes of a CPU's vector make the same number of turns, and some sit out the last. A GPU's
    threads each count their own, so the loads of several turns can be started together.
    """
    ids, inside = dict(fixed), []
    *_, innermost = (tile for tile in tiles if tile.axis.is_looped)
    with ExitStack() as loops:
        for tile in tiles:
            if not tile.axis.is_looped:
                inside.append(builder.compare(Predicate.SLT, ids[tile.axis.dimension], tile.extent))
                continue
            left = builder.sub(
                tile.extent, tile.start if is_cpu else builder.add(tile.start, tile.lane)
            )
            to_end = builder.binary(Op.SDIV, builder.add(left, tile.spacing - 1), tile.spacing)
            count = least(builder, to_end, repeats_of(builder, tile.axis))
            turn = loops.enter_context(_turns(builder, count, packed if tile is innermost else []))
            ids[tile.axis.dimension] = tile.id(builder, tile.start, turn)
            if tile.spacing > 1 and is_cpu:  # Vectors of 32 bits are compared in half the time.
                rest = builder.sub(left, builder.mul(turn, tile.spacing))
                lanes = least(builder, rest, Constant(I64, tile.spacing))
                narrow = (builder.emit(Op.TRUNC, I32, x) for x in (tile.lane, lanes))
                inside.append(builder.compare(Predicate.SLT, *narrow))
        with only_if(builder, builder.all(inside)):
            yield ids


@contextmanager
def _turns(builder: Builder, count: Value, packed: list[BinArray]) -> Iterator[Value]:
    """A counted loop, which pauses to unpack these bins before they can overflow."""
    if not packed:
        with counted_loop(builder, count) as turn:
            yield turn
        return
    run = Constant(I64, min(each.total.items_per_byte for each in packed))
    with counted_loop(builder, count, step=run) as first:
        with counted_loop(builder, least(builder, builder.add(first, run), count), first) as turn:
            yield turn
        for each in packed:
            each.unpack(builder)


def _wait_for_group(builder: Builder, schedule: Schedule) -> None:
    if schedule.bins and schedule.shares_bins:
        together = Barrier(MemoryScope.WORK_GROUP, MemoryScope.WORK_GROUP)
        builder.emit(Intrinsic.BARRIER, VOID, attribute=together)
