"""Test once, after a loop, whether any of its gathers was out of bounds. A part of `speculation`.

Meanwhile such a gather reads element 0. So no work-item leaves the loop by itself: vector code
needs no mask for it, and it can be unrolled. What the loop computes may then be nonsense, so it
must write nothing, and must end soon whatever it reads.
"""

from collections.abc import Mapping

from numba_ext.analysis.flow import Flow
from numba_ext.analysis.induction import Loop, loops_by_depth
from numba_ext.analysis.uniformity import computed_from_ids
from numba_ext.analysis.updates.addresses import Addresses
from numba_ext.ir import graph
from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import InputKind
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import I32
from numba_ext.ir.values import Block, Constant, Instruction, Value
from numba_ext.transforms.invariants import Invariants
from numba_ext.transforms.variables import Variable

_MOST_ITERATIONS = 2**16  # If they are not as many as an array is long.
_FINE, _FAILED = Constant(I32, 0), Constant(I32, 1)


def defer_checks(function: Function, checks: Mapping[Instruction, Block], failure: Block) -> None:
    """`checks` has the block of each index whose check may lead to `failure` instead."""
    if not (checks and function.loops()):
        return
    flow, addresses = Flow(function), Addresses(function)
    own_data = (x for x in computed_from_ids(flow.users) if x.op in (Op.LOAD, Op.FPTOSI))
    gathers = graph.reachable(flow.users, own_data)
    pending = {x for x in checks if x in gathers and _is_only_address(x, flow)}
    loops = {header: Loop(header, body) for header, body in flow.loops.items()}
    chosen = []
    for loop in (loops[header] for level in loops_by_depth(function) for header in level):
        if all(_is_short(loops[x]) for x in loop.blocks & loops.keys()):
            invariants = Invariants(loop, flow, addresses, are_apart=False)
            # In a chain of loads, each of which gives the next its index, a `select` is a delay.
            carried = set(loop.header.phis) - {x.phi for x in loop.variables if x.step}
            free = pending - graph.reachable(flow.users, carried)
            indices = [x for x in invariants.code if x in free and x.operands[1] in invariants]
            if indices and not invariants.written and _has_one_exit(loop, flow):
                chosen.append((invariants, {index: checks[index] for index in indices}))
                pending.difference_update(indices)
    for invariants, own in chosen:
        _defer(flow, invariants, own, failure)


def _is_only_address(index: Instruction, flow: Flow) -> bool:
    """Else the launch may have proven something from its being in bounds, and not 0."""
    found = graph.reachable(flow.users, [index], lambda x: x.op in (Op.GEP, Op.ICMP))
    compared = sum(inst.op is Op.ICMP for inst in found)  # Its check is one.
    return compared == 1 and all(x.op in (Op.ADD, Op.MUL, Op.GEP, Op.ICMP) for x in found - {index})


def _is_short(loop: Loop) -> bool:
    def is_small(value: Value) -> bool:
        if value.op in (Op.ADD, Op.SUB):
            return is_small(value.operands[0]) and value.operands[1].integer in range(-64, 64)
        if isinstance(value, Instruction):
            return bool(value.input and value.input.kind is InputKind.SHAPE)
        return value.integer is not None and abs(value.integer) <= _MOST_ITERATIONS

    counter = loop.counter
    return bool(counter and is_small(counter.variable.start) and is_small(counter.stop))


def _has_one_exit(loop: Loop, flow: Flow) -> bool:
    """Failures do not count: they all start the work-item again."""
    return all(loop.blocks.issuperset(flow.onward[x]) for x in loop.blocks - {loop.header})


def _defer(
    flow: Flow, invariants: Invariants, checks: Mapping[Instruction, Block], failure: Block
) -> None:
    function, header = flow.function, invariants.loop.header
    with invariants.preheader() as builder:
        for extent in dict.fromkeys(index.operands[1] for index in checks):
            has_first = builder.compare(Predicate.SGT, invariants.copy(builder, extent), 0)
            builder.continue_if(has_first, failure)
    updates: list[Instruction] = []
    for index, block in checks.items():
        test, passed = block.terminator.operands[0], block.successors[0]
        inner = Builder.replacing_terminator(function, block)
        safe = inner.select(test, index, 0)
        updates.append(inner.select(test, _FINE, _FAILED))
        inner.jump(passed)
        for user in (user for user in flow.users[index] if user is not test):
            user.operands = [safe if value is index else value for value in user.operands]
    state = Variable(flow, invariants.blocks, builder.block, _FINE, {x: x for x in updates})
    for update in updates:
        update.operands[1] = state.before(update)
    after = header.successors[1]
    builder.move_to(*builder.new_blocks("deferred"))
    header.terminator.replace_block(after, builder.block)
    after.replace_predecessor(header, builder.block)
    builder.branch(builder.compare(Predicate.EQ, state.after(header), _FINE), after, failure)
