"""Run a loop over elements in Python, on copies of its arrays that are made once."""

import math
import operator
from typing import Any

import numba_ext.launcher.simulation  # noqa: F401 (It teaches `host_copies` every library.)
from numba_ext.host.offload.code.paths import MISSING
from numba_ext.host.offload.loops.binding import Binding, Unsuited
from numba_ext.host.offload.loops.dataflow import READS, Dataflow, is_among
from numba_ext.host.offload.loops.kernels import Outcome
from numba_ext.host.offload.loops.outlined import Outlined
from numba_ext.host.routing import is_device_array, mentions
from numba_ext.simulator.device_arrays import host_copies
from numba_ext.target.routine import Step
from numba_ext.target.syntax import Syntax

_ELEMENTS_PER_TRANSFER = 2**14  # So many are copied in the time that it takes to read one.
_ITERATION = (Syntax.ITERABLE, enumerate, zip, reversed)
_OWNERS = (list, dict, set, str)


class HostLoop:
    """No copy may get out of the loop, and nothing in the loop may reach the arrays themselves."""

    def __init__(self, outlined: Outlined, binding: Binding) -> None:
        self._outlined, flow, given = outlined, outlined.flow, binding.arguments
        self._arrays = [name for name, value in given.items() if is_device_array(value)]
        if binding.loop.is_watched:
            raise Unsuited("its exceptions are caught")
        others = (x for name, x in (given | binding.constants).items() if name not in self._arrays)
        users = [step for name in self._arrays for step in flow.consumers(name)]
        is_plain = all(
            flow.is_description(step)
            or is_among(flow.callee(step), [*READS, operator.setitem, *_ITERATION])
            for step in users
        )
        if (
            outlined.work(given)
            or not is_plain
            or not all(_is_harmless(flow, x) for x in flow.steps)
        ):
            raise Unsuited("it does more with arrays than to read and write elements")
        if any(mentions(x).devices for x in others if not _is_module(x)):
            raise Unsuited("it reaches device arrays through another object")
        if any(name not in self._arrays and len(at) > 1 for at, name in binding.replaced.items()):
            raise Unsuited("it reads from an object that it may change")
        self._visits_all = any(is_among(flow.callee(step), _ITERATION) for step in users)
        if any(
            _gives_view(flow, step, len(given[name].shape))
            for name in self._arrays
            for step in flow.consumers(name)
        ):
            raise Unsuited("it takes views")

    def run(self, binding: Binding, iterations: int) -> Outcome:
        given = binding.arguments
        size = sum(math.prod(given[name].shape) for name in self._arrays)
        is_large = size > _ELEMENTS_PER_TRANSFER and not self._visits_all
        if is_large and size > _ELEMENTS_PER_TRANSFER * iterations:
            raise Unsuited("it reads few elements of large arrays")
        with host_copies([given[name] for name in self._arrays]) as copies:
            number, *values = self._outlined.function(
                *(copies.get(id(x), x) for x in given.values())
            )
        return self._outlined.outcome(binding, number, values)


def _is_module(value: Any) -> bool:
    return type(value) is type(math)


def _gives_view(flow: Dataflow, step: Step, ndim: int) -> bool:
    if is_among(flow.callee(step), _ITERATION):
        return ndim != 1
    if not is_among(flow.callee(step), READS):
        return False
    parts, constant = flow.members(step.args[1]), flow.value(step.args[1])
    has_slice = any(flow.call_of(slice, part) for part in parts)
    return has_slice or len(constant if type(constant) is tuple else parts) != ndim


def _is_harmless(flow: Dataflow, step: Step) -> bool:
    """Whether a call is sure to take NumPy's numbers, and to leave the device alone."""
    if step.callee is None:
        return True
    if (callee := flow.callee(step)) is not MISSING:
        # The compiler's reader stops at what it refuses, so the rest is unknown.
        return callee is not Syntax.REFUSE and not any(mentions(callee))
    name = flow.method_name(step) or ""
    return name == "item" or any(hasattr(owner, name) for owner in _OWNERS)
