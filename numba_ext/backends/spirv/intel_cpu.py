"""Workarounds for faults in the vectoriser of Intel's CPU driver. OpenCL C meets them too."""

import itertools
from collections import Counter

from numba_ext.analysis.convergence import Convergence
from numba_ext.analysis.induction import Loop, LoopVariable, find_loops, most_executions
from numba_ext.analysis.memory import address_terms
from numba_ext.analysis.uniformity import computed_from_ids
from numba_ext.analysis.updates.addresses import Addresses, decompose, size_of
from numba_ext.ir import graph
from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import IDS, SUB_GROUP_IDS, Intrinsic
from numba_ext.ir.ops import FLOAT_ARITHMETIC, Op, Predicate
from numba_ext.ir.types import I64, LOCAL_POINTER, Float, Integer, Pointer
from numba_ext.ir.values import Block, Constant, Instruction, Undefined, Value
from numba_ext.kernel_api import MemoryScope
from numba_ext.transforms.convergence.edits import WORK_GROUP, isolate_collectives

# Told that a kernel is written in vectors, the driver does not vectorise it again.
ALREADY_VECTORIZED = "!vec_type_hint !{<4 x float> undef, i32 0}"
_NEARBY = 256  # So many elements beyond a private array are still on the stack.
_UNKNOWN_TRIPS, _WORTH_AN_UPDATE = 32, 60  # The second is in instructions.
_COMBINING = (Intrinsic.REDUCE, Intrinsic.INCLUSIVE_SCAN, Intrinsic.EXCLUSIVE_SCAN)


def only_scatters(function: Function, ndim: int) -> bool:
    """Whether it does little but store with gaps, as to one field of a struct.

    Vector code does that with scatters, which take several times as long as scalar stores.
    """
    accesses = sum(inst.op.reads or inst.op.writes for inst in function)
    is_light = sum(inst.op in FLOAT_ARITHMETIC for inst in function) <= 2 * accesses
    if not is_light or function.loops() or any(inst.op is Intrinsic.MATH for inst in function):
        return False
    addresses, stored = Addresses(function), Counter[tuple[Value, int]]()
    for store in (inst for inst in function if inst.op is Op.STORE):
        base, terms = addresses.expanded(store)[0]
        for value, stride in terms:
            if value.op is Intrinsic.GLOBAL_ID and value.attribute == ndim - 1:
                stored[base, abs(stride)] += size_of(store)
    return any(size < stride for (_, stride), size in stored.items())


def is_ruled_by_local_updates(function: Function) -> bool:
    """Whether it does little but atomic updates of local memory, and cannot see the vectors.

    Vector code makes those for one lane at a time, and scalar code as plain instructions.
    """
    updates = [
        inst
        for inst in function
        if inst.op is Intrinsic.ATOMIC_UPDATE and inst.operands[0].type is LOCAL_POINTER
    ]
    if not updates or shows_vectors(function):
        return False
    counts = most_executions(function, _UNKNOWN_TRIPS)
    return sum(counts.values()) < _WORTH_AN_UPDATE * sum(counts[inst] for inst in updates)


def shows_vectors(function: Function) -> bool:
    """A sub-group is a vector, and a group's floats are rounded one vector at a time."""
    return any(
        inst.op in SUB_GROUP_IDS
        or inst.scope is MemoryScope.SUB_GROUP
        or (inst.op in _COMBINING and isinstance(inst.type, Float))
        for inst in function
    )


