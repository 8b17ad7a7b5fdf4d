"""NumPy's reductions and running totals, written in the kernel language."""

import math
import operator
from typing import Any

import numpy as np

from numba_ext.kernel_api import static_range
from numba_ext.target.builtins.arrays.primitives import (
    array_method,
    at,
    axes_of,
    filled_by,
    has_halves,
    known,
    numpy_function,
    over,
    put,
    tabulate_loops,
    with_last,
)
from numba_ext.target.expressions import ArrayLike
from numba_ext.target.registry import written_in_python


def reduce(function: Any, a: Any, axis: Any, keepdims: Any, *extra: Any, dtype: Any = None) -> Any:
    """`function(x, *extra)` for each `x` that spans the axes. An array of those has `dtype`."""
    a, keepdims = np.asarray(a), known(keepdims, "keepdims")
    others, named = axes_of(a, axis)
    if not (others or keepdims):
        return function(a, *extra)
    shape: Any = ()
    for n in static_range(a.ndim):
        shape += (a.shape[n],) if n in others else (1,) if keepdims else ()
    places = others if keepdims else tuple(range(len(others)))
    return tabulate_loops(_reduce_at, shape, dtype, function, places, with_last(a, named), *extra)


def _reduce_at(positions: Any, function: Any, places: Any, x: Any, *extra: Any) -> Any:
    outer: Any = ()
    for n in places:
        outer += (positions[n],)
    return function(at(x, *outer) if len(outer) < x.ndim else x[outer + (None,)], *extra)  # noqa: RUF005


def fold(x: Any, total: Any, combine: Any) -> Any:
    """Takes the elements in row-major order."""
    if x.ndim == 0:
        return combine(total, at(x))
    for k in over(x, len(x)):
        total = combine(total, at(x, k)) if x.ndim == 1 else fold(at(x, k), total, combine)
    return total


@written_in_python(operator.contains, ArrayLike)
def _contains(array: Any, wanted: Any) -> bool:
    return bool(fold(array, False, lambda found, item: found | (item == wanted)))


def _dtype_of_sum(a: Any, dtype: Any) -> Any:
    """NumPy sums integers in 64 bits."""
    if dtype is not None:
        return dtype
    own = np.asarray(a).dtype
    return np.uint64 if own.kind == "u" else np.int64 if own.kind in "bi" else own


def _accumulate(x: Any, start: int, combine: Any, dtype: Any) -> Any:
    if dtype is None and has_halves(x):
        return x.dtype.type(_accumulate(x, start, combine, np.float32))
    if dtype is not None:
        convert = np.dtype(dtype).type
        return fold(x, convert(start), lambda total, item: convert(combine(total, convert(item))))
    if x.dtype.kind == "u":  # As uint32, so that the result is exact and meets signed numbers.
        return fold(x, np.uint32(start), combine)
    return fold(x, np.dtype(_dtype_of_sum(x, None)).type(start), combine)


@array_method("sum", np.sum)
def _sum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(
        _accumulate, a, axis, keepdims, 0, operator.add, dtype, dtype=_dtype_of_sum(a, dtype)
    )


