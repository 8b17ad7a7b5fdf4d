"""dpnp arrays in compiled code, which may look at their shape but not at their elements."""

import itertools
import operator
from functools import cache
from typing import Any, NoReturn

import dpnp
import numpy as np
from dpnp import tensor
from numba.core import types
from numba.core.errors import TypingError
from numba.core.typing import templates
from numba.extending import typeof_impl
from numba.np.numpy_support import from_dtype

from numba_ext.host.calls import CallSite, Method, expose
from numba_ext.host.objects import Held
from numba_ext.host.queues import DEVICE, QUEUE
from numba_ext.launcher.arguments import layout_of
from numba_ext.target.diagnostics import CompileError

_OUT_OF_REACH = (
    "host code cannot read or write device memory: do this in a kernel, "
    "or return the dpnp array and do it in Python"
)
# Other uses get Numba's own error, in which the name of the type says where the memory is.
_ARITHMETIC = ("add", "sub", "mul", "truediv")


class ArrayType(Held):
    """Not one of Numba's arrays, so none of its loops and functions can reach the memory.

    `layout` is the one that a launch will find, or None if that depends on the sizes.
    """

    def __init__(self, dtype: np.dtype[Any], ndim: int, layout: str | None) -> None:
        self.dtype, self.ndim, self.layout = dtype, ndim, layout
        super().__init__(f"dpnp array({dtype}, {ndim}d, {layout or '?'}) in device memory")

    def widened(self) -> Held:
        return ArrayType(self.dtype, self.ndim, None)

    def attribute(self, name: str) -> types.Type | None:
        match name:
            case "shape" | "strides":
                return types.UniTuple(types.intp, self.ndim)
            case "size" | "ndim" | "itemsize" | "nbytes":
                return types.intp
            case "dtype":
                return types.DType(from_dtype(self.dtype))
            case "sycl_queue":
                return QUEUE
            case "device" | "sycl_device":
                return DEVICE
            case "usm_type":
                return types.unicode_type
            case "T":
                return self.widened()
            case "copy":  # The device makes it, in an order that the call may choose.
                layout = "C" if self.ndim < 2 else None
                return Method(f"{self}.copy", ArrayType(self.dtype, self.ndim, layout))
        if hasattr(dpnp.ndarray, name) and not name.startswith("_"):
            raise TypingError(f"a dpnp array has no {name!r} in compiled code; {_OUT_OF_REACH}")
        return None


_array_type = cache(ArrayType)  # Every call of a compiled function asks for its arguments' types.


@typeof_impl.register(dpnp.ndarray)
@typeof_impl.register(tensor.usm_ndarray)
def _typeof(array: Any, _: object) -> ArrayType:
    return _array_type(array.dtype, array.ndim, layout_of(array))


def _subscript(array: types.Type, index: types.Type) -> types.Type | None:
    if not isinstance(array, ArrayType):
        return None
    parts = list(index) if isinstance(index, types.BaseTuple) else [index]
    axes = [each for each in parts if each not in (types.none, types.ellipsis)]
    if not all(isinstance(each, types.Integer | types.SliceType) for each in axes):
        raise TypingError(f"compiled code indexes a dpnp array with integers and slices: {index}")
    if len(axes) > array.ndim:
        raise TypingError(f"{len(axes)} indices are too many for an array of {array.ndim}d")
    ndim = array.ndim + parts.count(types.none) - sum(isinstance(n, types.Integer) for n in axes)
    if ndim == 0 and types.ellipsis not in parts:
        return from_dtype(array.dtype)
    return ArrayType(array.dtype, ndim, "C" if array.layout == "C" and _is_run(parts) else None)


def _is_run(parts: list[types.Type]) -> bool:
    """Whether an index picks adjacent elements of a C array, whatever its shape."""
    rest = list(itertools.dropwhile(lambda each: isinstance(each, types.Integer), parts))
    if rest and isinstance(rest[0], types.SliceType) and not rest[0].has_step:
        del rest[0]
    return all(each in (types.none, types.ellipsis) for each in rest)


def _check_subscript(site: CallSite) -> None:
    if not isinstance(_subscript(*(each.kind for each in site.args)), ArrayType):
        _refuse(site)


def _refuse(_: CallSite) -> NoReturn:
    """An error of a typer would be buried in Numba's list of candidates, so this comes later."""
    raise CompileError(_OUT_OF_REACH)


def _first_array(*operands: types.Type) -> types.Type | None:
    return next((each for each in operands if isinstance(each, ArrayType)), None)


@templates.infer
class _Iteration(templates.AbstractTemplate):
    key = "getiter"

    def generic(self, args: Any, kwargs: Any) -> None:
        if _first_array(*args):
            raise TypingError(_OUT_OF_REACH)


expose(len, lambda array: types.intp if isinstance(array, ArrayType) else None)
expose(operator.getitem, _subscript, _check_subscript)
expose(operator.setitem, lambda array, _, __: _first_array(array) and types.none, _refuse)
for _name in _ARITHMETIC:
    expose(getattr(operator, _name), _first_array, _refuse)
    expose(getattr(operator, f"i{_name}"), _first_array, _refuse)
