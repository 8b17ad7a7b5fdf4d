"""Run a loop as a kernel of one work-item, so that its elements never leave the device."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from numba_ext.host.offload.arrays.values import is_scalar
from numba_ext.host.offload.loops import kernels, restarting, results
from numba_ext.host.offload.loops.binding import Binding, Unsuited
from numba_ext.host.offload.loops.kernels import Outcome
from numba_ext.host.offload.loops.outlined import Outlined
from numba_ext.host.offload.loops.passing import as_number
from numba_ext.host.routing import is_array
from numba_ext.target.builtins.arrays import overlap
from numba_ext.target.functions import DeviceFunction
from numba_ext.target.options import Options

# One work-item does so many elements in the time that the host takes to launch a kernel for them.
_ON_A_CPU, _ON_A_GPU = 2**15, 2**7


class SerialLoop:
    def __init__(self, outlined: Outlined, binding: Binding, options: Options) -> None:
        self._outlined, flow, given = outlined, outlined.flow, binding.arguments
        binding.require_numpys_meanings()
        binding.require_tuples_to_serve(flow)
        arrays = [name for name in binding.carried if is_array(given[name])]
        self._numbers = [
            name
            for name in arrays
            if given[name].ndim == 0
            and (is_scalar(given[name]) or not flow.is_updated_in_place(name))
        ]
        self._arrays = [name for name in arrays if name not in self._numbers]
        for name in set(self._arrays).intersection(outlined.outputs):
            self._require_swaps(name)
        self._reports = bool(outlined.outputs) or len(binding.loop.exits) > 1
        self._kernel = kernels.make_kernel(
            binding,
            ["words"],
            list(self._lines(kernels.parameters_for(binding))),
            {"loop": DeviceFunction(outlined.function, options={"is_strict": True}), **_HELPERS},
            dataclasses.replace(options, boundscheck=True),
        )

    def _require_swaps(self, name: str) -> None:
        """A kernel can tell which of its arguments a variable holds, but cannot return an array."""
        flow = self._outlined.flow
        sources = map(flow.copied_from, flow.assignments(name))
        if not all(isinstance(source, str) and source in self._arrays for source in sources):
            raise Unsuited(f"it makes a new array for {name!r}")

    def _lines(self, given: dict[str, str]) -> Iterator[str]:
        yield f"ended = loop({', '.join(given.values())})"
        if self._reports:
            yield "keep(words[0], ended[0], '')"
        candidates = "".join(f"{given[each]}, " for each in self._arrays)
        for n, name in enumerate(self._outlined.outputs, 1):
            value = f"which(ended[{n}], ({candidates}))" if name in self._arrays else f"ended[{n}]"
            yield f"keep(words[{n}], {value}, {name!r})"

    def run(self, binding: Binding) -> Outcome:
        given, outputs = binding.arguments, self._outlined.outputs
        work = self._outlined.work(given)
        if work > _ON_A_CPU or (work > _ON_A_GPU and not kernels.is_on_cpu(binding)):
            raise Unsuited("its statements are large enough for kernels of their own")
        words = results.room_for(1 + len(outputs))
        passed = binding.passed() | {name: as_number(given[name]) for name in self._numbers}
        args = *passed.values(), words if self._reports else None
        restarting.launch(self._kernel, args, binding.loop.is_watched)
        number, *values = map(results.read, words)
        for n, name in enumerate(outputs):
            if name in self._arrays and values[n] is not None:
                values[n] = given[self._arrays[values[n]]]
        return self._outlined.outcome(binding, number or 0, values)


@DeviceFunction
def _which(array: Any, candidates: Any) -> Any:
    if array is None:
        return None
    found = 0
    for n, candidate in enumerate(candidates):
        if overlap.is_same(array, candidate):
            found = n
    return found


_HELPERS = {"keep": results.keep, "which": _which}
