"""The type of a result, from the types of the numbers that make it."""

from numba.core import types

from numba_ext.target.types import python_complex, python_float

_FLOATS = {None: python_float, 32: types.float32, 64: types.float64}
_COMPLEXES = {None: python_complex, 32: types.complex64, 64: types.complex128}
_PRECISIONS = {kind: bits for table in (_FLOATS, _COMPLEXES) for bits, kind in table.items()}


def precision(*operands: types.Type) -> int | None:
    """32 or 64 if a NumPy float or complex is among the operands. Nothing else has a say."""
    return max(filter(None, map(_PRECISIONS.get, operands)), default=None)


def as_float(*operands: types.Type) -> types.Float:
    return _FLOATS[precision(*operands)]


def as_complex(*operands: types.Type) -> types.Complex:
    return _COMPLEXES[precision(*operands)]


def arithmetic(*operands: types.Type) -> types.Number:
    """The type in which `+` and its like work. Integers and bools widen to 64 bits."""
    if any(isinstance(each, types.Complex) for each in operands):
        return as_complex(*operands)
    if any(isinstance(each, types.Float) for each in operands):
        return as_float(*operands)
    return types.uint64 if types.uint64 in operands else types.int64


def common(*operands: types.Type) -> types.Type:
    """The type of a variable that may hold any of these."""
    return operands[0] if len(set(operands)) == 1 else arithmetic(*operands)
