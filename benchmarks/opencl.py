"""Launches of OpenCL C, and the search for its best index type and work-group."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import dpctl.program
import dpnp

from benchmarks.case import Arrays, Case, Launch, Sizes, c_literal, rounded_up
from benchmarks.device import checked
from benchmarks.results import OPENCL
from benchmarks.timing import fastest, progress, ranked

INDEX_TYPES = ("int", "long", "size_t")

_ATOMIC_ADD_DOUBLE = """
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
void atomic_add_double(volatile global double *sum, double x) {
    long seen = as_long(*sum), old;
    do {
        old = seen;
        seen = atom_cmpxchg((volatile global long *)sum, old, as_long(as_double(old) + x));
    } while (seen != old);
}
"""


class Build(NamedTuple):
    index: str
    is_guarded: bool
    """The range is rounded up to whole work-groups. Otherwise the last ones are cut short."""

    def __str__(self) -> str:
        return self.index + ", guarded" * self.is_guarded


def build(source: str, defines: Mapping[str, object], queue: dpctl.SyclQueue) -> object:
    """The kernel `run` in `source`."""
    options = ["-cl-std=CL3.0", *(f"-D{name}={c_literal(x)}" for name, x in defines.items())]
    if "atomic_add_double" in source:
        source = _ATOMIC_ADD_DOUBLE + source
    program = dpctl.program.create_program_from_source(queue, source, " ".join(options))
    return program.get_sycl_kernel("run")


def bare_launch(
    kernel: object, arrays: Sequence[dpnp.ndarray], items: Sizes, group: Sizes | None = None
) -> Launch:
    """A `SyclQueue.submit` with ready-made arguments. Without a group, the driver chooses."""
    memory = [array.get_array().usm_data for array in arrays]
    sizes = [list(each) for each in (items, group) if each]
    return partial(arrays[0].sycl_queue.submit, kernel, memory, *sizes)


def launcher(case: Case, arrays: Sequence[dpnp.ndarray], how: Build) -> Callable[..., Launch]:
    """Builds a case's C. The result takes a work-group."""
    guard = f"#define GUARD(is_beyond) {'if (is_beyond) return' * how.is_guarded}\n"
    kernel = build(guard + case.opencl, case.defines | {"INDEX": how.index}, arrays[0].sycl_queue)

    def launch_in(group: Sizes | None) -> Launch:
        items = case.ordered_items
        sizes = rounded_up(items, group) if group and how.is_guarded else items
        return bare_launch(kernel, arrays, sizes, group)

    return launch_in


def best_launch(case: Case, arrays: Sequence[dpnp.ndarray], expected: Arrays) -> tuple[str, Launch]:
    """The fastest launch of a case's C, with words that say which it is."""
    if case.local_size:
        groups, guards = [case.local_size], [True]
    else:
        groups = groups_for(case.ordered_items, arrays[0].sycl_device.max_work_group_size)
        groups, guards = [*groups, None], [False, True]
    builds = itertools.starmap(Build, itertools.product(INDEX_TYPES, guards))
    launchers = {how: launcher(case, arrays, how) for how in builds}
    middling = groups[(len(groups) - 1) // 2]
    right = {}
    for how, launch_in in launchers.items():
        try:
            right[how] = checked(str(how), launch_in(middling), arrays, expected, case.may_differ)
        except AssertionError as error:  # The driver miscompiles some valid C.
            progress(f"  {OPENCL} is left out as {error}")
    best_builds = ranked(right)[:2]
    launches = {(how, group): launchers[how](group) for how in best_builds for group in groups}
    how, group = winner = fastest(launches)
    shape = " x ".join(map(str, group)) if group else "the driver's work-group"
    return f"{how}, {shape}", launches[winner]


def groups_for(items: Sizes, most_items: int) -> list[Sizes]:
    """Rows of 16 to 4,096 items and whole rows, alone or in stacks of 8 and 64."""
    widths = {min(width, items[-1]) for width in (16, 64, 256, 1024, 4096)}
    if len(items) == 1:
        return [(width,) for width in sorted(widths) if width <= most_items]
    widths = {min(width, items[-1]) for width in (16, 128, 4096)}
    heights = {min(height, items[-2]) for height in (1, 8, 64)}
    shapes = itertools.product(*[[1]] * (len(items) - 2), sorted(heights), sorted(widths))
    return [shape for shape in shapes if math.prod(shape) <= most_items]
