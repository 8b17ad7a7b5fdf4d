"""Decide which tests of a launch have one answer for all but the work-items near its edges."""

from numba_ext.analysis.mapping.interior import Interior, LinearForm
from numba_ext.analysis.mapping.sampling import Sampler
from numba_ext.analysis.mapping.workload import Sample
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic

_MARGIN = 8  # An edge is no wider than the range over this.


def choose_sides(function: Function, launch: Sample) -> tuple[tuple[int, ...], list[int]]:
    """The decisions for `Interior`, and the dimension of each edge that they leave out."""
    numbers = Sampler(function).numbers(launch.read, [0] * len(launch.extents))

    def holds(bound: LinearForm, has_margins: bool = True) -> bool:
        least = bound.constant
        for atom, times in bound.terms:
            if atom.op is Intrinsic.GLOBAL_ID:
                extent = launch.extents[atom.attribute]
                margin = extent // _MARGIN * has_margins
                least += times * (margin if times > 0 else extent - 1 - margin)
            else:
                least += times * numbers.get(atom, 0)
        return least >= 0

    def decide(below: list[LinearForm] | None, above: list[LinearForm] | None) -> int:
        ways = ((-1, below), (1, above))
        return next((side for side, bounds in ways if bounds and all(map(holds, bounds))), 0)

    found = Interior(function, decide)
    atoms = (atom for x in found.bounds if not holds(x, False) for atom, _ in x.terms)
    edges = [atom.attribute for atom in atoms if atom.op is Intrinsic.GLOBAL_ID]
    return tuple(found.sides) if found.outcomes else (), edges
