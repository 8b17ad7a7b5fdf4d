"""Fit a program to one launch: choose its work-group, and find what a binary may assume."""

import math
from collections.abc import Iterator

from numba_ext.analysis.program import Program
from numba_ext.backends.interface import Binary
from numba_ext.dispatcher.variant import Variant
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.kernel_api import NdRange, Range
from numba_ext.launcher import geometry, limits, scheduling, size_classes
from numba_ext.launcher.aliasing import AliasTest
from numba_ext.launcher.geometry import Grid, Sizes
from numba_ext.launcher.inputs import VARYING, Inputs
from numba_ext.launcher.proof import Proof
from numba_ext.launcher.runtime import Arguments, Device, FlatArgs

IndexSpace = Range | NdRange

# A launch of fewer work-items takes any binary that is safe for it, rather than wait for a build.
_WORTH_TUNING = 256
_SHORT_EXTENT = 16


def extents_of(space: IndexSpace) -> Sizes:
    return tuple(space.global_range if isinstance(space, NdRange) else space)


class Specialization:
    """Where the work-group is ours to choose, it has at most `most_items`."""

    def __init__(
        self,
        program: Program,
        space: IndexSpace,
        arguments: Arguments,
        flat: FlatArgs,
        device: Device,
        most_items: int,
    ) -> None:
        extents, group = extents_of(space), _work_group(program, space, device, most_items)
        limits.check_group(program, group, device)
        self.inputs = inputs = Inputs(program, arguments, extents, Grid(extents, group), device)
        self.proof = Proof(inputs, flat)
        is_heavy = scheduling.is_heavy(inputs, flat, bool(self.proof.updates.atomic))
        self._is_worth_tuning = is_heavy or math.prod(extents) >= _WORTH_TUNING
        self._backend, self._scheduler = device.backend, None
        if is_heavy and scheduling.Scheduler.suits(program):
            allowed = _most_items(program, extents, device, most_items)
            self._scheduler = scheduling.Scheduler(inputs, flat, device, allowed)
        # The values that some scalars of a later launch may have.
        self.ranges = {} if is_heavy else dict(scheduling.limits_of_light(inputs, flat))
        bounds = scheduling.loop_constants(inputs, flat) if is_heavy else ()
        traits, arrays = program.traits, arguments.arrays
        self.alias_test = AliasTest(arrays, traits.written) if traits.unaliasable else None
        has_classes = is_heavy and not scheduling.hardware_of(device).is_cpu
        self.assumptions = Assumptions(
            facts=self.proof.facts,
            constants=frozenset((*_constants(inputs), *bounds)),
            one_submission=0 in extents or inputs.only_submission is not None,
            zero_offsets=not any(info.library.offset(flat[n]) for n, info in arrays.items()),
            no_aliasing=self.alias_test is not None and self.alias_test.are_apart(flat),
            optimized=True,
            heavy=is_heavy,
            limits=frozenset(size_classes.limits(inputs, flat) if has_classes else ()),
            multiples=frozenset(size_classes.multiples(inputs, flat) if has_classes else ()),
        )

    def choose_binary(self, variant: Variant) -> Binary:
        """Afterwards the inputs, the alias test and `ranges` are those that it needs."""
        scheduler = self._scheduler
        binary = variant.binary_for(
            self._backend,
            self.assumptions,
            self._is_worth_tuning,
            scheduler.add_schedule if scheduler else None,
        )
        numbers = list(binary.assumptions.constants)
        if scheduler:
            numbers += scheduler.numbers_for(binary.assumptions.schedule)
            self.inputs = scheduler.inputs_for(binary.assumptions.schedule)
            if binary.assumptions.schedule and not self.alias_test:
                self.alias_test = scheduler.alias_test
        self.ranges |= size_classes.left_to_check(binary.assumptions)
        self.ranges |= {source: range(n, n + 1) for source, n in numbers if source.kind in VARYING}
        return binary


def _work_group(program: Program, space: IndexSpace, device: Device, most_items: int) -> Sizes:
    if isinstance(space, NdRange):
        return tuple(space.local_range)
    extents = tuple(max(extent, 1) for extent in space)
    most_items = _most_items(program, extents, device, most_items)
    allowed = geometry.GroupLimits(most_items, device.group_sizes[len(extents)])
    if not program.allows_padding:
        return geometry.largest_dividing_group(extents, allowed)
    is_light = not program.traits.has_loops
    return geometry.choose_group(extents, allowed, device.compute_units, device.is_cpu, is_light)


def _most_items(program: Program, extents: Sizes, device: Device, allowed: int) -> int:
    # With a core for each item, any kind of wait can end, and keeping them apart costs nothing.
    has_cores = program.traits.may_wait and math.prod(extents) <= device.compute_units
    return 1 if (program.traits.waits or has_cores) and not device.runs_items_apart else allowed


def _constants(inputs: Inputs) -> Iterator[tuple[Input, int]]:
    """The sizes and strides that are worth compiling in.

    A stride of one gives vector loads. The short rows of points and pixels, and the shapes of
    work-groups and local memory, give shuffles and unrolled loops in place of gathers.
    """
    for source in inputs.program.traits.inputs:
        match source.kind:
            case InputKind.STRIDE:
                is_worth_it = inputs.constant(source) == 1
            case InputKind.SHAPE:
                is_local = source.number in inputs.arguments.accessors
                is_worth_it = is_local or inputs.constant(source) <= _SHORT_EXTENT
            case kind:
                is_worth_it = kind is InputKind.LOCAL_SIZE
        if is_worth_it:
            yield source, inputs.constant(source)
