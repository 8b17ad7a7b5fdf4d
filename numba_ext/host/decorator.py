"""The `dpjit` decorator."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

import numba
from numba.core import sigutils
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature, signature

from numba_ext.dispatcher.declaration import Signatures, is_signatures
from numba_ext.host.arrays import ArrayType
from numba_ext.host.dispatcher import HostDispatcher, is_beyond_numba
from numba_ext.host.pipeline import HostCompiler
from numba_ext.host.routing import mentions

if TYPE_CHECKING:
    from numba_ext.host.offload.report import Report

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class HostOptions(TypedDict, total=False):
    """The options of `numba.njit`."""

    boundscheck: bool | None
    cache: bool
    debug: bool
    error_model: str
    fastmath: bool | set[str]
    forceinline: bool
    inline: str
    locals: dict[str, Any]
    nogil: bool
    parallel: bool


class HostFunction(Protocol[P, R_co]):
    """Numba's dispatcher, as editors see it."""

    signatures: list[tuple[Any, ...]]

    @property
    def py_func(self) -> Callable[P, R_co]: ...
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    def inspect_offload(self, *args: P.args, **kwargs: P.kwargs) -> "Report": ...
    def __getattr__(self, name: str) -> Any: ...


@overload
def dpjit(
    function_or_signature: Signatures = None, **options: Unpack[HostOptions]
) -> Callable[[Callable[P, R]], HostFunction[P, R]]: ...
@overload
def dpjit(
    function_or_signature: Callable[P, R], **options: Unpack[HostOptions]
) -> HostFunction[P, R]: ...
def dpjit(function_or_signature: Any = None, **options: Any) -> Any:
    """Offload a function's `prange` loops and array statements, if it is given device arrays.

    On NumPy's arrays it is `numba.njit`, whose signatures and options it takes.
    """

    def decorate(function: Any, signatures: Signatures = None) -> Any:
        declared = []
        try:
            made = numba.njit(signatures, pipeline_class=HostCompiler, **options)(function)
        except Exception as error:
            listed = signatures if isinstance(signatures, list) else [signatures]
            declared = [_signature(each) for each in listed if is_beyond_numba(error)]
            if not (declared and (mentions(function).devices or any(map(_has_array, declared)))):
                raise
            made = numba.njit(pipeline_class=HostCompiler, **options)(function)
        if isinstance(made, Dispatcher):  # Or else NUMBA_DISABLE_JIT is set.
            made.__class__, made.declared = HostDispatcher, declared
        return made

    if is_signatures(function_or_signature):
        return lambda function: decorate(function, function_or_signature)
    return decorate(function_or_signature)


def _signature(given: Any) -> Signature:
    args, result = sigutils.normalize_signature(given)
    return signature(result, *args)


def _has_array(declared: Signature) -> bool:
    return any(isinstance(kind, ArrayType) for kind in declared.args)
