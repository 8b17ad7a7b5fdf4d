"""Find the plan for a launch, or compile the kernel and make one."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from numba_ext.backends.interface import Binary
from numba_ext.dispatcher.dispatcher import ArgumentTypes, Dispatcher
from numba_ext.dispatcher.variant import Variant
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.kernel_api import LocalAccessor, NdRange
from numba_ext.launcher import arguments, limits
from numba_ext.launcher.inputs import Inputs
from numba_ext.launcher.plan import Plan
from numba_ext.launcher.runtime import Device, FlatArgs, Key
from numba_ext.launcher.specialization import IndexSpace, Specialization, extents_of
from numba_ext.target.arguments import literal_positions
from numba_ext.target.keys import exact_key
from numba_ext.target.types import ItemType, NdItemType

MAX_PLANS = 1024
_MAX_ALTERNATIVES = 4  # Plans for the same sizes and literals, with different proofs.


class EditedError(Exception):
    """The kernel's code was replaced, so the arguments must be bound again."""


class _Family(NamedTuple):
    """The plans for one key, by the values of the arguments that are compiled in."""

    literals: tuple[int, ...]
    plans: dict[Hashable, tuple[Plan, ...]]

    def key(self, flat: FlatArgs) -> Hashable:
        if len(self.literals) == 1:
            return exact_key(flat[self.literals[0]])
        return self.literals and tuple([exact_key(flat[number]) for number in self.literals])


def prepare(
    kernel: Dispatcher, space: IndexSpace, values: tuple[Any, ...]
) -> tuple[Plan, FlatArgs]:
    """`values` has one for each parameter after the item, in their order."""
    parts: Key = [space]
    flat = arguments.flatten(values, parts)
    key = tuple(parts)
    if family := kernel.plans.get(key):
        for plan in family.plans.get(family.literals and family.key(flat), ()):
            if plan.suits(flat):
                kernel.count_hit(plan.variant)
                return plan, flat
    if kernel.has_other_code():
        raise EditedError
    named = dict(
        zip(kernel.parameters[len(kernel.parameters) - len(values) :], values, strict=True)
    )
    described = arguments.describe(named, flat)
    if not described.arrays:  # A mistake in an argument may be why there is none.
        _dispatch(kernel, space, named)
    runtime = arguments.common_runtime(kernel.py_func.__name__, described, flat)
    plan = Plan(_dispatch(kernel, space, named), runtime, space, described, flat)
    _remember(kernel.plans, key, plan, flat)
    return plan, flat


def build_for(
    kernel: Dispatcher, space: IndexSpace, named: Mapping[str, Any], card: Device
) -> tuple[Binary, Inputs]:
    """What a launch would load on an NVIDIA card, wherever its arrays are."""
    flat = arguments.flatten(tuple(named.values()), [])
    described, variant = arguments.describe(named, flat), _dispatch(kernel, space, named)
    limits.check_program(variant.program, card)
    fitted = Specialization(variant.program, space, described, flat, card, card.group_items)
    fitted.assumptions = replace(fitted.assumptions, zero_offsets=True)
    return fitted.choose_binary(variant), fitted.inputs


def _dispatch(kernel: Dispatcher, space: IndexSpace, named: Mapping[str, Any]) -> Variant:
    ndim, has_groups = len(extents_of(space)), isinstance(space, NdRange)
    item = [(NdItemType if has_groups else ItemType)(ndim)] * (len(kernel.parameters) - len(named))

    def infer(literals: frozenset[str]) -> ArgumentTypes:
        types = [
            arguments.argument_type(name, value, name in literals, literals)
            for name, value in named.items()
        ]
        return (*item, *types)

    for name, value in arguments.flat_items(named):
        if isinstance(value, LocalAccessor) and not has_groups:
            raise TypeError(
                f"the LocalAccessor {name!r} is local memory, which needs work-groups: "
                "launch with an NdRange, not a Range"
            )
    return kernel.dispatch(infer, partial(_measure, space, named), ndim, has_groups)


def _measure(space: IndexSpace, named: Mapping[str, Any], source: Input) -> int:
    if source.kind is InputKind.LOCAL_SIZE:
        assert isinstance(space, NdRange)
        return space.local_range[source.number]
    name, value = list(arguments.flat_items(named))[source.number]
    return int((arguments.describe_array(name, value) or value).shape[source.axis])


def _remember(families: dict[Any, _Family], key: Any, plan: Plan, flat: FlatArgs) -> None:
    literals = set(literal_positions(plan.variant.job.argument_types))
    family = families.get(key) or _Family((), {})
    if not literals <= set(family.literals):
        family = _Family(tuple(sorted(literals.union(family.literals))), {})
    if len(family.plans) >= MAX_PLANS or (key not in families and len(families) >= MAX_PLANS):
        families.clear()
        family.plans.clear()
    earlier = family.plans.get(family.key(flat), ())
    family.plans[family.key(flat)] = (plan, *earlier)[:_MAX_ALTERNATIVES]
    families[key] = family
