"""Unroll small nests of counted loops, for a driver that unrolls only the innermost."""

from numba_ext.analysis.failures import failing_blocks
from numba_ext.analysis.induction import Loop, count_of, find_loops
from numba_ext.analysis.uniformity import computed_from_ids
from numba_ext.ir import graph, llvm_passes
from numba_ext.ir.function import Function
from numba_ext.ir.ops import LoopHint, Op
from numba_ext.ir.types import Integer
from numba_ext.ir.values import Block, Instruction, Value

_MAX_UNROLLED_SIZE = 1600
_LINEAR = (Op.ADD, Op.SUB, Op.MUL, Op.ICMP)


def unroll_nests(function: Function, is_heavy: bool = False) -> Function:
    """If `is_heavy`, one loop is enough, if loads can then leave another or edges be found."""
    if len(loops := find_loops(function)) < (1 if is_heavy else 2):
        return function
    most_trips = _most_trips(loops)
    headers, failing = {loop.header for loop in loops}, failing_blocks(function)
    sizes = {block: len(block.instructions) for block in function.blocks}
    unrolled: set[Block] = set()
    is_worth_it = False
    for loop in loops:
        inner, trips = (loop.blocks & headers) - {loop.header}, most_trips.get(loop)
        size = sum(sizes[block] for block in loop.blocks)
        fits = trips and trips * size <= _MAX_UNROLLED_SIZE and inner <= unrolled
        if trips and fits and all(_is_cheap_to_copy(block, failing) for block in loop.blocks):
            unrolled.add(loop.header)
            sizes[loop.header] += (trips - 1) * size
            is_worth_it |= bool(inner)
            if is_heavy and not is_worth_it:
                is_worth_it = _repeats_loads(function, loop, loops) or _hides_edges(function, loop)
    if not is_worth_it:
        return function
    return _unroll(function, [loop for loop in loops if loop.header in unrolled])


def _unroll(function: Function, chosen: list[Loop]) -> Function:
    """One whose ends follow an outer counter is left, with constant ends, to the driver."""
    fixed = {x.header for x in chosen if _most_trips([x])}
    for header, body in function.loops().items():
        for latch in (block for block in body if header in block.successors):
            latch.terminator.attribute = LoopHint.UNROLL if header in fixed else LoopHint.KEEP
    return llvm_passes.unroll(function)


def _most_trips(loops: list[Loop]) -> dict[Loop, int]:
    """Of those that count between constants, or the counters of the ones around them."""
    spans: dict[Value, list[int]] = {}

    def ends(value: Value, depth: int = 3) -> list[int]:
        if value.op in (Op.ADD, Op.SUB) and depth:
            xs, ys = (ends(operand, depth - 1) for operand in value.operands)
            return [x + y if value.op is Op.ADD else x - y for x in xs for y in ys]
        return spans.get(value, []) if value.integer is None else [value.integer]

    found = {}
    for loop in reversed(loops):
        ends_at_top = not loop.blocks.issuperset(loop.header.successors)
        if ends_at_top and (count := count_of(loop)) and (step := count.step.integer):
            runs = [range(x, y, step) for x in ends(count.start) for y in ends(count.stop)]
            if reached := [end for run in runs if run for end in (run[0], run[-1])]:
                spans[count.phi] = reached = [min(reached), max(reached)]
                found[loop] = (reached[1] - reached[0]) // abs(step) + 1
    return found


def _repeats_loads(function: Function, loop: Loop, loops: list[Loop]) -> bool:
    """Whether it reads the same elements in each iteration of the loop around it."""
    if not (outer := next((each for each in loops if loop.blocks < each.blocks), None)):
        return False
    if any(inst.op.synchronizes or inst.op.is_convergent for x in outer.blocks for inst in x):
        return False
    users = function.users()
    changing, own = graph.reachable(users, outer.header.phis), computed_from_ids(users)
    repeated = own - changing
    return any(inst.op is Op.LOAD and inst in repeated for block in loop.blocks for inst in block)


def _hides_edges(function: Function, loop: Loop) -> bool:
    """Whether it tests an id plus an offset that is not linear in its counter, as `k // 3`."""

    def is_not_arithmetic(inst: Instruction) -> bool:
        return not (inst.op.is_pure and isinstance(inst.type, Integer)) or inst.op is Op.PHI

    users, count = function.users(), count_of(loop)
    own = computed_from_ids(users)
    counted = graph.reachable(users, users.get(count.phi, ()) if count else (), is_not_arithmetic)
    offsets = (x for x in counted - own if not is_not_arithmetic(x) and x.op not in _LINEAR)
    moved = graph.reachable(users, offsets, is_not_arithmetic)
    return any(inst.op is Op.ICMP for inst in moved & own)


def _is_cheap_to_copy(block: Block, failing: set[Block]) -> bool:
    """Barriers and atomics are too large, and a check would be copied with its report."""
    is_large = any(inst.op.synchronizes or inst.op.is_convergent for inst in block)
    return not is_large and failing.isdisjoint(block.successors)
