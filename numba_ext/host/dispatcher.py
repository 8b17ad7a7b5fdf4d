"""What `dpjit` makes: Numba's dispatcher, which offloads the calls that compute on devices."""

import inspect
import traceback
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import CodeType
from typing import TYPE_CHECKING, Any

from numba.core import types
from numba.core.registry import CPUDispatcher
from numba.core.typing import Signature

from numba_ext import config
from numba_ext.dispatcher.declaration import declare
from numba_ext.host import routing
from numba_ext.host.arrays import OutOfReachError, foreign_array_type
from numba_ext.host.constants import number_class
from numba_ext.host.early import compile_early
from numba_ext.host.pipeline import HostCompiler
from numba_ext.host.routing import Mentions, holds_array, is_device_array
from numba_ext.host.structs import HeldStruct
from numba_ext.ir.sites import Location
from numba_ext.kernel_api.structs import is_struct, passed_attributes
from numba_ext.target.diagnostics import CompileError, compile_error
from numba_ext.target.options import Options

if TYPE_CHECKING:
    from numba_ext.host.offload.report import Report
    from numba_ext.host.offload.running import Offloaded


def is_beyond_numba(error: BaseException) -> bool:
    """Whether the function itself cannot be compiled, and not one of its kernels."""
    if isinstance(error, CompileError):
        return isinstance(error, OutOfReachError)
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return all(frame.f_code is not compile_early.__code__ for frame in frames)


def _converted(value: Any, kind: types.Type | None) -> Any:
    if not isinstance(kind, types.Number | types.Boolean):
        return value
    return number_class(kind)(value.item() if is_device_array(value) else value)


class _BeyondNumbaError(Exception):
    pass


