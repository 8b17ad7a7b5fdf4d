"""A whole loop as a function, which one work-item or Python can run."""

from collections.abc import Hashable, Sequence
from typing import Any

from numba_ext.host.offload.code.outlining import outline_loop
from numba_ext.host.offload.loops.binding import Binding
from numba_ext.host.offload.loops.dataflow import Dataflow
from numba_ext.host.offload.loops.kernels import Outcome
from numba_ext.host.offload.loops.work import Work, shape_of

_MOST_ESTIMATES = 256


class Outlined:
    """`function` takes a binding's arguments, and returns the exit that it took and `outputs`."""

    def __init__(self, binding: Binding) -> None:
        loop = binding.loop
        self.outputs = sorted({name for each in loop.exits for name in each.results})
        wanted = {
            each.position: [name if name in each.results else None for name in self.outputs]
            for each in loop.exits
        }
        interface = binding.interface(unset=[x for x in self.outputs if x not in binding.arguments])
        self.function = binding.function(outline_loop(loop, interface, wanted, raises=False))
        self.flow = Dataflow(self.function, binding.arguments)
        self._consulted: set[str] = set()
        self._estimates: dict[Hashable, int] = {}

    def work(self, given: dict[str, Any]) -> int:
        """The elements in its largest array statement."""
        shapes = {name: shape_of(value) for name, value in given.items()}
        key = *shapes.values(), *(given[name] for name in self._consulted)
        if key in self._estimates:
            return self._estimates[key]
        found = Work(self.flow, shapes, given)
        if len(self._estimates) < _MOST_ESTIMATES and found.consulted <= self._consulted:
            self._estimates[key] = found.most
        else:
            self._estimates, self._consulted = {}, self._consulted | found.consulted
        return found.most

    def outcome(self, binding: Binding, number: int, values: Sequence[Any]) -> Outcome:
        """An output that is no argument starts as None, and so stays None if it is not assigned."""
        named = zip(self.outputs, values, strict=True)
        return number, {k: x for k, x in named if x is not None or k in binding.arguments}
