"""The shared passes, in the order in which they run.

`prepare` runs once for a program. The others run for each binary, and `backends.build` calls the
back end's own stages between them.
"""

from collections.abc import Callable, Container
from typing import Any, NamedTuple

from numba_ext.analysis.memory import accesses_doubles
from numba_ext.analysis.program import Program
from numba_ext.ir import llvm_passes
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.cloning import clone
from numba_ext.ir.function import Function
from numba_ext.ir.host_values import Expression
from numba_ext.ir.inputs import InputKind
from numba_ext.ir.verifier import verify
from numba_ext.transforms import (
    alignment,
    atomic_updates,
    checks,
    clearing,
    convergence,
    deadlock,
    entry,
    link,
    loop_form,
    lower_errors,
    narrowing,
    overflow,
    precision,
    promotion,
    scalarize,
    simplify,
    small_indices,
    small_integers,
    specialize,
    speculation,
)
from numba_ext.transforms.mapping import axes, coarsen, interior, privatize, restarts, rows

VERIFY = False  # The tests set it, to verify the IR after every pass.
DISABLED: set[Callable[..., Any]] = set()  # The tests put optional passes here, to compare.


class Capabilities(NamedTuple):
    """What the shared passes need to know of a device."""

    most_parameters: int
    # With more parameters than this, numbers go to the spill buffer.
    spill_above: int
    # The driver runs a work-group as a loop on one core, with its items as the lanes of vectors.
    is_cpu: bool = False
    # In a launch of several dimensions, a sub-group's collective needs the whole work-group.
    sub_groups_wait_together: bool = False
    # The most sub-groups in a work-group, if the device lacks instructions for group algorithms.
    emulated_sub_groups: int | None = None


def run(function: Function, transform: Callable[..., Function | None], *arguments: Any) -> Function:
    """A pass either edits the function, or returns a new one."""
    if transform in DISABLED:
        return function
    function = transform(function, *arguments) or function
    if VERIFY:
        verify(function)
    return function


def prepare(module: str) -> tuple[Function, tuple[Expression, ...]]:
    """From the front end's module to a program's function, and what the host computes."""
    function = llvm_passes.tidy(module)
    run(function, clearing.recognize_clears)
    run(function, scalarize.scalarize)
    run(function, simplify.define_undefined)
    run(function, simplify.eliminate_common_subexpressions)
    run(function, simplify.eliminate_dead_code)
    # A kernel with float64 arrays needs doubles anyway, so its launches are spared the work.
    if accesses_doubles(function) or not precision.has_doubles(function):
        return function, ()
    host_values = precision.hoist_to_host(function)
    run(function, precision.narrow_doubles)
    return function, host_values


def apply_assumptions(
    function: Function, assumptions: Assumptions, augmented: Container[str] = (), ndim: int = 0
) -> None:
    """Afterwards every check that is left is a branch to a failure."""
    run(function, atomic_updates.make_updates_atomic, assumptions.facts, augmented)
    run(function, checks.remove_impossible_failures, assumptions.facts)
    if assumptions.no_aliasing:
        run(function, specialize.rule_out_overlaps)
    run(function, clearing.remove_needless_clears, assumptions.facts)
    run(function, overflow.guard_overflow, assumptions.facts)
    run(function, loop_form.normalize_loops)
    run(function, checks.add_bounds_checks, assumptions.facts)
    if assumptions.no_aliasing:
        run(function, promotion.promote_elements, assumptions.facts)
    if assumptions.heavy:
        run(function, speculation.speculate, assumptions.facts, assumptions.no_aliasing, ndim)
    run(function, checks.lower_checks, assumptions.facts)
    run(function, narrowing.narrow_gathers, assumptions.facts)
    run(function, specialize.specialize_inputs, assumptions)
    if assumptions.heavy:
        run(function, small_integers.narrow_small_integers)


def lower_reports(
    function: Function,
    program: Program,
    device: Capabilities,
    library: link.Library,
    is_heavy: bool = False,
) -> Function:
    """Afterwards nothing fails or prints, and the device has every collective that is left."""
    ndim = program.ndim
    wait_together = device.sub_groups_wait_together and ndim > 1
    run(function, clearing.lower_clears, ndim)
    if program.traits.waits:
        run(function, deadlock.watch_waiting_loops, len(program.sites) - 1, device.is_cpu)
    function = run(function, convergence.keep_groups_together, wait_together)
    run(function, lower_errors.lower_failures, ndim, device.is_cpu, is_heavy)
    run(function, speculation.lower_restart, device.is_cpu)
    if program.traits.waits and device.is_cpu:
        run(function, deadlock.count_groups, ndim)
    run(function, lower_errors.lower_prints)
    if device.emulated_sub_groups:
        run(function, link.link_group_algorithms, library, ndim, device.emulated_sub_groups)
    return function


def fast_copy(function: Function, has_rows: bool) -> Function:
    """What a work-item runs unless it meets something unusual. A schedule is chosen for that."""
    fast = run(clone(function), restarts.keep_fast_copy)
    if has_rows:
        run(fast, rows.split_rows)
    return run(fast, simplify.eliminate_dead_code)


def lay_onto_threads(
    function: Function,
    assumptions: Assumptions,
    is_cpu: bool,
    lower_reports: Callable[[Function], Function],
) -> Function:
    """Afterwards an id is a thread's. Reports are lowered first, since they name a work-item."""
    if not (schedule := assumptions.schedule):
        return lower_reports(function)

    def lower(function: Function) -> Function:
        function = lower_reports(function)
        return run(function, rows.split_rows) if schedule.has_rows else function

    if not (schedule.is_tiled or schedule.is_looped):
        return run(lower(function), axes.reorder_axes, schedule)
    fast = fast_copy(function, schedule.has_rows)
    run(fast, interior.assume_interior, schedule.interior)
    run(fast, clearing.lower_clears, len(schedule.axes))
    if schedule.is_looped and not privatize.can_defer_failures(fast, schedule):
        return run(lower(function), privatize.privatize, schedule, is_cpu)
    reporting = lower(run(function, restarts.keep_exact_copy))
    if schedule.is_looped:
        return run(fast, privatize.privatize, schedule, is_cpu, reporting)
    return run(fast, coarsen.coarsen, reporting, schedule, assumptions.no_aliasing)


def fit_to_launch(function: Function, program: Program, assumptions: Assumptions) -> None:
    """Afterwards it reads just the inputs that the launch must pass."""
    schedule = assumptions.schedule
    if program.allows_padding and (not schedule or schedule.is_padded):
        sizes = InputKind.THREAD_COUNT if schedule else InputKind.GLOBAL_SIZE
        run(function, entry.skip_padding, program.ndim, sizes)
    if not assumptions.one_submission:
        run(function, entry.offset_ids)
    run(function, specialize.specialize_inputs, assumptions)  # Later passes have read more.
    run(function, Function.sort_blocks)
    if schedule and schedule.is_aligned:
        run(function, alignment.share_addresses)
    if assumptions.multiples:
        run(function, alignment.show_multiples, dict(assumptions.multiples))
    if assumptions.limits:
        run(function, small_indices.narrow_indices, assumptions, program.allows_padding)
    run(function, simplify.eliminate_dead_code)