class HostDispatcher(CPUDispatcher):
    """Numba compiles what it can. `declared` are the signatures that it could not."""

    declared: Sequence[Signature] = ()
    _offloaded: "tuple[CodeType, Offloaded] | None" = None

    def __init__(self, py_func: Any, locals: Any = None, targetoptions: Any = None) -> None:
        super().__init__(py_func, locals, targetoptions, HostCompiler)

    @cached_property
    def _mentions(self) -> Mentions:
        return routing.mentions(self.py_func)

    @cached_property
    def _routes(self) -> dict[tuple[type, ...], bool]:
        """Whether calls with arguments of these classes are offloaded, where the classes decide."""
        return {}

    @cached_property
    def offload_options(self) -> Options:
        shared = {name: self.targetoptions.get(name) for name in ("fastmath", "boundscheck")}
        return Options(**declare(lambda: None, None, shared).codegen)

    @cached_property
    def _beyond_numba(self) -> dict[tuple[type, ...], bool]:
        """Whether calls with devices, and with arguments of these classes, are known to be."""
        return {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = (*args, *kwargs.values()) if kwargs else args
        if (is_offloaded := self._routes.get(classes := tuple(map(type, values)))) is None:
            is_offloaded = self._route(classes, values, [*self._parameters[: len(args)], *kwargs])
        if not is_offloaded:
            try:
                return super().__call__(*args, **kwargs)
            except _BeyondNumbaError:
                self._beyond_numba[classes] = True
                self._routes.pop(classes, None)
        return self._offload(args, kwargs)

    def _route(self, classes: tuple[type, ...], values: Sequence[Any], names: list[str]) -> bool:
        is_offloaded = bool(self.declared)
        if self._can_compile and not is_offloaded and self._has_devices(values):
            if classes not in self._beyond_numba:
                self._beyond_numba[classes] = self._is_sure_to_fail(values, names)
            is_offloaded = self._beyond_numba[classes]
        if all(map(routing.is_decided_by_class, values)):
            self._routes[classes] = is_offloaded
        return is_offloaded

    def _is_sure_to_fail(self, values: Sequence[Any], names: list[str]) -> bool:
        """To let Numba find that out takes half a second."""
        from numba_ext.host.offload.needs import touches_elements

        code = self.py_func.__code__
        if code.co_kwonlyargcount or code.co_flags & inspect.CO_VARKEYWORDS:
            return True
        containers = (value for value in values if isinstance(value, list | dict))
        if self._mentions.computations or any(holds_array(x, is_device_array) for x in containers):
            return True
        arrays = [name for name, x in zip(names, values, strict=False) if is_device_array(x)]
        return touches_elements(self.py_func, arrays)

    @property
    def _parameters(self) -> Sequence[str]:
        return self.py_func.__code__.co_varnames[: self.py_func.__code__.co_argcount]

    def _has_devices(self, values: Sequence[Any]) -> bool:
        return self._mentions.devices or any(holds_array(x, is_device_array) for x in values)

    def _reduce_states(self) -> dict[str, Any]:
        return {**super()._reduce_states(), "declared": self.declared}

    @classmethod
    def _rebuild(cls, declared: Sequence[Signature], **states: Any) -> Any:
        (made := super()._rebuild(**states)).declared = declared
        return made

    def _compile_for_args(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super()._compile_for_args(*args, **kwargs)
        except Exception as error:
            if is_beyond_numba(error) and self._has_devices(args):
                raise _BeyondNumbaError from None
            if isinstance(error, CompileError):  # Numba has added the steps of its pipeline.
                raise compile_error(error.cause, getattr(error, "python_kind", None)) from None
            raise

    def _offload(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        function = self.py_func if config.SIMULATOR else self._with_hooks()
        if not self.declared:
            return function(*args, **kwargs)
        args, returned = self._as_declared(args, kwargs)
        return _converted(function(*args), returned)

    def _with_hooks(self) -> Any:
        function = self.py_func
        if not (self._offloaded and self._offloaded[0] is function.__code__):
            from numba_ext.host.offload import running  # Few programs need it, and it is large.

            self._offloaded = function.__code__, running.offloaded(function, self.offload_options)
        return self._offloaded[1].version_of(function)

    def _as_declared(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[list[Any], Any]:
        """Also gives the type of the result."""
        bound = inspect.signature(self.py_func).bind(*args, **kwargs)
        bound.apply_defaults()
        given = tuple(map(self.typeof_pyval, bound.args))
        chosen = self.typingctx.resolve_overload(self.py_func, self.declared, given, {})
        if chosen is None:
            listed = ", ".join(map(str, given))
            raise TypeError(f"no signature of {self.py_func.__name__}() takes ({listed})")
        return list(map(_converted, bound.args, chosen.args)), chosen.return_type

    def inspect_offload(self, /, *args: Any, **kwargs: Any) -> "Report":
        """Say what becomes of each part of this call. It runs, and then its arrays are restored."""
        from numba_ext.host.offload import report
        from numba_ext.launcher import simulation

        restore = simulation.save(list(routing.arrays_in((*args, *kwargs.values()))))
        try:
            with report.collecting() as notes:
                self(*args, **kwargs)
                if not notes:
                    code = self.py_func.__code__
                    location = Location(code.co_filename, code.co_firstlineno, code.co_name)
                    report.note(location, "host", "nothing is offloaded")
        finally:
            restore()
        return notes

    def typeof_pyval(self, value: Any) -> types.Type:
        """It also knows CUDA's arrays and dataclasses, which the rest of Numba must not."""
        if (kind := super().typeof_pyval(value)) is not types.pyobject:
            return kind
        if isinstance(value, tuple):
            members = list(map(self.typeof_pyval, value))
            if types.pyobject not in members:
                kind = types.BaseTuple.from_types(members, type(value))
        elif is_struct(value):
            fields = {name: self.typeof_pyval(x) for name, x in passed_attributes(value).items()}
            kind = HeldStruct(type(value), fields)
        else:
            kind = foreign_array_type(value) or kind
        self._types_active_call.add(kind)  # Numba's C code needs it alive during the call.
        return kind
