"""For a launch with enough work: the bounds of loops to compile in, a schedule, and its threads."""

import math
import operator
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from numba_ext.analysis.mapping.divergence import Paths
from numba_ext.analysis.mapping.edges import choose_sides
from numba_ext.analysis.mapping.hardware import Hardware
from numba_ext.analysis.mapping.sampling import inputs_behind
from numba_ext.analysis.mapping.search import Choice, Features, Inside, Search
from numba_ext.analysis.mapping.workload import Sample, Workload
from numba_ext.analysis.program import Program
from numba_ext.backends import build
from numba_ext.dispatcher import compile_time
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.cloning import clone
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.schedule import Schedule
from numba_ext.launcher import geometry
from numba_ext.launcher.aliasing import AliasTest
from numba_ext.launcher.geometry import GroupLimits, Sizes
from numba_ext.launcher.inputs import VARYING, Inputs
from numba_ext.launcher.runtime import Device, FlatArgs
from numba_ext.transforms import pipeline
from numba_ext.transforms.mapping.interior import assume_interior
from numba_ext.transforms.simplify import eliminate_dead_code

FEATURES = Features()
# The instructions of all work-items together. Fewer take little longer than the launch itself.
WORTH_SCHEDULING = 2**22
_SLOWED_BY_ATOMICS = 16
_MOST_INSTRUCTIONS = 2500  # A longer kernel is not analysed.
_SHORT_LOOP, _MUCH_LONGER = 128, 16
_MOST_CHOICES = 256
_CPU_BIN_BYTES = 2**19
_LOCAL_BYTES = 2**15  # The most that a schedule takes, for bins or for staging.

# Launches of about the same sizes share a choice, so that a new shape seldom causes a search.
_choices: WeakKeyDictionary[Program, dict[Hashable, Choice]] = WeakKeyDictionary()


def hardware_of(device: Device) -> Hardware:
    bin_bytes = _CPU_BIN_BYTES if device.is_cpu else min(_LOCAL_BYTES, device.local_bytes)
    return Hardware(device.is_cpu, device.compute_units, bin_bytes)


