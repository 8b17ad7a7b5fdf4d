"""The `dpjit` decorator."""

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

import numba

from numba_ext.dispatcher.declaration import Signatures
from numba_ext.host.pipeline import HostCompiler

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
    """`numba.njit`, for a host function that holds dpnp arrays and launches kernels.

    Unlike `njit`, it lets go of the function's arrays when an exception leaves it.
    """
    return numba.njit(function_or_signature, pipeline_class=HostCompiler, **options)
