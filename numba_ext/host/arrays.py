"""Device arrays in compiled code, which may look at their shape but not at their elements."""

import itertools
import operator
from typing import Any, ClassVar, NoReturn

import numpy as np
from numba.core import types
from numba.core.errors import TypingError
from numba.core.typing import templates
from numba.np.numpy_support import from_dtype

from numba_ext.host.calls import CallSite, expose
from numba_ext.host.objects import Held
from numba_ext.launcher import libraries
from numba_ext.launcher.arguments import describe_array
from numba_ext.launcher.cuda.arrays import CardLibrary, CuPy
from numba_ext.target.diagnostics import CompileError

OUT_OF_REACH = (
    "code that Numba compiles cannot read or write device memory: do this in a kernel, "
    "or in a dpjit function that Python calls"
)
# These operators get that message. Others get Numba's, which shows the type's name.
_ARITHMETIC = ("add", "sub", "mul", "truediv")


class OutOfReachError(CompileError):
    pass


class ArrayType(Held):
    """A device array. It is no `types.Array`, so that Numba's own code never reads its memory.

    `layout` is the one that a launch will find, or None if that depends on the sizes.
    """

    library: ClassVar[str] = "foreign"

    def __init__(self, dtype: np.dtype[Any], ndim: int, layout: str | None) -> None:
        self.dtype, self.ndim, self.layout = dtype, ndim, layout
        described = f"{self.library} array({dtype}, {ndim}d, {layout or '?'})"
        super().__init__(f"{described} in device memory")

    def widened(self) -> Held:
        return type(self)(self.dtype, self.ndim, None)

    def attribute(self, name: str) -> types.Type | None:
        """Only the attributes that mean the same in every library."""
        if name == "shape":
            return types.UniTuple(types.intp, self.ndim)
        return types.intp if name in ("ndim", "nbytes") else None


class CuPyArrayType(ArrayType):
    library = "CuPy"

    def attribute(self, name: str) -> types.Type | None:
        if name == "dtype":
            return types.DType(from_dtype(self.dtype))
        return types.intp if name in ("size", "itemsize") else super().attribute(name)


def foreign_array_type(value: Any) -> ArrayType | None:
    """The type of an array of CuPy, PyTorch or the like, or None for any other value."""
    library, array = libraries.find(value) or (None, None)
    if not isinstance(library, CardLibrary) or not (info := describe_array("array", array)):
        return None
    kind = CuPyArrayType if isinstance(library, CuPy) else ArrayType
    return kind(info.dtype, len(info.shape), info.layout)


def _subscript(array: types.Type, index: types.Type) -> types.Type | None:
    if not isinstance(array, ArrayType):
        return None
    parts = list(index) if isinstance(index, types.BaseTuple) else [index]
    axes = [each for each in parts if each not in (types.none, types.ellipsis)]
    if not all(isinstance(each, types.Integer | types.SliceType) for each in axes):
        raise TypingError(f"compiled code indexes a device array with integers and slices: {index}")
    if len(axes) > array.ndim:
        raise TypingError(f"{len(axes)} indices are too many for an array of {array.ndim}d")
    ndim = array.ndim + parts.count(types.none) - sum(isinstance(n, types.Integer) for n in axes)
    if ndim == 0 and types.ellipsis not in parts:
        return from_dtype(array.dtype)
    return type(array)(array.dtype, ndim, "C" if array.layout == "C" and _is_run(parts) else None)


def _is_run(parts: list[types.Type]) -> bool:
    """Whether an index picks adjacent elements of a C array, whatever its shape."""
    rest = list(itertools.dropwhile(lambda each: isinstance(each, types.Integer), parts))
    if rest and isinstance(rest[0], types.SliceType) and not rest[0].has_step:
        del rest[0]
    return all(each in (types.none, types.ellipsis) for each in rest)


def _check_subscript(site: CallSite) -> None:
    if not isinstance(_subscript(*(each.kind for each in site.args)), ArrayType):
        _refuse(site)


def _refuse(site: CallSite) -> NoReturn:
    """Raised during lowering. During typing, Numba would bury it in a list of candidates."""
    raise OutOfReachError(OUT_OF_REACH)


def _first_array(*operands: types.Type) -> ArrayType | None:
    return next((each for each in operands if isinstance(each, ArrayType)), None)


@templates.infer
class _Iteration(templates.AbstractTemplate):
    key = "getiter"

    def generic(self, args: Any, kwargs: Any) -> None:
        if _first_array(*args):
            raise TypingError(OUT_OF_REACH)


expose(len, lambda array: types.intp if isinstance(array, ArrayType) else None)
expose(operator.getitem, _subscript, _check_subscript)
expose(operator.setitem, lambda array, _, __: _first_array(array) and types.none, _refuse)
for _name in _ARITHMETIC:
    expose(getattr(operator, _name), _first_array, _refuse)
    expose(getattr(operator, f"i{_name}"), _first_array, _refuse)
