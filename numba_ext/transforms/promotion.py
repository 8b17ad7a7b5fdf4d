"""Keep in a register an element that a loop writes, as in `c[i, j] += x` or `label[i] = j`.

It is read once before the loop, and written on each way out, that to a failure included, if the
loop has assigned to it. So memory ends as it would have. Updates that work-items share are atomic
by now, and a loop with an atomic or a barrier is left alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from functools import reduce
from itertools import pairwise

from numba_ext.analysis.flow import Flow
from numba_ext.analysis.induction import Loop, loops_by_depth
from numba_ext.analysis.updates.addresses import Addresses, Root, pointer_of, size_of
from numba_ext.ir.assumptions import Fact, Property
from numba_ext.ir.builder import NOTHING, Builder
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import PRIVATE_POINTER, VOID, Float, Integer, Type
from numba_ext.ir.values import FALSE, TRUE, Block, Constant, Instruction, Value
from numba_ext.transforms.invariants import Invariants, load_if
from numba_ext.transforms.variables import Variable

_MAX_ELEMENTS = 16  # For one loop. More would not fit in registers.
_MAX_ACCESSES = 128  # To one array in one loop.
_MAX_WRITES = 128  # For one loop: its elements times its exits.

Element = list[Instruction]  # The loads and the stores of one address.


def promote_elements(function: Function, facts: Set[Fact]) -> None:
    """Arrays must be apart, loops in normal form, and checks branches. Outer loops go first."""
    storing = {header for header, body in function.loops().items() if any(map(_has_store, body))}
    for level in loops_by_depth(function) if storing else ():
        if headers := [header for header in level if header in storing]:
            _promote_in(function, headers, facts)


def _has_store(block: Block) -> bool:
    return any(x.op is Op.STORE and pointer_of(x).type is not PRIVATE_POINTER for x in block)


def _promote_in(function: Function, headers: list[Block], facts: Set[Fact]) -> None:
    """None of these loops holds another."""
    flow, addresses = Flow(function), Addresses(function)
    loops = [Invariants(Loop(x, flow.loops[x]), flow, addresses, True) for x in headers]
    replacements: dict[Value, Value] = {}
    for invariants in loops:
        most = min(_MAX_ELEMENTS, _MAX_WRITES // max(len(_exits(invariants)), 1))
        found = _elements(invariants, addresses)
        if elements := [x for x in found if _has_one_address(x, flow, invariants, facts)][:most]:
            replacements |= _promote(flow, invariants, elements)
    if replacements:
        function.replace(replacements)
        function.sort_blocks()


def _elements(invariants: Invariants, addresses: Addresses) -> Iterator[Element]:
    """Those that the loop writes, and reaches by no other address."""
    accesses: defaultdict[Root, list[Instruction]] = defaultdict(list)
    for inst in invariants.code if invariants.has_plain_memory else ():
        for root in addresses.touched(inst):
            accesses[root].append(inst)
    for root, found in accesses.items():
        if root.op is not Intrinsic.INPUT or root not in invariants.written:
            continue
        if len(found) > _MAX_ACCESSES or not all(
            _is_fixed(x, invariants, addresses) for x in found
        ):
            continue
        gaps = [addresses.gap(found[0], inst) for inst in found]
        by_offset: defaultdict[int, Element] = defaultdict(list)
        for gap, inst in zip(gaps, found, strict=True):
            by_offset[gap or 0].append(inst)
        if None not in gaps and _are_separate(by_offset):
            yield from (x for x in by_offset.values() if any(inst.op is Op.STORE for inst in x))


def _is_fixed(inst: Instruction, invariants: Invariants, addresses: Addresses) -> bool:
    is_number = inst.op in (Op.LOAD, Op.STORE) and isinstance(_type_of(inst), Integer | Float)
    return is_number and pointer_of(inst) in invariants and len(addresses.touched(inst)) == 1


def _has_one_address(
    element: Element, flow: Flow, invariants: Invariants, facts: Set[Fact]
) -> bool:
    """Whether a copy of the first access's address is right wherever one of the others runs.

    A guard of the first may be why its index is not negative, or why the index can be loaded.
    """

    def is_forward(inst: Instruction) -> bool:
        return inst.op is Intrinsic.INDEX and Fact(inst.name, Property.NOT_NEGATIVE) in facts

    def is_right_at(access: Instruction) -> bool:
        own = {x.operands[0] for x in invariants.behind(pointer_of(access)) if is_forward(x)}
        return not any(
            inst.op is Op.LOAD or (is_forward(inst) and inst.operands[0] not in own)
            for inst in invariants.behind(pointer_of(element[0]))
            if not flow.precedes(inst, access)
        )

    return all(map(is_right_at, element[1:]))


def _are_separate(elements: dict[int, Element]) -> bool:
    """Whether each has one type, and none reaches into the next."""
    return all(len(set(map(_type_of, each))) == 1 for each in elements.values()) and all(
        start + size_of(elements[start][0]) <= end for start, end in pairwise(sorted(elements))
    )


def _type_of(access: Instruction) -> Type:
    return access.type if access.op is Op.LOAD else access.operands[0].type


def _promote(flow: Flow, invariants: Invariants, elements: list[Element]) -> dict[Value, Value]:
    """Returns what replaces the loads and the stores."""
    with invariants.preheader() as builder:
        pointers = [invariants.copy(builder, pointer_of(element[0])) for element in elements]
        starts = [_read(builder, flow, invariants, element) for element in elements]
    replacements: dict[Value, Value] = {}
    variables = []
    for element, start in zip(elements, starts, strict=True):
        stores = [inst for inst in element if inst.op is Op.STORE]
        value = Variable(flow, invariants.blocks, builder.block, start, _stored(stores))
        is_written = Variable(
            flow, invariants.blocks, builder.block, FALSE, dict.fromkeys(stores, TRUE)
        )
        variables.append((value, is_written))
        replacements |= {x: NOTHING if x.op is Op.STORE else value.before(x) for x in element}
    for source, target in _exits(invariants):
        builder.move_to(*builder.new_blocks("write_back"))
        source.terminator.replace_block(target, builder.block)
        for element, pointer, (value, is_written) in zip(
            elements, pointers, variables, strict=True
        ):
            store = Instruction(Op.STORE, VOID, [value.after(source), pointer])
            store.attribute = min(inst.attribute for inst in element)
            _store_if(builder, is_written.after(source), store)
        builder.jump(target)
        target.replace_predecessor(source, builder.block)
    return replacements


def _stored(stores: list[Instruction]) -> dict[Instruction, Value]:
    return {store: store.operands[0] for store in stores}


def _read(builder: Builder, flow: Flow, invariants: Invariants, element: Element) -> Value:
    """The value with which the loop starts, if it reads that."""
    first, type = element[0], _type_of(element[0])
    loads = [x for x in element if x.op is Op.LOAD and not flow.precedes(first, x)]
    if not loads:
        return Constant(type)
    is_safe = reduce(builder.or_, [invariants.is_safe(builder, load) for load in loads])
    pointer = invariants.copy(builder, pointer_of(first))
    return load_if(builder, is_safe, Instruction(Op.LOAD, type, [pointer], loads[0].attribute))


def _store_if(builder: Builder, condition: Value, store: Instruction) -> None:
    if condition is TRUE:
        builder.insert(store)
    elif condition is not FALSE:
        (after,) = builder.new_blocks("stored")
        builder.continue_if(condition, after)
        builder.insert(store)
        builder.jump(after)
        builder.move_to(after)


def _exits(invariants: Invariants) -> list[tuple[Block, Block]]:
    inside = invariants.loop.blocks
    return [(x, way) for x in invariants.blocks for way in x.successors if way not in inside]
