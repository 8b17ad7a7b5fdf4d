"""Run a function as Python, with its regions recorded and its loops offered to kernels."""

import inspect
import sysconfig
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
from numba.core.registry import CPUDispatcher

from numba_ext.host.offload import report
from numba_ext.host.offload.arrays import calls, unfused
from numba_ext.host.offload.arrays.replay import Recording, Replay, SealedTrace, Tape
from numba_ext.host.offload.arrays.trace import Trace
from numba_ext.host.offload.arrays.values import Pending
from numba_ext.host.offload.code.call_sites import find_call_sites
from numba_ext.host.offload.code.flow import Flow
from numba_ext.host.offload.code.loops import find_loops
from numba_ext.host.offload.code.regions import Region, find_regions, one_call, whole_body
from numba_ext.host.offload.code.rewriting import HOOKS, with_hooks
from numba_ext.host.offload.loops.hook import LoopHook
from numba_ext.host.routing import can_be_inlined, holds_array, is_device_array
from numba_ext.ir.sites import Location
from numba_ext.target.captures import is_users
from numba_ext.target.options import Options

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_MOST_TAPES = 3  # Of one region.
# While no tape fits, only the first few of each so many runs try one, or record one.
_TRIES, _AMONG = 8, 128

Call = Callable[[Trace, Any, Sequence[Any], Mapping[str, Any]], Any]


class _Activity(threading.local):
    count = 0  # Of the regions and loops that have met a device array.


_activity = _Activity()


