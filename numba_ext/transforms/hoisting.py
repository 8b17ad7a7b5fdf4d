"""Replace the checks in a loop by stricter ones that cost less. It is a part of `speculation`.

An index that rises or falls with a loop's counter is checked at its two ends, before the loop. One
that adds an id to something that all work-items share is checked for the first and the last item.
That stays in the loop, but is uniform, so a vector takes it as one scalar test.

A new check may fail where the old one would not have, and does so on a negative index.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from functools import reduce

from numba_ext.analysis.failures import failing_blocks, failing_successor
from numba_ext.analysis.flow import Flow, Guard
from numba_ext.analysis.induction import Loop, loops_by_depth
from numba_ext.analysis.memory import computed_from_memory
from numba_ext.analysis.uniformity import computed_from_ids
from numba_ext.analysis.updates.addresses import Addresses
from numba_ext.ir.buffers import OVERFLOWED_INDEX
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import I64
from numba_ext.ir.values import Constant, Instruction, Value
from numba_ext.transforms import checks
from numba_ext.transforms.invariants import Invariants

_ANY_SITE = 0  # A new check never reports.
_MAX_DEPTH = 6  # Of the arithmetic of an index.

Ends = tuple[Value, Value]  # The least that a value is, and the most.


def hoist_checks(
    function: Function, indices: Iterable[Instruction], are_apart: bool, ndim: int
) -> bool:
    """Returns whether it has replaced any. The new ones are `UNSIGNED_INDEX`, with a site."""
    pending, moved = set(indices), list[Instruction]()
    for headers in reversed(loops_by_depth(function)):
        flow, addresses, failing = Flow(function), Addresses(function), failing_blocks(function)
        passed = {x.condition for x in function.blocks if failing_successor(x, failing)}
        loops = [Invariants(Loop(x, flow.loops[x]), flow, addresses, are_apart) for x in headers]
        chosen = [_movable(flow, invariants, pending, passed) for invariants in loops]
        for invariants, groups in zip(loops, chosen, strict=True):
            pending.update(_check_before(invariants, groups))
        moved += (inst for groups in chosen for group in groups.values() for inst in group)
        pending.difference_update(moved)
    is_changed = _drop(function, moved)  # Till now they have guarded the loads that move.
    return _check_for_all_items(function, pending, ndim) or is_changed


def _movable(
    flow: Flow, invariants: Invariants, pending: Container[Value], passed: Container[Value | None]
) -> dict[tuple[Guard, ...], list[Instruction]]:
    """The indices that every iteration uses, by the invariant conditions under which it does."""
    header, inside, counter = invariants.loop.header, invariants.loop.blocks, invariants.counter
    (latch,) = inside.intersection(flow.predecessors[header])
    # A loop that can end early may well stop its counter short of the array's end.
    ends_early = any(not inside.issuperset(flow.onward[x]) for x in inside - {header})
    variables = [counter.variable.phi] if counter and not ends_early else []
    groups = defaultdict(list)
    for inst in (inst for inst in invariants.code if inst in pending):
        if (block := flow.blocks[inst]) is header and counter:
            continue
        index, extent = _plain(inst.operands[0]), inst.operands[1]
        if extent in invariants and _is_monotonic(index, invariants, variables):
            known = (x for x in flow.guards(block, header) if x[0] not in passed)
            guards = tuple(x for x in known if not (counter and x[0] is header.condition))
            is_sure = guards or flow.common_dominator(block, latch) is block
            if is_sure and all(condition in invariants for condition, _ in guards):
                groups[guards].append(inst)
    return groups


def _check_before(
    invariants: Invariants, groups: Mapping[tuple[Guard, ...], list[Instruction]]
) -> list[Instruction]:
    """Returns the new checks, which the next loop out may take further."""
    added: list[Instruction] = []
    with invariants.preheader() as builder:

        def ends_of(value: Value) -> Ends | None:
            if value in invariants:
                return (copy := invariants.copy(builder, value)), copy
            if (counter := invariants.counter) and value is counter.variable.phi:
                stop = invariants.copy(builder, counter.stop)
                return counter.variable.start, builder.sub(stop, 1)
            return None

        for guards, indices in groups.items():
            tests = [invariants.holds(builder, guard) for guard in guards]
            if invariants.counter:
                tests.append(invariants.is_entered(builder, invariants.counter))
            operands = [
                (end, invariants.copy(builder, inst.operands[1]))
                for inst in indices
                for end in _ends(builder, _plain(inst.operands[0]), ends_of)
            ]
            (after,) = builder.new_blocks("checked")
            if tests:
                builder.continue_if(reduce(builder.and_, tests), after)
            added += (_new_check(builder, *pair) for pair in dict.fromkeys(operands))
            builder.jump(after)
            builder.move_to(after)
    return added


def _check_for_all_items(function: Function, pending: Container[Instruction], ndim: int) -> bool:
    flow, failing = Flow(function), failing_blocks(function)
    varying = computed_from_ids(flow.users)
    shared = {value for inst in function for value in inst.operands} - varying
    passed = {x.condition for x in function.blocks if failing_successor(x, failing)}
    # A schedule may have added ids beyond the range's, whose sizes are no inputs.
    ids = {x for x in function if x.op is Intrinsic.GLOBAL_ID and x.attribute < ndim}
    data = computed_from_memory(function)
    chosen = {
        inst
        for block in set().union(*flow.loops.values())
        for inst in block
        if inst in pending and inst.operands[1] in shared
        # Without data in it, the launch has found that some item's is negative or may be too large.
        if (index := _plain(inst.operands[0])) in varying and index in data
        if _is_monotonic(index, shared, ids)
        if all(test in shared or test in passed for test, _ in flow.guards(block))
    }

    def rule(builder: Builder, inst: Instruction) -> None:
        def ends_of(value: Value) -> Ends | None:
            if value not in ids:
                return (value, value) if value in shared else None
            size = builder.input(Input(InputKind.GLOBAL_SIZE, value.attribute))
            return Constant(I64, 0), builder.sub(size, 1)

        if inst in chosen:
            for end in _ends(builder, _plain(inst.operands[0]), ends_of):
                _new_check(builder, end, inst.operands[1])

    rewrite(function, rule)
    return _drop(function, chosen)


def _new_check(builder: Builder, index: Value, extent: Value) -> Instruction:
    return builder.emit(Intrinsic.UNSIGNED_INDEX, I64, index, extent, attribute=_ANY_SITE)


def _drop(function: Function, indices: Collection[Instruction]) -> bool:
    """Take these to be in bounds and not negative. Returns whether there are any."""
    found = checks.bounds_checks(function)
    for block in (found[inst] for inst in indices if inst in found):
        passed = block.successors[0]
        Builder.replacing_terminator(function, block).jump(passed)
    function.replace({inst: _plain(inst.operands[0]) for inst in indices})
    function.sort_blocks()
    return bool(indices)


def _plain(index: Value) -> Value:
    """The index without its guard against overflow. The new checks get guards of their own."""
    is_guarded = index.op is Op.SELECT and index.operands[1].integer == OVERFLOWED_INDEX
    return index.operands[2] if is_guarded else index


def _is_monotonic(
    value: Value, fixed: Container[Value], variables: Container[Value], depth: int = _MAX_DEPTH
) -> bool:
    """Whether it is a sum of fixed values, and of their products with variables."""
    if value in fixed or value in variables:
        return True
    is_linear = value.op in (Op.ADD, Op.SUB) or (
        value.op is Op.MUL and any(operand in fixed for operand in value.operands)
    )
    parts = (_is_monotonic(operand, fixed, variables, depth - 1) for operand in value.operands)
    return is_linear and depth > 0 and all(parts)


def _ends(builder: Builder, value: Value, ends_of: Callable[[Value], Ends | None]) -> Ends:
    """Those of a monotonic value. If nothing overflows at its ends, nothing does between them."""
    if known := ends_of(value):
        return known
    x, y = (_ends(builder, operand, ends_of) for operand in value.operands)
    if value.op is Op.ADD:
        return builder.add(x[0], y[0]), builder.add(x[1], y[1])
    if value.op is Op.SUB:
        return builder.sub(x[0], y[1]), builder.sub(x[1], y[0])
    (factor, _), other = (x, y) if x[0] is x[1] else (y, x)
    first, last = (builder.mul(end, factor) for end in other)
    falls = builder.compare(Predicate.SLT, factor, 0)
    return builder.select(falls, last, first), builder.select(falls, first, last)