@array_method("prod", np.prod)
def _product(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(
        _accumulate, a, axis, keepdims, 1, operator.mul, dtype, dtype=_dtype_of_sum(a, dtype)
    )


def _mean_of(x: Any, dtype: Any) -> Any:
    if dtype is None and has_halves(x):
        return x.dtype.type(_mean_of(x, np.float32))
    total = fold(x, 0.0, operator.add) if dtype is None else _accumulate(x, 0, operator.add, dtype)
    return total / float(x.size)


@array_method("mean", np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(_mean_of, a, axis, keepdims, dtype)


def squared_size(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if isinstance(x, complex | np.complex64) else x * x


def _variance_of(x: Any, dtype: Any, ddof: Any) -> Any:
    if dtype is None and has_halves(x):
        return x.dtype.type(_variance_of(x, np.float32, ddof))
    mean = _mean_of(x, dtype)
    total = fold(x, 0.0, lambda total, item: total + squared_size(item - mean))
    return total / float(max(x.size - ddof, 0))


def _deviation_of(x: Any, dtype: Any, ddof: Any) -> Any:
    return math.sqrt(_variance_of(x, dtype, ddof))


@array_method("var", np.var)
def _variance(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    return reduce(_variance_of, a, axis, keepdims, dtype, ddof)


@array_method("std", np.std)
def _deviation(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    return reduce(_deviation_of, a, axis, keepdims, dtype, ddof)


def _or(found: Any, item: Any) -> Any:
    return found | bool(item)


def _and(holds: Any, item: Any) -> Any:
    return holds & bool(item)


def _count(count: Any, item: Any) -> Any:
    return count + bool(item)


@array_method("any", np.any)
def _any(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(fold, a, axis, keepdims, np.False_, _or)


@array_method("all", np.all)
def _all(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(fold, a, axis, keepdims, np.True_, _and)


@numpy_function(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(fold, a, axis, keepdims, np.int64(0), _count)


@numpy_function(np.allclose)
def _all_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(_all(np.isclose(a, b, rtol, atol, equal_nan)))


@numpy_function(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> bool:
    x, y = np.asarray(a1), np.asarray(a2)
    return x.shape == y.shape and bool(_all(x == y))


def _first(x: Any) -> Any:
    if x.size == 0:
        raise ValueError("an empty array has no smallest or largest element")
    return at(x, *(0,) * x.ndim)


def beats(item: Any, best: Any, compare: Any) -> Any:
    """The first NaN wins, as in NumPy."""
    return compare(item, best) | ((item != item) & (best == best))


def best_of(x: Any, compare: Any) -> Any:
    return fold(x, _first(x), lambda best, item: item if beats(item, best, compare) else best)


@array_method("min", np.min, np.amin)
def _min(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(best_of, a, axis, keepdims, operator.lt)


@array_method("max", np.max, np.amax)
def _max(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(best_of, a, axis, keepdims, operator.gt)


def _spread_of(x: Any) -> Any:
    return np.subtract(best_of(x, operator.gt), best_of(x, operator.lt))


@numpy_function(np.ptp)
def _peak_to_peak(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(_spread_of, a, axis, keepdims)


def _position_of_best(x: Any, compare: Any) -> Any:
    def step(state: Any, item: Any) -> Any:
        best, position, count = state
        wins = beats(item, best, compare)
        return item if wins else best, count if wins else position, count + 1

    return np.int64(fold(x, (_first(x), 0, 0), step)[1])


@array_method("argmin", np.argmin)
def _argmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(_position_of_best, a, axis, keepdims, operator.lt)


@array_method("argmax", np.argmax)
def _argmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return reduce(_position_of_best, a, axis, keepdims, operator.gt)


def along(out: Any, function: Any, axis: Any, x: Any, *extra: Any) -> None:
    """`function(row of out, row of x, *extra)` for all rows along an axis."""
    _each_row(function, with_last(out, axis), with_last(x, axis), *extra)


def _each_row(function: Any, out: Any, x: Any, *extra: Any) -> None:
    if out.ndim == 1:
        function(out, x, *extra)
    else:
        for k in over(out, len(out)):
            _each_row(function, at(out, k), at(x, k), *extra)


def _scan_row(out: Any, x: Any, start: int, combine: Any) -> None:
    convert = out.dtype.type
    total = convert(start)
    for k in over(out, len(out)):
        total = convert(combine(total, convert(at(x, k))))
        put(total, out, k)


def _scan(a: Any, axis: Any, dtype: Any, start: int, combine: Any) -> Any:
    x = np.asarray(a)
    if axis is None:
        x, axis = x if x.ndim == 1 else x.flatten(), 0
    kind = _dtype_of_sum(x, dtype)
    return filled_by(along, x.shape, kind, _scan_row, axis, x, start, combine, in_place=True)


@array_method("cumsum", np.cumsum)
def _cumulative_sum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return _scan(a, axis, dtype, 0, operator.add)


@array_method("cumprod", np.cumprod)
def _cumulative_product(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return _scan(a, axis, dtype, 1, operator.mul)


@numpy_function(np.diff)
def _difference(a: Any, n: int = 1, axis: int = -1) -> Any:
    x = np.asarray(a).swapaxes(axis, 0)
    for _ in static_range(n):
        x = x[1:] != x[:-1] if x.dtype.kind == "b" else x[1:] - x[:-1]
    return x.swapaxes(axis, 0)
