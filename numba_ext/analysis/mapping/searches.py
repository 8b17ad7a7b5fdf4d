"""The loops that go on until what they have computed so far passes a test, and that write nothing.

Each step of such a loop waits for the one before, so a core has time to run several side by side.
"""

from typing import NamedTuple

from numba_ext.analysis.induction import Loop
from numba_ext.analysis.mapping.divergence import Divergence, Paths, Region
from numba_ext.ir import graph
from numba_ext.ir.ops import Op
from numba_ext.ir.types import Pointer

_MOST_INSTRUCTIONS = 150


class SearchLoop(NamedTuple):
    region: Region  # The loop, and the guards around it at which the items may also part.
    loop: Loop


def find_searches(paths: Paths, divergence: Divergence) -> list[SearchLoop]:
    found = []
    for region in divergence.regions:
        loops = [Loop(x, body) for x, body in paths.loops.items() if x in region.blocks]
        if len(loops) == 1 and loops[0].blocks <= region.blocks:
            is_outside = region.entry is loops[0].header or region.entry not in region.blocks
            if (
                is_outside
                and _ends_by_its_results(paths, loops[0])
                and _only_computes(paths, region)
            ):
                found.append(SearchLoop(region, loops[0]))
    return found


def _ends_by_its_results(paths: Paths, loop: Loop) -> bool:
    counters = {variable.phi for variable in loop.variables if variable.step}
    results = graph.reachable(paths.users, set(loop.header.phis) - counters)
    exits = (x for x in loop.blocks if not loop.blocks.issuperset(paths.successors[x]))
    return any(block.condition in results for block in exits)


def _only_computes(paths: Paths, region: Region) -> bool:
    """And gives no address, since the array behind a choice of those would be lost from view."""
    code = {inst for block in region.blocks for inst in block}
    pointers = [inst for inst in (*code, *region.exit.phis) if isinstance(inst.type, Pointer)]
    return (
        len(code) <= _MOST_INSTRUCTIONS
        and all(x.op.is_pure or x.op in (Op.LOAD, Op.PHI, Op.BRANCH) for x in code)
        and all(x.op is not Op.PHI and code.issuperset(paths.users[x]) for x in pointers)
    )
