"""Lead a work-item that fails to the next convergence point, where its group leaves with it."""

from collections.abc import Callable, Set

from numba_ext.analysis.convergence import Convergence
from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import I32, VOID
from numba_ext.ir.values import Block, Constant
from numba_ext.kernel_api import MemoryScope
from numba_ext.transforms.convergence import edits
from numba_ext.transforms.convergence.edits import SUB_GROUP, WORK_GROUP

_ZERO, _ONE = Constant(I32, 0), Constant(I32, 1)
_WAITS = (Intrinsic.BARRIER, Intrinsic.VOTE)

# By a point and the first block of a failure, the checks that fail there and have that point next.
_Routes = dict[tuple[Block, Block], list[Block]]


def fail_with_sub_group(function: Function) -> bool:
    """The sub-group votes on whether any item has failed, before each of its own collectives."""
    if not (routes := _routes(function, SUB_GROUP, {SUB_GROUP})):
        return False
    failed = edits.new_variable(function, _ZERO, "failed")
    for point in _redirect(function, routes, lambda builder: builder.store(_ONE, failed)):
        builder, rest = edits.insert_before(function, point, 0)
        has_failed = builder.compare(Predicate.NE, builder.load(I32, failed), 0)
        leaves = builder.compare(Predicate.NE, edits.vote(builder, SUB_GROUP, has_failed), 0)
        builder.branch(leaves, edits.new_end(function, Op.UNREACHABLE), rest)
    return True


def fail_with_work_group(function: Function, needed: Set[MemoryScope]) -> bool:
    """A failing item writes a word of local memory, which all read after the next barrier.

    It writes the serial number of that reading. With a plain flag, an item that is late for one
    reading could see the failure of a quicker one, which already waits at the next barrier.
    """
    if not (routes := _routes(function, WORK_GROUP, needed)):
        return False
    serial = edits.new_variable(function, _ONE, "serial")
    word = edits.new_local_words(function, I32, 1)

    def signal(builder: Builder) -> None:
        builder.emit(Intrinsic.HAS_FAILED, VOID)
        builder.store(builder.load(I32, serial), word)

    for point in _redirect(function, routes, signal):
        has_barrier = point.first.op in _WAITS and point.first.scope is WORK_GROUP
        builder, rest = edits.insert_before(function, point, int(has_barrier))
        if not has_barrier:
            edits.barrier(builder)
        written, current = builder.load(I32, word), builder.load(I32, serial)
        builder.store(builder.add(current, 2), serial)  # Odd, and so never the word's first value.
        leaves = builder.compare(Predicate.EQ, written, current)
        builder.branch(leaves, edits.new_end(function, Op.RETURN), rest)
    return True


def _routes(function: Function, scope: MemoryScope, needed: Set[MemoryScope]) -> _Routes:
    function.sort_blocks()
    edits.isolate_collectives(function)
    found = Convergence(function, scope, needed)
    next_point = edits.place_points(found)
    routes: _Routes = {}
    for check, ways in found.flow.items():
        for failure in dict.fromkeys(check.successors):
            if failure in found.ignored and ways and ways[0] in next_point:
                routes.setdefault((next_point[ways[0]], failure), []).append(check)
    return routes


def _redirect(
    function: Function, routes: _Routes, signal: Callable[[Builder], object]
) -> list[Block]:
    """Lead the failures through the code of `signal` to their points. Returns those points."""
    doors: dict[Block, Block] = {}
    for (point, failure), checks in routes.items():
        if point not in doors:
            doors[point] = function.add_block("failing")
            signal(builder := Builder(function, doors[point]))
            builder.jump(point)
        tail = edits.copy_tail(function, checks, failure)
        for builder in edits.reopen(function, tail, Op.UNREACHABLE):
            builder.jump(doors[point])
    function.sort_blocks()
    return function.in_order(doors)
