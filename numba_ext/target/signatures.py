"""Explicit signatures: which one fits the arguments, and the conversions that it asks for."""

from collections.abc import Sequence

from numba.core import types
from numba.core.typing import Signature

from numba_ext.target.boundary import numba_type
from numba_ext.target.casts import cast, expand
from numba_ext.target.codegen import Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.types import PythonComplex, PythonFloat, dtype_of
from numba_ext.target.values import Constant, Tuple, Value, make_tuple

_KINDS = (types.Boolean, types.Integer, types.Float, types.Complex)


def choose(
    cg: Codegen, declared: Sequence[Signature], arguments: dict[str, Value], name: str
) -> Signature | None:
    """The signature that fits best, if any is declared. `arguments` are converted to it."""
    if not declared:
        return None
    given = [numba_type(cg, each) for each in arguments.values()]
    costs = [_total_cost(given, each.args) for each in declared]
    if min(costs) == float("inf"):
        raise Refusal(
            f"{name}() is declared for {' or '.join(str(each.args) for each in declared)}, "
            f"but is given ({', '.join(map(str, given))})",
            TypeError,
        )
    best = declared[costs.index(min(costs))]
    for parameter, kind in zip(list(arguments), best.args, strict=True):
        arguments[parameter] = conform(cg, arguments[parameter], kind)
    return best


def conform(cg: Codegen, value: Value, kind: types.Type | None) -> Value:
    if isinstance(kind, _KINDS):
        if isinstance(value, Constant):
            return cg.call(dtype_of(kind).type, value)
        return cast(cg, value, kind)
    if isinstance(kind, types.BaseTuple) and isinstance(record := expand(cg, value), Tuple):
        pairs = zip(record.parts, kind, strict=True)
        return make_tuple((conform(cg, *pair) for pair in pairs), record.tag)
    return value


def _total_cost(given: Sequence[types.Type], wanted: Sequence[types.Type]) -> float:
    return sum(map(_cost, given, wanted)) if len(given) == len(wanted) else float("inf")


def _cost(given: types.Type, wanted: types.Type) -> float:
    """A number may change its width or move to a wider kind. An array must match."""
    if isinstance(given, _KINDS) and isinstance(wanted, _KINDS):
        if isinstance(given, PythonFloat | PythonComplex) and given.strong == wanted:
            return 0
        steps = _rank(wanted) - _rank(given)
        narrows = getattr(wanted, "bitwidth", 1) < getattr(given, "bitwidth", 1)
        return (given != wanted) + narrows + 3 * steps if steps >= 0 else float("inf")
    if isinstance(given, types.BaseTuple) and isinstance(wanted, types.BaseTuple):
        return _total_cost(given.types, wanted.types)
    if isinstance(given, types.Array) and isinstance(wanted, types.Array):
        same = (given.dtype, given.ndim) == (wanted.dtype, wanted.ndim)
        layouts = ("A", given.layout, "F" if given.ndim < 2 and given.layout == "C" else "A")
        return (
            (given.layout != wanted.layout) if same and wanted.layout in layouts else float("inf")
        )
    return 0 if given == wanted else float("inf")


def _rank(kind: types.Type) -> int:
    return next(rank for rank, each in enumerate(_KINDS) if isinstance(kind, each))
