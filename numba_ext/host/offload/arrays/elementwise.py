"""Record operators and ufuncs, with the shapes and dtypes that NumPy gives."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from numba_ext.host.offload.arrays import layouts
from numba_ext.host.offload.arrays.layouts import Layout, cached
from numba_ext.host.offload.arrays.libraries import Place, Unfusable
from numba_ext.host.offload.arrays.trace import Trace
from numba_ext.host.offload.arrays.values import NUMBERS, Lazy, Masked

Dtypes = tuple[np.dtype[Any], ...]
# Takes the operands' dtypes, or Python's classes. Gives those to cast them to, and the result's.
Resolve = Callable[..., Dtypes]

_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
# Powers with these exponents are compiled as products and roots.
_USUAL_EXPONENTS = frozenset({-3, -2, -1, 0, 0.5, 1, 2, 3, 4, 5, 6})


def as_operand(trace: Trace, value: Any) -> Any:
    """A number, or what stands for a device array."""
    if type(value) in NUMBERS or (type(value) is Masked and value.made is None):
        return value
    if (found := trace.lazy(value)) is None:
        raise Unfusable
    return found


def as_array(trace: Trace, value: Any) -> Lazy:
    if (found := trace.lazy(value)) is None:
        raise Unfusable
    return found


def place_of(arrays: Sequence[Lazy]) -> Place:
    if not arrays:
        raise Unfusable
    place = arrays[0].buffer.place
    for each in arrays:
        if each.buffer.place is not place:
            raise Unfusable("its operands are on different devices or queues")
    return place


def converted(number: Any, dtype: np.dtype[Any]) -> Any:
    try:
        return dtype.type(number)
    except (OverflowError, TypeError, ValueError):
        raise Unfusable(f"{number!r} is no {dtype}") from None


def apply(trace: Trace, function: Any, resolve: Resolve, values: Sequence[Any]) -> Lazy | Masked:
    """Arrays that one mask has selected from are computed whole, and stay masked."""
    operands = [x if type(x) is Lazy else as_operand(trace, x) for x in values]
    if Masked in map(type, operands):
        masked = [each for each in operands if type(each) is Masked]
        has_others = any(type(each) is Lazy and each.shape for each in operands)
        if not has_others and all(each.key == masked[0].key for each in masked):
            whole = [each.values if type(each) is Masked else each for each in operands]
            return Masked(_apply(trace, function, resolve, whole), masked[0].mask, masked[0].key)
        operands = [trace.lazy(each) if type(each) is Masked else each for each in operands]
    return _apply(trace, function, resolve, operands)


def _apply(trace: Trace, function: Any, resolve: Resolve, operands: list[Any]) -> Lazy:
    place = place_of([each for each in operands if type(each) is Lazy])
    if function in _COMPARISONS and place.library.follows_numpy:
        operands = list(map(_widened, operands, operands[::-1]))
    kinds = tuple([each.layout if type(each) is Lazy else type(each) for each in operands])
    layout, dtypes = _infer(resolve, kinds, place)
    listed = [x if type(x) is Lazy else converted(x, dtypes[n]) for n, x in enumerate(operands)]
    if function is np.power:
        listed[1] = _exponent(operands[1], listed[1], dtypes[1])
    result = trace.define(function, layout, place, listed, dtypes)
    result.is_scalar = not layout.shape
    return result


def _widened(number: Any, other: Any) -> Any:
    """NumPy compares integers with one of Python's exactly, even if it is out of their range."""
    if type(number) is not int or type(other) is not Lazy or other.dtype.kind not in "iu":
        return number
    limits = np.iinfo(other.dtype)
    return number if limits.min <= number <= limits.max else converted(number, np.dtype(np.int64))


