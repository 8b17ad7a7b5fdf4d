"""Put a fast copy of a kernel before the exact one, for the work-items that meet nothing unusual.

The fast copy supposes that no index is negative and that no check fails. So neighbouring items
read neighbouring elements with no wrap-around between, checks can move out of loops, and nothing is
kept for a report. An item that finds otherwise starts again in the exact copy, which gives it
Python's answer or error. That is possible until it has done something that it must not do twice.
"""

from collections.abc import Container, Iterator, Set

from numba_ext.analysis.failures import failing_blocks, failing_successor
from numba_ext.analysis.restarts import unrepeatable
from numba_ext.analysis.updates.addresses import Addresses
from numba_ext.analysis.waiting import may_wait
from numba_ext.ir import graph
from numba_ext.ir.assumptions import Fact, Property
from numba_ext.ir.builder import NOTHING, Builder, rewrite
from numba_ext.ir.cloning import clone_blocks
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import INDICES, Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import LOCAL_POINTER, VOID
from numba_ext.ir.values import Block, Instruction, Value
from numba_ext.transforms import checks, deferral, hoisting, merging, narrowing, overflow
from numba_ext.transforms.lower_errors import end_skipped_code

_MAX_SIZE = 1500  # In instructions. A larger kernel would take too long to compile twice.


def speculate(function: Function, facts: Set[Fact], are_apart: bool, ndim: int) -> None:
    """Loops must be in normal form, and checks branches. No arrays overlap if `are_apart`."""
    if not _can_copy(function):
        return
    fast = Function(list(clone_blocks(function.blocks).values()))
    early, checked = _before_any_effect(fast, are_apart), checks.bounds_checks(fast)
    wrapping = {inst for inst in early if _is_seldom_negative(inst, facts)}
    forward = wrapping | {inst for inst in early & checked.keys() if not _is_from_end(inst)}
    if not wrapping and forward.isdisjoint(_in_loops(fast)):
        return
    unchecked = (inst for inst in early if inst.op in INDICES and inst not in checked)
    # Under `boundscheck=False`, an index may be in bounds only for the data that is meant.
    is_safe = all(Fact(inst.name, Property.IN_BOUNDS) in facts for inst in unchecked)
    if hoisting.hoist_checks(fast, forward, are_apart, ndim):
        overflow.guard_overflow(fast, facts)
        checks.add_bounds_checks(fast, facts)

    restart = _divert_failures(fast, wrapping - checked.keys(), are_apart)
    left = {inst: block for inst, block in checks.bounds_checks(fast).items() if inst in forward}
    if is_safe:
        deferral.defer_checks(fast, left, restart)
    fast.replace({inst: inst.operands[0] for inst in wrapping})
    narrowing.narrow_conversions(fast, restart)
    merging.merge_checks(fast, restart)
    _join(fast, restart, function)


def _can_copy(function: Function) -> bool:
    """A work-item that has a group to keep up with cannot start again."""
    code = list(function)
    return (
        len(code) <= _MAX_SIZE
        and any(inst.op in INDICES for inst in code)
        and not any(inst.op.is_convergent or inst.type is LOCAL_POINTER for inst in code)
        and not may_wait(function)
    )


def _in_loops(function: Function) -> Iterator[Instruction]:
    return (inst for body in function.loops().values() for block in body for inst in block)


def _before_any_effect(function: Function, are_apart: bool) -> set[Instruction]:
    """The instructions at which a work-item can start again, other than those of a failure."""
    has_effect = unrepeatable(list(function), Addresses(function), are_apart).__contains__
    early: dict[Block, list[Instruction]] = {}
    for block in function.blocks:
        effects = (position for position, inst in enumerate(block) if has_effect(inst))
        early[block] = block.instructions[: next(effects, None)]
    after = (way for x in function.blocks if x.terminator not in early[x] for way in x.successors)
    late = graph.reachable(function.successors(), after) | failing_blocks(function)
    return {inst for block in function.blocks if block not in late for inst in early[block]}


def _is_seldom_negative(inst: Instruction, facts: Set[Fact]) -> bool:
    may_be = inst.op is Intrinsic.INDEX and Fact(inst.name, Property.NOT_NEGATIVE) not in facts
    return may_be and not _is_from_end(inst)


def _is_from_end(inst: Instruction) -> bool:
    """Whether the index is written to be negative, as `-1` and `-k - 1` are."""
    index = inst.operands[0]
    while index.op is Op.SUB:
        if (index := index.operands[0]).integer == 0:
            return True
    return (index.integer or 0) < 0


def _divert_failures(fast: Function, unchecked: Container[Value], are_apart: bool) -> Block:
    """Lead each check to one new block, if a work-item can start again from there.

    The `unchecked` indices go there if they are negative. A check of the bounds sees that too.
    """
    early, failing = _before_any_effect(fast, are_apart), failing_blocks(fast)
    Builder(fast, restart := fast.add_block("restart")).unreachable()
    for block in fast.blocks:
        if block.terminator in early and (failure := failing_successor(block, failing)):
            block.terminator.replace_block(failure, restart)

    def rule(builder: Builder, inst: Instruction) -> None:
        if inst in unchecked:
            builder.continue_if(builder.compare(Predicate.SGE, inst.operands[0], 0), restart)

    rewrite(fast, rule)
    fast.sort_blocks()
    return restart


def _join(fast: Function, restart: Block, exact: Function) -> None:
    """The copies share their private arrays, which each of them starts afresh."""
    arrays = ([inst for inst in copy if inst.op is Op.ALLOCA] for copy in (exact, fast))
    exact.replace(dict(zip(*arrays, strict=True)))
    builder = Builder.replacing_terminator(exact, restart)
    builder.emit(Intrinsic.RESTART, VOID)
    builder.jump(exact.entry)
    exact.blocks[:0] = fast.blocks
    exact.sort_blocks()


def lower_restart(function: Function, is_cpu: bool) -> None:
    """It follows `lower_failures`, which has given both copies one exit."""
    marks = {inst: x for x in function.blocks for inst in x if inst.op is Intrinsic.RESTART}
    function.replace(dict.fromkeys(marks, NOTHING))
    for restart in marks.values() if is_cpu else ():
        _skip_exact_copy(function, restart)


def _skip_exact_copy(function: Function, restart: Block) -> None:
    successors = function.successors()
    fast = graph.reachable(successors, [function.entry], {restart}.__contains__) - {restart}
    exact = function.in_order(graph.reachable(successors, [restart], fast.__contains__) - fast)
    # There is one, or none if the fast copy has gone.
    for way_out in {way for block in exact for way in block.successors} & fast:
        latch = function.merge_edges([x for x in exact if way_out in x.successors], way_out)
        end_skipped_code(Builder.replacing_terminator(function, latch), restart, way_out)
