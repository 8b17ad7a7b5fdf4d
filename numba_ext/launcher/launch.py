"""The one path that every launch takes, once it has a plan."""

from collections.abc import Sequence

from numba_ext.ir.buffers import ERROR_WORDS
from numba_ext.launcher import events, pending, reports
from numba_ext.launcher.pending import Launch
from numba_ext.launcher.plan import Plan
from numba_ext.launcher.runtime import Buffer, Event, FlatArgs


def run(plan: Plan, flat: FlatArgs) -> None:
    if pending.in_flight:
        pending.raise_own_errors(plan.runtime, wait=plan.runtime.is_blocking)
    if plan.write_markers:
        _mark_written(plan, flat)
    if not (plan.can_fail or plan.prints):
        plan.submitter.run(flat)
    elif not plan.submitter.capture(flat, ()):
        launch, _needed = _start(plan, flat, ())
        plan.submitter.wait(plan.runtime, launch.event)
        if launch.finish():
            raise launch.errors.pop(0)


def run_async(plan: Plan, flat: FlatArgs, after: Sequence[object]) -> tuple[Event, Event]:
    if pending.in_flight:
        pending.raise_own_errors(plan.runtime, wait=False)
    if after:
        after = events.left_to_device(plan.runtime, after)
    if plan.write_markers:
        _mark_written(plan, flat)
    submitter = plan.submitter
    if event := submitter.capture(flat, after):
        return event, event
    if plan.can_fail or plan.prints:
        launch, needed = _start(plan, flat, after)
        event = launch.event
        pending.add(launch)
    else:  # It has no outcome to look at.
        event, needed = submitter.submit(flat, None, None, after)
    host_event = submitter.detach(event, (plan, needed))
    if plan.borrows_memory:
        submitter.wait(plan.runtime, event)
    return host_event, event


def time(plan: Plan, flat: FlatArgs) -> float:
    """Run to the end, and drop what the kernel prints. Returns the seconds on the device."""
    errors, prints = _buffers(plan)
    seconds = plan.submitter.time(flat, errors, prints)
    has_failed = (launch := Launch(plan, None, errors)).finish(prints)
    if prints:
        prints.clear()
        reports.give_back(plan.runtime, prints)
    if has_failed:
        raise launch.errors.pop(0)
    return seconds


def _mark_written(plan: Plan, flat: FlatArgs) -> None:
    for mark, number in plan.write_markers:
        mark(flat[number])


def _buffers(plan: Plan) -> tuple[Buffer | None, Buffer | None]:
    return (
        reports.take(plan.runtime, ERROR_WORDS) if plan.can_fail else None,
        reports.take(plan.runtime, reports.print_words(plan.program)) if plan.prints else None,
    )


def _start(plan: Plan, flat: FlatArgs, after: Sequence[Event]) -> tuple[Launch, object]:
    errors, prints = _buffers(plan)
    event, needed = plan.submitter.submit(flat, errors, prints, after)
    launch = Launch(plan, event, errors)
    if prints:  # Only by waiting can we keep the kernel's prints in order with the host's.
        plan.runtime.wait(event)
        if prints.is_written() and (overflow := reports.write_prints(plan.program, prints)):
            launch.errors.append(overflow)
        launch.finish(prints)  # A message may show an array, which is among the prints.
        prints.clear()
        reports.give_back(plan.runtime, prints)
    return launch, needed
