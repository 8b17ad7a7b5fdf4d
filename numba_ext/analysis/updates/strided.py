"""A quick proof for the commonest update, that of `a[i, j]` where `i` and `j` are the ids.

The general proof finds the same, but takes as long as all the rest of making a plan.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from numba_ext.analysis.updates.addresses import Addresses, size_of
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import INDICES, Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.values import Instruction, Value

_LAYOUT = (InputKind.SHAPE, InputKind.STRIDE)


class Strided(NamedTuple):
    """Accesses within `width` bytes of a sum of multiples of the ids."""

    width: int
    steps: dict[int, tuple[int, list[Input]]]  # For each id, the factors of its step in bytes.

    def has_one_owner(self, read: Callable[[Input], int], ndim: int) -> bool:
        """Whether each id steps over all that those with shorter steps reach."""
        axes = []
        for dimension in range(ndim):
            size, sources = self.steps.get(dimension, (0, []))
            step = abs(math.prod(map(read, sources), start=size))
            axes.append((step, read(Input(InputKind.GLOBAL_SIZE, dimension))))
        reach = self.width
        for step, count in sorted(axes):
            if count > 1 and step < reach:
                return False
            reach += step * max(count - 1, 0)
        return True


def as_strided(accesses: Sequence[Instruction], addresses: Addresses) -> Strided | None:
    """None if these accesses to one array are of any other kind."""
    (base, terms), steps = addresses.expanded(accesses[0])[0], {}
    gaps = [gap for inst in accesses if (gap := addresses.gap(accesses[0], inst)) is not None]
    if base.op is not Intrinsic.INPUT or len(gaps) < len(accesses):
        return None
    for value, size in terms:
        factors = _factors(value)
        sources = [x.attribute for x in factors if x.op is Intrinsic.INPUT]
        others = [x for x in factors if x.op is not Intrinsic.INPUT]
        if len(others) > 1 or (others and any(source.kind not in _LAYOUT for source in sources)):
            return None
        for own in (x.operands[0] if x.op in INDICES else x for x in others):
            if own.op is not Intrinsic.GLOBAL_ID or own.attribute in steps:
                return None
            steps[own.attribute] = size, sources
    end = max(gap + size_of(inst) for gap, inst in zip(gaps, accesses, strict=True))
    return Strided(end - min(gaps), steps)


def _factors(value: Value, depth: int = 4) -> list[Value]:
    if value.op is not Op.MUL or not depth:
        return [value]
    return [factor for operand in value.operands for factor in _factors(operand, depth - 1)]
