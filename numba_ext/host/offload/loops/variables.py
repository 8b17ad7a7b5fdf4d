"""What a nest of `prange` loops does with each variable that outlives an iteration."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba

from numba_ext.host.offload.arrays.values import is_scalar
from numba_ext.host.offload.code.loops import Loop
from numba_ext.host.offload.code.outlining import outline_loop
from numba_ext.host.offload.loops import kernels, reductions
from numba_ext.host.offload.loops.binding import Binding, Unsuited
from numba_ext.host.offload.loops.dataflow import READS, Dataflow, is_among
from numba_ext.host.offload.loops.reductions import Combiner
from numba_ext.host.routing import is_array
from numba_ext.target.diagnostics import Place, Refusal
from numba_ext.target.routine import Step

_LIGHT = (numba.prange, len, slice, abs, min, max, int, float)
_DEPENDENCE = (
    "the prange loop carries {0!r} from one iteration to the next: assign {0!r} before each "
    "iteration reads it, make it a reduction such as {0} += x or {0} = max({0}, x), or use range"
)


class Nest(NamedTuple):
    """Some loops that become one range."""

    loops: Sequence[Loop]
    counters: list[str | None]  # None for one that the body assigns too.
    shared: list[str]  # The reduced arrays, but for those whose every index has all the counters.
    latest: list[str]  # The other variables that are read after the loop.
    is_light: bool  # Its body has no loop, and calls little but operators.
    is_strided: bool  # It steps along another axis of an array than the last.


class Variables:
    """The loop reduces into `scalars` and `arrays`. Making this refuses any other dependence.

    An array is `rebound` by `a = a + x` and its like, and `indexed` by `a[k] += x`.
    """

    def __init__(self, binding: Binding, read_later: Sequence[str]) -> None:
        loop, given = binding.loop, binding.arguments
        code = outline_loop(loop, binding.interface(), {}, raises=True)
        self._flow = Dataflow(binding.function(code), given)
        binding.require_tuples_to_serve(self._flow)
        self._ranks = {name: getattr(value, "ndim", 0) for name, value in given.items()}
        self.scalars: dict[str, Combiner] = {}
        self.arrays: dict[str, Combiner] = {}
        self.rebound: list[str] = []
        self.indexed: dict[str, list[Step]] = {}
        for name in sorted(loop.read_first(loop.head).intersection(binding.carried)):
            self._classify(loop, name, given[name])
        for name, value in given.items():
            if is_array(value) and (found := reductions.of_elements(self._flow, name)):
                self.arrays[name], self.indexed[name] = found
        self._read_later = set(read_later) - {*self.scalars, *self.arrays}
        for name in self._read_later:  # In the kernel, None stands for "not assigned".
            if any(self._flow.value(x.args[0]) is None for x in self._flow.assignments(name)):
                raise Unsuited(f"it sets {name!r} to None")

    def _classify(self, loop: Loop, name: str, value: Any) -> None:
        if not (combiner := reductions.of_variable(self._flow, name)):
            line = next((step.line for step in self._flow.consumers(name)), loop.line)
            place = Place(kernels.location_of(loop)._replace(line=line), "")
            raise Refusal(_DEPENDENCE.format(name)).at([place])
        is_in_place = self._flow.is_updated_in_place(name)
        if is_array(value) and (value.shape != () or (is_in_place and not is_scalar(value))):
            self.arrays[name] = combiner
            self.rebound += [] if is_in_place else [name]
        else:
            self.scalars[name] = combiner

    def nest(self, loops: Sequence[Loop]) -> Nest:
        flow, names = self._flow, (loop.counter for loop in loops)
        counters = [name if name and len(flow.assignments(name)) == 1 else None for name in names]

        def is_own(read: Step) -> bool:
            sources = map(flow.source, flow.members(read.args[1]))
            return {each for each in sources if isinstance(each, str)}.issuperset(counters)

        owned = [name for name, reads in self.indexed.items() if all(map(is_own, reads))]
        shared = [name for name in self.arrays if name not in owned]
        latest = sorted(self._read_later.difference(counters))
        is_light = len(flow.routine.loops) == len(loops) and not any(
            map(self._is_heavy, flow.steps)
        )
        is_strided = any(self._is_strided(step, counters[-1]) for step in flow.steps)
        return Nest(loops, counters, shared, latest, is_light, is_strided)

    def _is_heavy(self, step: Step) -> bool:
        return isinstance(step.callee, str) and not is_among(self._flow.callee(step), _LIGHT)

    def _is_strided(self, step: Step, counter: str | None) -> bool:
        if not is_among(self._flow.callee(step), [*READS, operator.setitem]):
            return False
        array, *sources = map(self._flow.source, [step.args[0], *self._flow.members(step.args[1])])
        ndim = self._ranks.get(array, 0) if isinstance(array, str) else 0
        return any(isinstance(x, str) and x == counter for x in sources[: max(ndim - 1, 0)])
