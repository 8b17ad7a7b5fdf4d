"""Give each thread a tile of work-items, which it runs in lock step.

A tile that would stick out of the range is moved back into it. It then has spare copies of some
items of the tile before it, which either write the same again or do not write at all.

The lock-step code reports no failure. If a check fails for any item, the thread starts over, and
runs its items one by one in a plain copy of the kernel. That copy names the right work-item.
"""

from collections.abc import Mapping
from typing import NamedTuple

from numba_ext.analysis.failures import failing_blocks
from numba_ext.analysis.mapping.effects import Effects
from numba_ext.ir import graph
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.cloning import clone
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.schedule import Schedule
from numba_ext.ir.values import TRUE, Block, Instruction, Value
from numba_ext.transforms.mapping.lock_step import run_in_lock_step
from numba_ext.transforms.mapping.loops import counted_loop, only_if, run_item
from numba_ext.transforms.mapping.predication import predicate_searches
from numba_ext.transforms.mapping.staging import stage_reads
from numba_ext.transforms.mapping.tiles import Tile, least, repeats_of, tiles_of
from numba_ext.transforms.simplify import eliminate_dead_code


class _Tiled(NamedTuple):
    function: Function
    first: Block  # It ends where the items start.
    give_up: Block
    starts: dict[Tile, Value]  # Where each tile is, once it has been moved back.


def coarsen(item: Function, reporting: Function, schedule: Schedule, are_apart: bool) -> Function:
    """Both functions are the kernel. In `item` the checks still end in failures."""
    eliminate_dead_code(item)
    is_guarded = bool(Effects(item, are_apart).unrepeatable)
    tiled = _in_lock_step(clone(item), schedule, is_guarded)
    if not is_guarded and _gives_up_after_a_write(tiled):
        # A spare copy that stops half way might leave a value that it meant to replace.
        tiled = _in_lock_step(item, schedule, is_guarded=True)
    function, first, give_up, starts = tiled
    # The search avoids this, by a test of the kernel before it was copied.
    if give_up in function.blocks and not Effects(function, are_apart).allow_restart():
        Builder.replacing_terminator(function, first).jump(give_up)
    elif schedule.staging and are_apart:
        stage_reads(function, give_up, schedule.staging)
    if give_up in function.blocks:
        builder = Builder.replacing_terminator(function, give_up)
        _run_one_by_one(builder, reporting, starts, schedule)
        function.sort_blocks()
    return function


def _in_lock_step(item: Function, schedule: Schedule, is_guarded: bool) -> _Tiled:
    """If `is_guarded`, spare copies do not write."""
    several = [axis.dimension for axis in schedule.axes if axis.items > 1]
    repeats = predicate_searches(item, several) if schedule.is_vectorized else set()
    failing = failing_blocks(item)
    guarded = set(Effects(item, are_apart=False).writes if is_guarded else ())
    function = Function([Block("tile")])
    builder = Builder(function, function.entry)
    tiles = tiles_of(builder, schedule)
    starts = {tile: _moved_back(builder, tile) for tile in tiles}
    give_up, placed = function.add_block("give_up"), dict(starts)
    Builder(function, give_up).unreachable()
    if schedule.is_aligned:
        last = tiles[-1]
        builder.continue_if(builder.compare(Predicate.EQ, starts[last], last.start), give_up)
        placed[last] = last.start
    ids = {x: [x.id(builder, placed[x], k) for k in range(x.axis.items)] for x in tiles}
    seeds = {tile: builder.add(ids[tile][0], 0) for tile in tiles}
    is_own = _is_own(builder, {x: seeds[x] for x in tiles if placed[x] is not x.start})
    first = builder.block
    run_item(builder, item, {tile.axis.dimension: seed for tile, seed in seeds.items()})
    builder.ret()
    if guarded and is_own:
        _guard(function, guarded, is_own)

    for block in function.blocks:
        block.terminator.blocks = [give_up if way in failing else way for way in block.successors]
    for tile in (tile for tile in reversed(tiles) if tile.axis.items > 1):
        function.sort_blocks()
        run_in_lock_step(function, seeds[tile], ids[tile], give_up, not tile.axis.is_whole, repeats)
    function.sort_blocks()
    return _Tiled(function, first, give_up, starts)


def _gives_up_after_a_write(tiled: _Tiled) -> bool:
    function = tiled.function
    if tiled.give_up not in function.blocks:
        return False
    writes = set(Effects(function, are_apart=False).writes)
    writing = (block for block in function.blocks if not writes.isdisjoint(block))
    return tiled.give_up in graph.reachable(function.successors(), writing)


def _moved_back(builder: Builder, tile: Tile) -> Value:
    if tile.length is None:
        return tile.start
    return least(builder, tile.start, builder.sub(tile.extent, tile.length))


def _is_own(builder: Builder, ids: Mapping[Tile, Value]) -> Value | None:
    """Whether the item is no spare copy. None if there are none."""
    tests = [
        builder.compare(Predicate.SGE, own, tile.start) for tile, own in ids.items() if tile.length
    ]
    return builder.all(tests) if tests else None


def _guard(function: Function, writes: set[Instruction], is_own: Value) -> None:
    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst not in writes:
            return None
        with only_if(builder, is_own):
            return builder.insert(inst)

    rewrite(function, rule)


def _run_one_by_one(
    builder: Builder, item: Function, starts: Mapping[Tile, Value], schedule: Schedule
) -> None:
    # A vectoriser jumps over a loop that no lane enters, but runs other code under a mask. So the
    # count has a factor of one that it cannot see, and the first id always depends on the turn.
    count = builder.mul(repeats_of(builder, schedule.axes[0]), schedule.items)
    with counted_loop(builder, count) as turn:
        ids, ((first, first_start), *others) = {}, starts.items()
        for tile, start in reversed(others):
            ids[tile] = tile.id(builder, start, builder.binary(Op.UREM, turn, tile.axis.items))
            turn = builder.binary(Op.UDIV, turn, tile.axis.items)
        ids[first] = first.id(builder, first_start, turn)
        with only_if(builder, _is_own(builder, ids) or TRUE):
            run_item(builder, item, {tile.axis.dimension: own for tile, own in ids.items()})
    builder.ret()
