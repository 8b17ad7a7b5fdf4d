"""Choose how to run a loop when the function reaches it."""

import sys
import warnings
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

from numba_ext.host.offload import report
from numba_ext.host.offload.arrays.libraries import library_of_class
from numba_ext.host.offload.code.flow import INTROSPECTION
from numba_ext.host.offload.code.loops import Loop
from numba_ext.host.offload.code.paths import Scope
from numba_ext.host.offload.loops.binding import Binding, Uncompilable, Unsuited, Uses
from numba_ext.host.offload.loops.iterables import Iterable
from numba_ext.host.offload.loops.kernels import Outcome, location_of
from numba_ext.host.offload.loops.on_host import HostLoop
from numba_ext.host.offload.loops.outlined import Outlined
from numba_ext.host.offload.loops.parallel import ParallelLoop
from numba_ext.host.offload.loops.serial import SerialLoop
from numba_ext.target.options import Options

T = TypeVar("T")

_MOST_VARIANTS = 32


class _Variant:
    """What is known of a loop for the bindings with one key."""

    def __init__(self) -> None:
        self.made: dict[type, Any] = {}
        self.refusals: dict[str, str] = {}  # Why it can never run in some way.

    def once(self, cls: type[T], *args: Any) -> T:
        if cls not in self.made:
            try:
                self.made[cls] = cls(*args)
            except Unsuited as error:
                raise Uncompilable(*error.args) from None
        found: T = self.made[cls]
        return found


class LoopHook:
    """It tries a parallel kernel, then a kernel of one work-item, then Python on copies."""

    def __init__(
        self,
        loop: Loop,
        loops: list[Loop],
        namespace: dict[str, Any],
        options: Options,
        note_activity: Callable[[], None],
    ) -> None:
        self._loop, self._loops, self._namespace, self._options = loop, loops, namespace, options
        self._note_activity, self._location = note_activity, location_of(loop)
        self._variants: dict[Hashable, _Variant] = {}

    @cached_property
    def _uses(self) -> Uses:
        return Uses(self._loop)

    @cached_property
    def _nest(self) -> list[Iterable]:
        """This loop, and each that is the whole body of the last and has fixed bounds."""
        nest, flow = [self._loop], self._loop.flow
        while (inner := nest[-1].only_content(self._loops)) and not any(
            flow.read(n) & self._loop.assigned or flow.assigned([n]) for n in inner.iterable
        ):
            nest.append(inner)
        return list(map(Iterable, nest))

    @cached_property
    def _inner(self) -> list[Iterable]:
        inside = (x for x in self._loops if x is not self._loop and x.head in self._loop.inside)
        return list(map(Iterable, inside))

    @cached_property
    def _carrying(self) -> list[Iterable]:
        """The inner loops that pass a variable on to their next iteration."""
        return [x for x in self._inner if x.loop.assigned & x.loop.read_first(x.loop.head)]

    def __call__(self) -> tuple[Any, ...]:
        snapshot = sys._getframe(1).f_locals
        scope, exits = Scope(dict(snapshot), self._namespace), self._loop.exits
        if type(snapshot) is dict and INTROSPECTION.isdisjoint(self._loop.flow.code.co_names):
            snapshot.clear()  # Before 3.13 the frame keeps it, and with it the arrays.
        binding, is_parallel = Binding(self._uses, scope), self._nest[0].is_prange(scope)
        outcomes: list[tuple[Any, ...] | None] = [None] * len(exits)
        if not (is_parallel or binding.device_arrays):
            return None, *outcomes
        self._note_activity()
        if outcome := self._run(binding, is_parallel):
            number, values = outcome
            outcomes[number] = results = exits[number].results
            if results:
                known = {**scope.variables, **_as_the_library_has(binding, values)}
                outcomes[number] = tuple(map(known.get, results))
        return self, *outcomes

    def _run(self, binding: Binding, is_parallel: bool) -> Outcome | None:
        if not (variant := self._variants.get(key := binding.key)):
            if len(self._variants) >= _MOST_VARIANTS:
                self._variants.clear()
            variant = self._variants[key] = _Variant()
        count = len(variant.made)
        try:
            return self._try_each_way(binding, variant, is_parallel)
        finally:
            if len(variant.made) > count and binding.captures_arrays():
                variant.made.clear()  # It would keep them alive.

    def _try_each_way(
        self, binding: Binding, variant: _Variant, is_parallel: bool
    ) -> Outcome | None:
        ways = {"parallel": self._in_parallel} if is_parallel else {}
        ways |= {"serial": self._on_one_item, "copies": self._on_copies}
        reasons: dict[str, str] = {}
        for name, way in ways.items():
            try:
                if name in variant.refusals:
                    raise Unsuited(variant.refusals[name])
                binding.require_outlining()
                outcome = way(binding, variant)
            except Unsuited as error:
                reasons[name] = str(error)
                if isinstance(error, Uncompilable):
                    variant.refusals[name] = str(error)
                if name == "parallel":
                    self._warn(str(error))
                continue
            if name == "serial":
                report.note(self._location, "serial", "the loop is one kernel of one work-item")
            elif name == "copies":
                text = f"the loop runs in Python on copies of its arrays, since {reasons['serial']}"
                report.note(self._location, "host", text)
            return outcome
        report.note(self._location, "host", f"the loop runs in Python, since {reasons['serial']}")
        return None

    def _warn(self, reason: str) -> None:
        text = f"the prange loop runs one iteration at a time, since {reason}"
        report.note(self._location, "serial", text)
        registry = self._namespace.setdefault("__warningregistry__", {})
        warnings.warn_explicit(text, RuntimeWarning, *self._location[:2], registry=registry)

    def _in_parallel(self, binding: Binding, variant: _Variant) -> Outcome:
        scope, nest = binding.scope, self._nest
        made = variant.once(ParallelLoop, binding, [each.loop for each in nest], self._options)
        ranges = [nest[0].evaluate(scope)]
        for each in nest[1:]:
            if not (ranges[-1] and each.is_prange(scope)):
                break
            ranges.append(each.evaluate(scope))
        return made.run(binding, ranges)

    def _outlined(self, binding: Binding, variant: _Variant) -> Outlined:
        if any(each.is_prange(binding.scope) for each in self._carrying):
            raise Unsuited("it has a prange loop with a reduction")
        return variant.once(Outlined, binding)

    def _on_one_item(self, binding: Binding, variant: _Variant) -> Outcome:
        outlined = self._outlined(binding, variant)
        return variant.once(SerialLoop, outlined, binding, self._options).run(binding)

    def _on_copies(self, binding: Binding, variant: _Variant) -> Outcome:
        made = variant.once(HostLoop, self._outlined(binding, variant), binding)
        count = self._nest[0].length(binding.scope) or 1
        return made.run(binding, count * count if self._inner else count)


def _as_the_library_has(binding: Binding, values: dict[str, Any]) -> dict[str, Any]:
    """NumPy's numbers serve with the arrays of any library but PyTorch."""
    for array in binding.device_arrays[:1] if values else ():
        if library := library_of_class(type(array)):
            return {name: library.own_number(value, array) for name, value in values.items()}
    return values
