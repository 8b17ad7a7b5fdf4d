"""The array statements that wait to be run. They hold no array, so they can be a cache's key."""

import math
from typing import Any, NamedTuple

import numpy as np

from numba_ext.host.offload.arrays import layouts
from numba_ext.host.offload.arrays.layouts import Axis, Layout
from numba_ext.ir.sites import Location


class Access(NamedTuple):
    """Elements of the buffer with this number."""

    buffer: int
    layout: Layout


# An int numbers one of the scalars, and a string is the text of a constant.
Operand = Access | int | str


class Split(NamedTuple):
    """A reduced axis, whose position is `(chunk * steps + step) * lanes + lane`.

    One work-item takes all steps. Chunks and lanes are two axes of the result.
    """

    chunks: int
    steps: int
    lanes: int


class Reduction(NamedTuple):
    """`function` is a ufunc, `np.argmin` or `np.argmax`. An axis that stays has no split."""

    function: Any
    splits: tuple[Split | None, ...]

    @property
    def steps(self) -> int:
        return math.prod(split.steps for split in self.splits if split)


class Statement(NamedTuple):
    """`target[...] = function(*operands)`, with each operand first cast to its one of `dtypes`.

    With no function it is a copy. The operands have the target's shape, except in a reduction.
    If it `defines` its buffer, that is new and is written whole.
    """

    function: Any
    target: Access
    operands: tuple[Operand, ...]
    dtypes: tuple[np.dtype[Any] | None, ...]
    defines: bool
    location: Location

    def everywhere(self) -> Layout:
        """The layout under which `operands_at` gives the operands of all its elements."""
        return layouts.new(self.target.layout.shape, self.target.layout.dtype, 0)

    def operands_at(self, wanted: Layout) -> list[Operand]:
        """Those that give some elements of the result, over the shape of those elements.

        A reduction adds the axes that it reduces to that shape.
        """
        shape, axes = wanted.shape, wanted.axes
        if isinstance(self.function, Reduction):
            shape, axes = self._with_reduced_axes(wanted)
        return [
            Access(each.buffer, layouts.through(each.layout, shape, axes))
            if isinstance(each, Access)
            else each
            for each in self.operands
        ]

    def _with_reduced_axes(self, wanted: Layout) -> tuple[tuple[int, ...], tuple[Axis, ...]]:
        shape, axes, own = wanted.shape, [], iter(wanted.axes)
        for split, extent in zip(self.function.splits, self.source.layout.shape, strict=True):
            if split:
                next(own), next(own)
                axes.append(Axis(0, 1, len(shape)))
                shape += (extent,)
            else:
                axes.append(next(own))
        return shape, tuple(axes)

    @property
    def source(self) -> Access:
        """The operand of a reduction."""
        (found,) = self.operands
        assert isinstance(found, Access)
        return found


class Batch(NamedTuple):
    """Statements, with what is known of their buffers."""

    statements: tuple[Statement, ...]
    existing: frozenset[int]  # They are arrays already.
    needed: frozenset[int]  # The others that the program can still reach.
    overlaps: frozenset[tuple[int, int]]  # Two that share memory, in both orders.