class Offloaded:
    """What is made of one function's code, in one module."""

    def __init__(self, code: CodeType, namespace: dict[str, Any], options: Options) -> None:
        self._flow, self._namespace, self._options = Flow(code), namespace, options

    @cached_property
    def _rewritten(self) -> tuple[CodeType, tuple[Any, ...]]:
        flow, namespace, options = self._flow, self._namespace, self._options
        loops = [loop for loop in find_loops(flow) if not loop.yields]
        regions = list(find_regions(flow, {loop.start for loop in loops}))
        sites = list(find_call_sites(flow, {n for x in regions for n in range(x.start, x.stop)}))
        hooks = (
            *(LoopHook(loop, loops, namespace, options, _note_activity) for loop in loops),
            *(_RegionHook(region, namespace, options) for region in regions),
            *(_CallHook(flow, site.start, namespace, options) for site in sites),
        )
        return with_hooks(flow, [*loops, *regions, *sites]), hooks

    @cached_property
    def _body(self) -> "_RegionHook | None":
        region = whole_body(self._flow)
        return _RegionHook(region, self._namespace, self._options) if region else None

    def version_of(self, function: FunctionType) -> FunctionType:
        """It has the function's cells and defaults."""
        code, hooks = self._rewritten
        made = FunctionType(
            code, self._namespace, None, function.__defaults__, function.__closure__
        )
        made.__kwdefaults__ = {**(function.__kwdefaults__ or {}), HOOKS: hooks}
        return made

    def inlined(
        self, function: FunctionType, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> "tuple[_RegionHook, list[Any]] | None":
        """A helper without branches joins its caller's trace. Gives its region and the inputs."""
        if self._body and (variables := _variables(function, args, keywords)) is not None:
            inputs = self._body.region.inputs
            if variables.keys() >= set(inputs):
                return self._body, [variables[name] for name in inputs]
        return None


def _note_activity() -> None:
    _activity.count += 1


def _variables(
    function: FunctionType, args: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any] | None:
    code = function.__code__
    if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        return None
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    if not (keywords or code.co_kwonlyargcount) and len(args) == code.co_argcount:
        return cells | dict(zip(code.co_varnames, args, strict=False))
    try:
        bound = inspect.signature(function, follow_wrapped=False).bind(*args, **keywords)
    except TypeError:
        return None
    bound.apply_defaults()
    return cells | bound.arguments


class _Namespace:
    """A module's globals as a key."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names

    def __hash__(self) -> int:
        return id(self.names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Namespace) and other.names is self.names


@lru_cache(maxsize=512)
def _offloaded(code: CodeType, file: str, namespace: _Namespace, options: Options) -> Offloaded:
    return Offloaded(code, namespace.names, options)


def offloaded(function: FunctionType, options: Options) -> Offloaded:
    code = function.__code__  # Code from two files can compare equal.
    return _offloaded(code, code.co_filename, _Namespace(function.__globals__), options)


class _RegionHook:
    def __init__(self, region: Region, namespace: dict[str, Any], options: Options) -> None:
        self.region, self._options = region, options
        self._function = FunctionType(region.code, namespace)
        file, name = region.code.co_filename, region.code.co_name
        self._locations = {n: Location(file, n, name) for _, _, n in region.code.co_lines() if n}
        self._tapes: list[Tape] = []
        self._misses = 0

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        """One that meets no device array is left to Python for the rest of the call."""
        may_replay = self._misses % _AMONG < _TRIES and report.current() is None
        for tape in self._tapes if may_replay else ():
            if (results := self._replay(tape, inputs)) is not None:
                self._misses = 0
                _note_activity()
                return self, *results
        trace = Trace(self._options)
        recording = Recording(trace) if may_replay else None
        try:
            pending = self.run(trace, inputs, recording.call if recording else calls.call)
            results = list(map(trace.force, pending))
        finally:
            trace.flush()
        if not trace.has_arrays:
            return None, *results
        self._misses += 1
        if recording and (found := recording.tape(pending)):
            self._tapes = [found, *self._tapes][:_MOST_TAPES]
        _note_activity()
        return self, *results

    def _replay(self, tape: Tape, inputs: Sequence[Any]) -> list[Any] | None:
        trace, replay = SealedTrace(self._options), Replay(tape)
        try:
            pending = self.run(trace, inputs, replay.call)
            replay.check_end(pending)
        except Exception:  # Nothing has happened yet. An error of the user's will come again.
            return None
        replay.run()
        return list(map(trace.force, pending))

    def run(self, trace: Trace, inputs: Sequence[Any], call: Call) -> tuple[Any, ...]:
        locations = self._locations

        def apply(line: int, function: Any, /, *args: Any, **keywords: Any) -> Any:
            trace.location = locations[line]
            if type(function) is not BuiltinFunctionType:
                if type(function) is MethodType and _as_helper(function.__func__, args):
                    function, args = function.__func__, (function.__self__, *args)
                if helper := _as_helper(function, args):
                    return call_helper(helper, args, keywords)
            return call(trace, function, args, keywords)

        def call_helper(helper: FunctionType, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
            made = offloaded(helper, trace.options)
            if inlined := made.inlined(helper, args, keywords):
                body, values = inlined
                return body.run(trace, values, call)[-1]
            before = _activity.count
            result = unfused.call_unseen(trace, made.version_of(helper), args, keywords)
            trace.has_arrays |= _activity.count != before
            return result

        results: tuple[Any, ...] = self._function(apply, self.region.constants, *inputs)
        return results


class _CallHook:
    """Makes a region of one call, if its callee needs that and is given a device array."""

    def __init__(
        self, flow: Flow, position: int, namespace: dict[str, Any], options: Options
    ) -> None:
        self._region = cache(lambda: _RegionHook(one_call(flow, position), namespace, options))

    def __call__(self, callee: Any) -> Any:
        function = callee.__func__ if type(callee) is MethodType else callee
        if type(function) is FunctionType and _as_helper(function, ()):
            is_wanted = function.__name__ != "<genexpr>"
        else:
            is_wanted = isinstance(function, (CPUDispatcher, np.ufunc, type(np.sum)))
        return partial(self._call, callee) if is_wanted else callee

    def _call(self, callee: Any, /, *args: Any, **keywords: Any) -> Any:
        values = callee.__self__ if type(callee) is MethodType else None, *args, *keywords.values()
        if any(holds_array(each, is_device_array) for each in values):
            return self._region()(callee, args, keywords)[1]
        return callee(*args, **keywords)


def _as_helper(function: Any, args: Sequence[Any]) -> FunctionType | None:
    """A function of the user's, whose code is offloaded too. That of a package is left alone."""
    if type(function) is FunctionType:
        is_installed = function.__code__.co_filename.startswith(_INSTALLED)
        return (
            None if is_installed or not is_users(function.__globals__.get("__name__")) else function
        )
    if isinstance(function, CPUDispatcher) and can_be_inlined(function):
        has_arrays = any(isinstance(x, Pending) or is_device_array(x) for x in args)
        return function.py_func if has_arrays else None
    return None
