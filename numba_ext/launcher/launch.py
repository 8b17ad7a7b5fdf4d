"""The one path that every launch takes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import dpctl

from numba_ext.dispatcher.dispatcher import ArgumentTypes, Dispatcher
from numba_ext.dispatcher.variant import Variant
from numba_ext.kernel_api import LocalAccessor, NdRange
from numba_ext.launcher import arguments, device, mailbox, pending
from numba_ext.launcher.arguments import Leaves
from numba_ext.launcher.plan import IndexSpace, Plan, extents_of
from numba_ext.target.arguments import literal_leaves
from numba_ext.target.keys import exact_key
from numba_ext.target.types import ItemType, NdItemType

Events = tuple[dpctl.SyclEvent, dpctl.SyclEvent]

MAX_PLANS = 1024
_MAX_RIVALS = 4  # Plans for the same sizes and literals, with different proofs.


class _Family(NamedTuple):
    """The plans for launches that differ only in numbers, by the values of their literals."""

    literals: tuple[int, ...]
    plans: dict[Hashable, tuple[Plan, ...]]

    def key(self, leaves: Leaves) -> Hashable:
        if len(self.literals) == 1:
            return exact_key(leaves[self.literals[0]])
        return self.literals and tuple([exact_key(leaves[leaf]) for leaf in self.literals])


def prepare(kernel: Dispatcher, space: IndexSpace, values: tuple[Any, ...]) -> tuple[Plan, Leaves]:
    """`values` has one for each parameter after the item, in their order."""
    if device.is_forked:
        raise RuntimeError(
            "a device cannot be used after fork(): start processes with the 'spawn' method"
        )
    parts: arguments.Key = [space]
    leaves = arguments.describe(values, parts)
    key = tuple(parts)
    if family := kernel.plans.get(key):
        for plan in family.plans.get(family.key(leaves), ()):
            if plan.suits(leaves):
                kernel.count_hit(plan.variant)
                return plan, leaves
    named = dict(
        zip(kernel.parameters[len(kernel.parameters) - len(values) :], values, strict=True)
    )
    plan = Plan(_dispatch(kernel, space, named), space, named, leaves)
    _remember(kernel.plans, key, plan, leaves)
    return plan, leaves


def _dispatch(kernel: Dispatcher, space: IndexSpace, named: Mapping[str, Any]) -> Variant:
    ndim, has_groups = len(extents_of(space)), isinstance(space, NdRange)
    item = [(NdItemType if has_groups else ItemType)(ndim)] * (len(kernel.parameters) - len(named))

    def infer(literals: frozenset[str]) -> ArgumentTypes:
        types = [
            arguments.argument_type(name, each, name in literals) for name, each in named.items()
        ]
        return (*item, *types)

    if not has_groups:
        _refuse_local_memory(named)
    return kernel.dispatch(infer, ndim, has_groups)


def _refuse_local_memory(named: Mapping[str, Any]) -> None:
    for name, value in named.items():
        if isinstance(value, LocalAccessor):
            raise TypeError(
                f"the LocalAccessor {name!r} is local memory, which needs work-groups: "
                "launch with an NdRange, not a Range"
            )
        if isinstance(value, tuple):
            _refuse_local_memory({f"{name}[{n}]": member for n, member in enumerate(value)})


def _remember(families: dict[Any, _Family], key: Any, plan: Plan, leaves: Leaves) -> None:
    literals = set(literal_leaves(plan.variant.job.argument_types))
    family = families.get(key) or _Family((), {})
    if not literals <= set(family.literals):
        family = _Family(tuple(sorted(literals.union(family.literals))), {})
    if len(family.plans) >= MAX_PLANS or (key not in families and len(families) >= MAX_PLANS):
        families.clear()
        family.plans.clear()
    rivals = family.plans.get(family.key(leaves), ())
    family.plans[family.key(leaves)] = (plan, *rivals)[:_MAX_RIVALS]
    families[key] = family


def run(plan: Plan, leaves: Leaves) -> None:
    if pending.in_flight:
        pending.settle([plan.queue], wait=True)
    after = plan.order.submitted_events
    if plan.status_slot is None and plan.output_slot is None:  # It has nothing to tell.
        parameters = plan.pack(leaves)
        plan.submit(parameters, after).wait()
    else:
        for error in _start(plan, leaves, after).errors():
            raise error


def run_async(plan: Plan, leaves: Leaves, after: Iterable[dpctl.SyclEvent]) -> Events:
    pending.settle([plan.queue], wait=False)
    launch = _start(plan, leaves, [*after, *plan.order.submitted_events])
    host_event = plan.queue._submit_keep_args_alive((leaves, launch.parameters), [launch.event])
    plan.order.add_event_pair(host_event, launch.event)
    pending.add(launch._replace(parameters=[]))
    return host_event, launch.event


def run_silently(plan: Plan, leaves: Leaves) -> dpctl.SyclEvent:
    """Run to the end, and drop what the kernel prints."""
    launch = _start(plan, leaves, plan.order.submitted_events, silent=True)
    for error in launch.errors():
        raise error
    return launch.event


def _start(
    plan: Plan, leaves: Leaves, after: Sequence[dpctl.SyclEvent], silent: bool = False
) -> pending.Launch:
    parameters, status = plan.pack(leaves), None
    if plan.status_slot is not None:
        status = mailbox.take_status(plan.spare_statuses, plan.queue)
        parameters[plan.status_slot] = status.memory
    if plan.output_slot is None:
        return pending.Launch(plan, parameters, plan.submit(parameters, after), status)
    # Only by waiting can we keep the kernel's prints in order with the host's.
    output = mailbox.new_output(plan.program, plan.queue)
    parameters[plan.output_slot] = output.memory
    (event := plan.submit(parameters, after)).wait()
    overflow = None if silent else mailbox.write_output(plan.program, output)
    return pending.Launch(plan, parameters, event, status, overflow)