def _exponent(given: Any, cast: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "i" and (isinstance(given, Lazy) or given < 0):
        raise Unfusable("an integer to a negative power is an error")
    is_usual = type(given) in (int, float) and given in _USUAL_EXPONENTS
    return f"{given:g}" if is_usual else cast


@cached
def _infer(resolve: Resolve, kinds: tuple[Any, ...], place: Place) -> tuple[Layout, Dtypes]:
    arrays = [each for each in kinds if isinstance(each, Layout)]
    given = (
        x.dtype if isinstance(x, Layout) else x if x in (int, float, complex) else np.dtype(x)
        for x in kinds
    )
    try:
        shape = np.broadcast_shapes(*(each.shape for each in arrays))
        *dtypes, result = resolve(*given)
    except (TypeError, ValueError) as error:
        raise Unfusable(str(error)) from None
    if not place.library.follows_numpy and result.itemsize == 2 and result.kind not in "iu":
        dtypes = [
            np.dtype(np.float32) if x == result else x for x in dtypes
        ]  # As PyTorch computes.
    for dtype in (*dtypes, result):
        place.require(dtype)
    return layouts.like(arrays, shape, result), tuple(dtypes)


@cached
def like_ufunc(ufunc: np.ufunc) -> Resolve:
    return lambda *dtypes: ufunc.resolve_dtypes((*dtypes, None))


def compute(trace: Trace, ufunc: np.ufunc, *operands: Any) -> Any:
    return apply(trace, ufunc, like_ufunc(ufunc), operands)


def call_ufunc(ufunc: np.ufunc, trace: Trace, /, *operands: Any, out: Any = None) -> Any:
    if len(operands) == ufunc.nin + 1 and out is None:
        operands, out = operands[:-1], operands[-1]
    if len(operands) != ufunc.nin:
        raise Unfusable
    result = apply(trace, ufunc, like_ufunc(ufunc), operands)
    if out is None:
        return result
    _store_result(trace, as_array(trace, out), as_array(trace, result))
    return out


def update(ufunc: np.ufunc, trace: Trace, target: Any, value: Any, /) -> Any:
    """`target += value` and its like."""
    own = as_operand(trace, target)
    result = compute(trace, ufunc, own, value)
    if type(own) is Masked and own.made is None and type(result) is Masked:
        _require_same_kind(own.values, result.values)
        own.values = cast(trace, result.values, own.values.dtype)
    elif type(own) in NUMBERS or (type(own) is Lazy and own.is_scalar and _follows_numpy(own)):
        return result
    else:
        _store_result(trace, as_array(trace, own), as_array(trace, result))
    return target


def _follows_numpy(array: Lazy) -> bool:
    return array.buffer.place.library.follows_numpy


def _require_same_kind(target: Lazy, result: Lazy) -> None:
    if target.dtype != result.dtype and not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise TypeError(f"a result of {result.dtype} cannot be stored in place in {target.dtype}")


def _store_result(trace: Trace, target: Lazy, result: Lazy) -> None:
    _require_same_kind(target, result)
    if not can_broadcast(result.shape, target.shape):
        raise ValueError(f"a result of shape {result.shape} does not fit into {target.shape}")
    place_of([target, result])
    trace.store(target, result)


@cached
def can_broadcast(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(shape[::-1], target[::-1], strict=False)
    return len(shape) <= len(target) and all(own in (1, wanted) for own, wanted in pairs)


def cast(trace: Trace, array: Lazy, dtype: np.dtype[Any]) -> Lazy:
    """Always a new array."""
    require_castable(array, dtype)
    return trace.copy(array, layouts.like([array.layout], array.shape, dtype), array.buffer.place)


def require_castable(array: Lazy, dtype: np.dtype[Any]) -> None:
    array.buffer.place.require(dtype)
    if array.dtype.kind == "c" and dtype.kind not in "cb":
        raise Unfusable("it drops imaginary parts")


def _resolve_choice(condition: Any, x: Any, y: Any) -> Dtypes:
    result = np.result_type(*(each(0) if isinstance(each, type) else each for each in (x, y)))
    return np.dtype(bool), result, result, result


def where(trace: Trace, condition: Any, x: Any, y: Any, /) -> Any:
    return apply(trace, np.where, _resolve_choice, (condition, x, y))


def clip(trace: Trace, a: Any, /, min: Any = None, max: Any = None) -> Any:
    if min is None and max is None:
        raise Unfusable
    raised = a if min is None else compute(trace, np.maximum, a, min)
    return raised if max is None else compute(trace, np.minimum, raised, max)


def rounded(trace: Trace, a: Any, /) -> Any:
    array = as_array(trace, a)
    if array.dtype.kind not in "fc":
        raise Unfusable
    return compute(trace, np.rint, array)


def like_exp(function: Any) -> Callable[..., Any]:
    """For a function of real numbers that NumPy lacks."""
    return partial(_call_real, function)


def _call_real(function: Any, trace: Trace, x: Any, /) -> Any:
    if as_array(trace, x).dtype.kind != "f":
        raise Unfusable
    return apply(trace, function, like_ufunc(np.exp), [x])


def call_outer(ufunc: np.ufunc, trace: Trace, a: Any, b: Any, /) -> Any:
    left, right = as_array(trace, a), as_array(trace, b)
    layout = layouts.indexed(left.layout, (..., *[None] * len(right.shape)))
    assert layout
    return compute(trace, ufunc, Lazy(left.buffer, layout), right)


def outer(trace: Trace, a: Any, b: Any, /) -> Any:
    if any(len(as_array(trace, each).shape) != 1 for each in (a, b)):
        raise Unfusable
    return call_outer(np.multiply, trace, a, b)
