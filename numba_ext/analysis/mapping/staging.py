"""The reads of a loop that a work-group can fetch together, some iterations ahead."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from numba_ext.analysis.flow import Flow
from numba_ext.analysis.induction import Counter, Loop, find_loops
from numba_ext.analysis.updates.addresses import Addresses, argument_of, decompose
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import BOOL, GLOBAL_POINTER, Float, Integer
from numba_ext.ir.values import Block, Instruction, Value

# Of a work-group. Every OpenCL device has more, and an NVIDIA core has room for two groups or more.
STAGED_BYTES = 24 * 2**10


class Read(NamedTuple):
    """Every iteration makes it, of an array that the kernel does not write."""

    load: Instruction
    argument: int
    code: list[Instruction]  # It computes the address from inputs, ids and the loop's counter.
    dimensions: tuple[int, ...]  # Those of the ids.


class Stageable(NamedTuple):
    """A loop in which all work-items that enter it make the same iterations."""

    loop: Loop
    counter: Counter
    stop_code: list[Instruction]  # It computes the counter's end from inputs.
    preheader: Block
    latch: Block
    reads: list[Read]


def find_stageable(function: Function, own_id: Intrinsic) -> Stageable | None:
    """The first such loop. `own_id` tells the threads of a group apart. No arrays may overlap."""
    loops, written = find_loops(function), set(map(argument_of, Addresses(function).written))
    if None in written or any(inst.op is Op.ALLOCA for inst in function):
        return None
    flow, needs = Flow(function), function.dependencies()
    for loop in sorted(loops, key=lambda each: flow.ranks[each.header]):
        header, counter = loop.header, loop.counter
        entries = flow.ways_in(header)
        latches = [x for x in flow.predecessors[header] if x in loop.blocks]
        is_nested = any(header in other.blocks for other in loops if other is not loop)
        has_exits = any(not loop.blocks.issuperset(x.successors) for x in loop.blocks - {header})
        if not counter or is_nested or has_exits or len(entries) != 1 or len(latches) != 1:
            continue
        start, stop = (_pure_code(x, needs, ()) for x in (counter.variable.start, counter.stop))
        if start is None or stop is None or any(inst.op.is_varying for inst in (*start, *stop)):
            continue
        inner = set[Block]().union(*(x.blocks for x in loops if x is not loop))
        always = (
            block
            for block in function.in_order(loop.blocks - inner)
            if flow.common_dominator(block, latches[0]) is block
        )
        reads = [x for block in always for x in _reads(block, counter, own_id, needs)]
        if reads := [read for read in reads if read.argument not in written]:
            return Stageable(loop, counter, stop, entries[0], latches[0], reads)
    return None


def _reads(
    block: Block, counter: Counter, own_id: Intrinsic, needs: graph.Graph[Instruction]
) -> Iterator[Read]:
    phi = counter.variable.phi
    for load in (inst for inst in block if inst.op is Op.LOAD):
        pointer = load.operands[0]
        argument, code = argument_of(decompose(pointer).base), _pure_code(pointer, needs, [phi])
        is_number = isinstance(load.type, Integer | Float) and load.type is not BOOL
        if is_number and pointer.type is GLOBAL_POINTER and argument is not None and code:
            ids = [inst for inst in code if inst.op.is_varying]
            if phi in code and all(inst.op is own_id for inst in ids):
                yield Read(load, argument, code, tuple(sorted({x.attribute for x in ids})))


def _pure_code(
    value: Value, needs: graph.Graph[Instruction], given: Container[Instruction]
) -> list[Instruction] | None:
    """What computes a value, in order, if that is pure apart from what is `given`."""
    roots = [value] if isinstance(value, Instruction) else []
    code = graph.reachable(needs, roots, lambda inst: not inst.op.is_pure)
    if not all(inst.op.is_pure or inst in given for inst in code):
        return None
    return graph.postorder({x: needs[x] if x.op.is_pure else [] for x in code}, roots)
