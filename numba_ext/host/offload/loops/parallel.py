"""Run a nest of `prange` loops as one kernel."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from numba_ext.host.offload import report
from numba_ext.host.offload.arrays.reductions import width_of
from numba_ext.host.offload.code.loops import Loop
from numba_ext.host.offload.loops import kernels, partials, results
from numba_ext.host.offload.loops.binding import Binding, Unsuited
from numba_ext.host.offload.loops.kernels import Outcome
from numba_ext.host.offload.loops.parallel_source import Form, write_kernel
from numba_ext.host.offload.loops.passing import as_number
from numba_ext.host.offload.loops.variables import Nest, Variables
from numba_ext.ir import graph
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op
from numba_ext.ir.values import Instruction
from numba_ext.kernel_api import NdRange, Range
from numba_ext.launcher.kernel import KernelDispatcher
from numba_ext.launcher.plan import Plan
from numba_ext.target.options import Options

_MOST_DIMENSIONS = 3
_SHORTEST_ROW = 12  # Under a reduction, a shorter inner loop would leave most lanes idle.


class ParallelLoop:
    """`loops` starts with the binding's, and each of the others is the whole body of the last."""

    def __init__(self, binding: Binding, loops: Sequence[Loop], options: Options) -> None:
        loop = self._loop = binding.loop
        exits = [each.position for each in loop.exits]
        if loop.leaves_early:
            raise Unsuited("it has a break or a return")
        if loop.has_try:
            raise Unsuited("it has a try or a with")
        if names := loop.flow.assigned(loop.iterable) & loop.flow.live_at(loop.head):
            raise Unsuited(f"its range assigns {min(names)!r}")  # The kernel has no such code.
        self._exit, self._options = exits.index(loop.end), options
        self._variables = Variables(binding, loop.exits[self._exit].results)
        depths = range(1, 1 + min(len(loops), _MOST_DIMENSIONS))
        self._nests = [self._variables.nest(loops[:depth]) for depth in depths]
        # An inner loop stays a loop if it adds to what the outer ones own.
        changes = (n for n, (x, y) in enumerate(pairwise(self._nests), 1) if x.shared != y.shared)
        del self._nests[next(changes, len(self._nests)) :]
        self._kernels: dict[Form, KernelDispatcher[...]] = {}

    def run(self, binding: Binding, ranges: Sequence[range]) -> Outcome:
        """`ranges` are those of the first loops, as far as they are `prange`s."""
        if not ranges[0]:
            return self._exit, {}
        nest = self._nest_for(ranges)
        ranges = ranges[: len(nest.loops)]
        given = binding.passed()
        given |= {name: as_number(given[name]) for name in self._variables.scalars}
        form = Form(tuple([(not x.start, x.step if abs(x.step) <= 4 else 0) for x in ranges]))
        args = (*given.values(), *[number for x in ranges for number in (x.start, x.step)])
        found = {name: x[-1] for name, x in zip(nest.counters, ranges, strict=True) if name}
        space = Range(*map(len, ranges))
        if nest.shared:
            form = form._replace(private=self._private(binding, nest, form, space, args))
        if form.private or nest.latest or self._variables.scalars:
            plan, reduced = self._reduce(binding, nest, form, space, given, args[len(given) :])
            found |= reduced
        else:
            plan = kernels.launch(self._kernel(binding, nest, form), space, args)
        if report.current() is not None:
            report.note(kernels.location_of(self._loop), "parallel", self._summary(nest))
            for load in plan.proof.updates.atomic:
                location, text = plan.program.place_of(load)
                report.note(location, "parallel", f"{text} is updated atomically, in any order")
        return self._exit, found

    def _nest_for(self, ranges: Sequence[range]) -> Nest:
        for nest in self._nests[len(ranges) - 1 : 0 : -1]:
            is_reducing = self._variables.scalars or nest.shared or nest.latest
            if len(ranges[len(nest.loops) - 1]) >= (_SHORTEST_ROW if is_reducing else 1):
                return nest
        return self._nests[0]

    def _kernel(self, binding: Binding, nest: Nest, form: Form) -> KernelDispatcher[...]:
        if form not in self._kernels:
            self._kernels[form] = write_kernel(binding, self._variables, nest, form, self._options)
        return self._kernels[form]

    def _private(
        self, binding: Binding, nest: Nest, form: Form, space: Range, args: tuple[Any, ...]
    ) -> tuple[str, ...]:
        """The other arrays get atomic updates, whose order changes from run to run."""
        variables, given, iterations = self._variables, binding.arguments, math.prod(space)
        wanted = tuple(
            name
            for name in nest.shared
            if name in variables.rebound
            or partials.are_wanted(given[name], variables.arrays[name], iterations)
        )
        integers = [
            x for x in wanted if x in variables.indexed and partials.holds_integers(given[x])
        ]
        if wanted and variables.indexed.keys() >= set(wanted):  # The launch may prove them apart.
            plan, _ = kernels.prepare(self._kernel(binding, nest, form), space, args)
            if not (loads := plan.proof.updates.atomic):
                return ()
            if integers and not _become_floats(plan.program.function, loads):
                integers = []
        wanted = tuple(name for name in wanted if name not in integers)
        if partials.are_aliased([given[name] for name in wanted], args):
            raise Unsuited("an array that it reduces into is also reached by another name")
        return wanted

    def _reduce(
        self,
        binding: Binding,
        nest: Nest,
        form: Form,
        space: Range,
        given: dict[str, Any],
        bounds: Sequence[int],
    ) -> tuple[Plan, dict[str, Any]]:
        scalars, arrays, loop = self._variables.scalars, self._variables.arrays, self._loop
        is_cpu = kernels.is_on_cpu(binding)
        width = width_of(is_cpu)
        if is_cpu and nest.is_light and (nest.is_strided or form.ranges[-1][1] != 1):
            width = width._replace(lanes=1, items=width.items // width.lanes)  # Gathers are slow.
        tiling = partials.tiling_of(tuple(space), [given[name] for name in form.private], width)
        own = {name: partials.first_of(given[name], scalars[name]) for name in scalars}
        own |= {x: partials.copies_of(given[x], arrays[x], tiling, loop) for x in form.private}
        count, sizes = len(scalars) + 2 * len(nest.latest), (tiling.groups, tiling.lanes)
        words = results.room_for(count, *sizes)
        plan = kernels.launch(
            self._kernel(binding, nest, form._replace(lanes=tiling.lanes)),
            NdRange(sizes, (1, tiling.lanes)),
            (*(given | own).values(), *bounds, *space, *tiling[2:], words if count else None),
        )
        rows = iter(words.reshape(count, math.prod(sizes), results.WORDS))
        found = {name: partials.total(given[name], scalars[name], next(rows)) for name in scalars}
        for name in nest.latest:
            values, times = next(rows), next(rows)
            if (value := results.read(values[np.argmax(times[:, 1])])) is not None:
                found[name] = value
        for name in form.private:
            is_new = name in self._variables.rebound
            found[name] = partials.merge(given[name], arrays[name], own[name], is_new, loop)
        return plan, found

    def _summary(self, nest: Nest) -> str:
        count = len(nest.loops)
        loops = "the prange loop is" if count == 1 else f"{count} nested prange loops are"
        reduced = ", ".join(map(repr, (*self._variables.scalars, *nest.shared)))
        return f"{loops} one kernel" + (f", which reduces into {reduced}" if reduced else "")


@lru_cache(maxsize=64)
def _become_floats(function: Function, loads: tuple[Instruction, ...]) -> bool:
    """After `counts[k] -= 0.5` each store truncates, so parts of the sum cannot be kept apart."""
    return any(x.op in (Op.SITOFP, Op.UITOFP) for x in graph.reachable(function.users(), loads))
