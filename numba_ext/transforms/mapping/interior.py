"""Make a kernel for the interior of its range, where its tests of the edges have known answers."""

from collections.abc import Sequence

from numba_ext.analysis.mapping.interior import LARGEST_ATOM, Interior, LinearForm
from numba_ext.ir import graph
from numba_ext.ir.builder import Builder
from numba_ext.ir.cloning import copy_code
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import BOOL, I64
from numba_ext.ir.values import Block, Constant, Instruction, Value
from numba_ext.transforms.specialize import fold_branches


def assume_interior(function: Function, sides: Sequence[int]) -> None:
    """A work-item near an edge goes at once to an `unreachable`, as if it had failed.

    `sides` are the decisions of `Interior`. Wrong ones make more work-items do that.
    """
    if not sides:
        return
    decisions = iter(sides)
    found = Interior(function, lambda *_: next(decisions, 0))
    if not found.outcomes:
        return
    atoms = [atom for atom in found.atoms if isinstance(atom, Instruction)]
    body, builder = function.entry, Builder(function, Block("edges"))
    builder.block.instructions = [inst for inst in body if inst.op is Op.ALLOCA]
    body.instructions = [inst for inst in body if inst.op is not Op.ALLOCA]
    copies = copy_code(builder, graph.postorder(function.dependencies(), atoms))

    def is_small(atom: Instruction) -> Value:
        value = copies[atom]
        if atom.op is Intrinsic.GLOBAL_ID:
            value = builder.input(Input(InputKind.EXTENT, atom.attribute))
        return builder.compare(Predicate.ULT, builder.add(value, LARGEST_ATOM), 2 * LARGEST_ATOM)

    def holds(bound: LinearForm) -> Value:
        total: Value = Constant(I64, bound.constant)
        for atom, times in bound.terms:
            total = builder.add(total, builder.mul(copies[atom], times))
        return builder.compare(Predicate.SGE, total, 0)

    is_inside = builder.all([*map(is_small, atoms), *map(holds, found.bounds)])
    function.blocks.insert(0, builder.block)
    builder.branch(is_inside, body, edge := function.add_block("edge"))
    Builder(function, edge).unreachable()
    function.replace({inst: Constant(BOOL, outcome) for inst, outcome in found.outcomes.items()})
    fold_branches(function)