def confine_private_indices(function: Function) -> None:
    """It reads a private array under a false guard, if all the lanes of a vector have one index.

    So an index that may be far out of bounds is replaced, by a test that it cannot prove needless.
    That includes one that differs between items, since it may not in a loop's first iteration.
    """
    if not any(inst.op is Op.ALLOCA for inst in function):
        return
    users, loops = function.users(), find_loops(function)
    counted = {x.phi for loop in loops for x in loop.variables if _has_constant_ends(x, loop)}
    unbounded = {phi for loop in loops for phi in loop.header.phis} - counted
    unbounded.update(inst for inst in function if inst.input or inst.op.reads or inst.op in IDS)
    risky = graph.reachable(users, unbounded)

    def confine(builder: Builder, index: Value, most: int) -> Value:
        # Else a guard might show that it is not negative, and have only its low bits extended.
        index = builder.xor(index, builder.emit(Intrinsic.HIDDEN_ZERO, I64))
        is_near = builder.compare(Predicate.ULE, builder.add(index, most), 2 * most)
        return builder.select(is_near, index, 0)

    def rule(builder: Builder, inst: Instruction) -> None:
        if inst.op is Op.GEP and (base := decompose(inst).base).op is Op.ALLOCA:
            for n, (index, size) in enumerate(list(address_terms(inst)), 1):
                if index in risky and index.type is I64 and size:
                    inst.operands[n] = confine(builder, index, base.attribute.type.size // size)

    rewrite(function, rule)


def _has_constant_ends(variable: LoopVariable, loop: Loop) -> bool:
    """Whether it counts from a constant, in a loop that ends when it reaches another nearby."""
    phi, start, (update, *others) = variable
    if others or update.op not in (Op.ADD, Op.SUB) or update.operands[0] is not phi:
        return False
    if start.integer is None or update.operands[1].integer != 1:
        return False
    tests = (x.condition for x in loop.blocks if not loop.blocks.issuperset(x.successors))
    ends = (
        test.operands[1].integer
        for test in tests
        if test and test.op is Op.ICMP and test.operands[0] in (phi, update)
    )
    sign = 1 if update.op is Op.ADD else -1
    return any(end is not None and 0 <= sign * (end - start.integer) <= _NEARBY for end in ends)


def hide_swaps(function: Function) -> None:
    """The vectoriser recurses without end where a phi takes the old value of another.

    That is `x, y = y, x + y` in a loop. We put a `select` between them.
    """
    for block in function.blocks:
        phis = block.phis
        for phi in phis:
            for n, (value, source) in enumerate(phi.incoming):
                if value is not phi and value in phis:
                    builder = Builder.before_terminator(function, source)
                    phi.operands[n] = builder.select(_never(builder, 1), phi, value)


def hide_float_sums(function: Function) -> None:
    """The driver may vectorise a loop of scalar code, and so reorder its additions.

    It sees no sum in a variable whose bits are combined with an unknown zero in each iteration.
    """
    for header, body in function.loops().items():
        for phi in (phi for phi in header.phis if isinstance(phi.type, Float)):
            for n, (value, source) in enumerate(phi.incoming):
                if source in body:
                    builder = Builder.before_terminator(function, source)
                    word = Integer(8 * phi.type.size)
                    zero = builder.emit(Op.ZEXT, word, _never(builder, 1))
                    bits = builder.xor(builder.emit(Op.BITCAST, word, value), zero)
                    phi.operands[n] = builder.emit(Op.BITCAST, phi.type, bits)


def mark_uneven_counters(function: Function, ndim: int) -> None:
    """It may miss that a counter differs between items, if only an inner loop's length does that.

    So we add to the counter's start a zero that is made of the item's id.
    """
    if len(loops := function.loops()) < 2:
        return
    users = function.users()
    varying = computed_from_ids(users)
    uneven: dict[Instruction, set[Block]] = {}
    for header, inner in loops.items():
        exits = {way for block in inner if block.condition in varying for way in block.successors}
        around = [
            other for other, outer in loops.items() if inner < outer and exits & outer - inner
        ]
        if around:
            counted = graph.reachable(users, header.phis) - varying
            uneven |= {
                phi: loops[other] for other in around for phi in other.phis if phi in counted
            }
    for phi, loop in uneven.items():
        for n, (start, source) in enumerate(phi.incoming):
            if source not in loop and phi.type is I64:
                builder = Builder.before_terminator(function, source)
                own = builder.emit(Intrinsic.GLOBAL_ID, I64, attribute=ndim - 1)
                zero = builder.and_(own, builder.emit(Intrinsic.HIDDEN_ZERO, I64))
                phi.operands[n] = builder.add(start, zero)


def add_short_cuts(function: Function) -> None:
    """It gives up looking for the join of a divergent branch if both arms are several blocks long.

    A value that is uniform within each arm is then taken to be uniform after the join, and every
    item gets the first one's. An edge that no item takes, from the start of each arm, leads the
    vectoriser there.
    """
    if not _distant_joins(function):
        return
    isolate_collectives(function)
    divergent = Convergence(function, WORK_GROUP, {WORK_GROUP}).uniformity.divergent_branches
    numbers, loops = itertools.count(2), function.loops().values()
    for branch, join in _distant_joins(function).items():
        if branch in divergent:
            arms, loop = branch.successors, next((body for body in loops if branch in body), ())
            # The driver sends a loop's exit straight to the iteration's end, which is short enough.
            for arm in [arm for arm in arms if arm not in loop] or arms:
                _add_short_cut(function, branch, arm, join, next(numbers))


def _distant_joins(function: Function) -> dict[Block, Block]:
    """Where the two arms of each branch meet, unless one gets there at once."""
    joins = graph.immediate_post_dominators(function.successors())
    return {
        block: join
        for block in function.blocks
        if block.condition and (join := joins.get(block))
        if not any(arm is join or arm.successors == [join] for arm in block.successors)
    }


def _add_short_cut(function: Function, branch: Block, arm: Block, join: Block, number: int) -> None:
    builder = Builder(function, cut := function.add_block("short_cut"))
    branch.terminator.replace_block(arm, cut)
    arm.replace_predecessor(branch, cut)
    builder.branch(_never(builder, number), join, arm)
    for phi in join.phis:
        anything = Undefined(phi.type) if isinstance(phi.type, Pointer) else Constant(phi.type)
        phi.incoming = [*phi.incoming, (anything, cut)]


def _never(builder: Builder, number: int) -> Value:
    """A condition that is false, as a compiler cannot know, nor learn from another number's."""
    return builder.compare(Predicate.EQ, builder.emit(Intrinsic.HIDDEN_ZERO, I64), number)