def is_heavy(inputs: Inputs, flat: FlatArgs, has_atomic_updates: bool) -> bool:
    program, traits = inputs.program, inputs.program.traits
    steps: float = traits.instructions
    if traits.has_loops:
        middle = [extent // 2 for extent in inputs.extents]
        steps = program.sampler.steps(partial(_read, inputs, flat), middle)
    if has_atomic_updates or traits.has_atomic_updates:
        steps *= _SLOWED_BY_ATOMICS
    return 0 not in inputs.extents and math.prod(inputs.extents) * steps >= WORTH_SCHEDULING


def loop_constants(inputs: Inputs, flat: FlatArgs) -> Iterator[tuple[Input, int]]:
    """What the lengths of short loops are computed from. Those can then be unrolled."""
    if not (FEATURES.loop_bounds and inputs.program.traits.has_loops):
        return
    sampler, read = inputs.program.sampler, partial(_read, inputs, flat)
    trips = sampler.trips(sampler.numbers(read, [0] * len(inputs.extents), only_bounds=True))
    for loop, count in sampler.counts.items():
        if trips[loop] <= _SHORT_LOOP:
            yield from ((source, read(source)) for source in inputs_behind(count[1:]) or ())


def limits_of_light(inputs: Inputs, flat: FlatArgs) -> Iterator[tuple[Input, range]]:
    """With much longer loops, a launch that is otherwise the same may be heavy."""
    counts = inputs.program.sampler.counts.values() if inputs.program.traits.has_loops else ()
    for source in set[Input]().union(*(inputs_behind([count.stop]) or () for count in counts)):
        if source.kind in VARYING:
            yield source, range(-(2**63), _MUCH_LONGER * max(_read(inputs, flat, source), 2))


def _read(inputs: Inputs, flat: FlatArgs, source: Input) -> int:
    return int(inputs.reader(source)(flat))


class Scheduler:
    """`inputs` are those of the launch without a schedule."""

    def __init__(self, inputs: Inputs, flat: FlatArgs, device: Device, most_items: int) -> None:
        self._inputs, self._device, self._most_items = inputs, device, most_items
        self._read, arrays = partial(_read, inputs, flat), inputs.arguments.arrays
        self._hardware = hardware_of(device)
        self.alias_test = AliasTest(arrays, inputs.program.traits.written)
        self._are_apart = self.alias_test.are_apart(flat)
        self._choice, self._rows = Choice(), self._as_rows()
        self._spans = {
            number: (len(array.span) // array.dtype.itemsize, array.dtype.itemsize)
            for number, array in arrays.items()
            if array.dtype.kind in "iuf" and min(array.strides, default=0) >= 0
        }

    @staticmethod
    def suits(program: Program) -> bool:
        """Whether the kernel cannot tell how its work-items are laid out."""
        traits = program.traits
        is_free = program.allows_padding and not traits.uses_sub_groups
        return is_free and traits.instructions <= _MOST_INSTRUCTIONS

    def _as_rows(self) -> Sizes | None:
        """The range in two dimensions, if the kernel divides it into whole rows."""
        program = self._inputs.program
        if not (FEATURES.rows and (value := program.row_length)):
            return None
        length = value.integer or program.sampler.numbers(self._read, [0]).get(value, 0)
        rows, left = divmod(self._inputs.extents[0], length) if length > 0 else (0, 0)
        return (rows, length) if rows and not left else None

    def add_schedule(self, assumptions: Assumptions) -> Assumptions:
        inputs, assumptions = self._inputs, replace(assumptions, no_aliasing=self._are_apart)
        arrays = inputs.arguments.arrays.values()
        sizes = [n for array in arrays for n in (*array.shape, *array.strides)]
        sizes += self._rows or inputs.extents
        key = self._device, FEATURES, assumptions, *map(_rounded, sizes)
        choices = _choices.setdefault(inputs.program, {})
        if (choice := choices.get(key)) is None or not self._fits(choice, assumptions):
            if len(choices) >= _MOST_CHOICES:
                choices.clear()
            found = (self._search(assumptions, x) for x in (inputs.extents, self._rows) if x)
            with compile_time.counting():
                choice = choices[key] = min(found, key=lambda each: each.cycles)
        self._choice = choice if self._fits(choice, assumptions) else Choice()
        return replace(assumptions, schedule=self._choice.schedule)

    def _search(self, assumptions: Assumptions, extents: Sizes) -> Choice:
        inputs, has_rows = self._inputs, extents != self._inputs.extents
        tuned = build.tuned(inputs.program, self._device.backend, assumptions, has_rows)
        if not Paths(function := pipeline.fast_copy(tuned, has_rows)).has_one_end:
            return Choice()

        def read(source: Input) -> int:
            return extents[source.number] if source.kind is InputKind.EXTENT else self._read(source)

        sizes = {number: len(array.span) for number, array in inputs.arguments.arrays.items()}
        aligned = {x.number for x, _ in assumptions.multiples if x.kind is InputKind.DATA}
        launch = Sample(extents, read, sizes, self._are_apart, has_rows, aligned)
        inside = _inside(clone(function), launch) if FEATURES.interior else None
        workload = Workload(function, launch)
        return Search(workload, inside, self._hardware, self._spans, FEATURES).best()

    def _fits(self, choice: Choice, assumptions: Assumptions) -> bool:
        """Whether a binary for that choice is right for this launch."""
        if choice.schedule and not self._has_room_for(choice.schedule):
            return False
        return not assumptions.one_submission or bool(self._inputs_for(choice).only_submission)

    def _has_room_for(self, schedule: Schedule) -> bool:
        if not (extents := self._rows if schedule.has_rows else self._inputs.extents):
            return False
        for axis in schedule.axes:
            extent = extents[axis.dimension]
            if axis.is_whole and extent != axis.items:
                return False
            if (axis.items > 1 or schedule.staging) and extent < axis.items * schedule.spacing(
                axis
            ):
                return False
        if any(self._spans.get(x.argument, [math.inf])[0] > x.capacity for x in schedule.bins):
            return False
        group, device = [1] * (len(extents) - 1) + [schedule.width], self._device
        if schedule.staging:
            group = list(schedule.staging.group)
            if device.local_bytes < _LOCAL_BYTES:
                return False
        is_too_long = any(map(operator.gt, group, device.group_sizes[len(extents)]))
        return not is_too_long and math.prod(group) <= self._most_items

    def inputs_for(self, schedule: Schedule | None) -> Inputs:
        """The launch's inputs, for a binary that has the chosen schedule or none."""
        is_chosen = self._choice.schedule == schedule and (schedule or self._choice.row)
        return self._inputs_for(self._choice) if is_chosen else self._inputs

    def numbers_for(self, schedule: Schedule | None) -> Iterator[tuple[Input, int]]:
        """The inputs on whose values its threads depend."""
        if schedule and schedule.has_rows and (length := self._inputs.program.row_length):
            yield from ((source, self._read(source)) for source in inputs_behind([length]) or ())

    def _inputs_for(self, choice: Choice) -> Inputs:
        inputs, device = self._inputs, self._device
        has_rows = choice.schedule and choice.schedule.has_rows
        extents = self._rows if has_rows and self._rows else inputs.extents
        limits = GroupLimits(self._most_items, device.group_sizes[len(extents)])
        is_light = not inputs.program.traits.has_loops
        grid = geometry.lay_out(extents, choice, limits, self._hardware, is_light)
        return Inputs(inputs.program, inputs.arguments, inputs.extents, grid, device)


def _inside(function: Function, launch: Sample) -> Inside | None:
    sides, edges = choose_sides(function, launch)
    if not sides:
        return None
    assume_interior(function, sides)
    eliminate_dead_code(function)
    return Inside(Workload(function, launch), sides, edges) if Paths(function).has_one_end else None


def _rounded(size: int) -> Hashable:
    """What the cost model cares about: whole vectors, and rows that are whole pages."""
    return size if abs(size) <= 16 else (abs(size).bit_length(), size % 16 == 0, size % 512 == 0)
