"""Arithmetic on intervals of machine integers, read as signed.

Each function gives an interval that holds every result the instruction can have. A proof that
rests on a wrong one corrupts memory, so a result that may wrap is always the whole range.
"""

from collections.abc import Callable
from functools import cache

from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Operation, Predicate

Interval = tuple[int, int]
# From the intervals of operands to that of the result, which is None if there can be none.
Transfer = Callable[..., Interval | None]

# A 64-bit result whose exact value may not fit. It equals the whole range, and is told from it by
# identity, so that an index can be known to come from arithmetic that did not overflow.
WRAPPED: Interval = (-(2**63), 2**63 - 1)


@cache
def whole(bits: int) -> Interval:
    return -(2 ** (bits - 1)), 2 ** (bits - 1) - 1


def fit(bits: int, low: int, high: int, *operands: Interval) -> Interval:
    smallest, largest = whole(bits)
    if smallest <= low and high <= largest and all(each is not WRAPPED for each in operands):
        return low, high
    return WRAPPED if bits == 64 else whole(bits)


def union(*intervals: Interval | None) -> Interval | None:
    found = None
    for each in filter(None, intervals):
        low, high = found or each
        found = min(low, each[0]), max(high, each[1])
    return found


def clip(x: Interval, low: int, high: int) -> Interval | None:
    if low <= x[0] and x[1] <= high:
        return x
    low, high = max(low, x[0]), min(high, x[1])
    return (low, high) if low <= high else None


def _corners(function: Callable[[int, int], int], x: Interval, y: Interval) -> Interval:
    results = [function(a, b) for a in x for b in y]
    return min(results), max(results)


def add(bits: int, x: Interval, y: Interval) -> Interval:
    return fit(bits, x[0] + y[0], x[1] + y[1], x, y)


def sub(bits: int, x: Interval, y: Interval) -> Interval:
    return fit(bits, x[0] - y[1], x[1] - y[0], x, y)


def mul(bits: int, x: Interval, y: Interval) -> Interval:
    return fit(bits, *_corners(int.__mul__, x, y), x, y)


def shl(bits: int, x: Interval, y: Interval) -> Interval:
    if y[0] < 0 or y[1] >= bits:
        return fit(bits, -(2**bits), 2**bits)
    return fit(bits, *_corners(int.__lshift__, x, y), x)


def ashr(bits: int, x: Interval, y: Interval) -> Interval:
    return _corners(int.__rshift__, x, y) if y[0] >= 0 and y[1] < bits else whole(bits)


def lshr(bits: int, x: Interval, y: Interval) -> Interval:
    if x[0] >= 0:
        return ashr(bits, x, y)
    return (0, 2 ** (bits - y[0]) - 1) if y[0] > 0 and y[1] < bits else whole(bits)


def and_(bits: int, x: Interval, y: Interval) -> Interval:
    ceilings = [high for low, high in (x, y) if low >= 0]
    return (0, min(ceilings)) if ceilings else whole(bits)


def or_or_xor(bits: int, x: Interval, y: Interval) -> Interval:
    if x[0] < 0 or y[0] < 0:
        return whole(bits)
    return 0, min(2 ** max(x[1], y[1]).bit_length() - 1, x[1] + y[1])


def floor_divide(bits: int, x: Interval, y: Interval) -> Interval:
    if y[0] < 0 < y[1] or y == (0, 0):
        return whole(bits)
    divisors = (max(y[0], 1), y[1]) if y[1] > 0 else (y[0], min(y[1], -1))
    return fit(bits, *_corners(int.__floordiv__, x, divisors), x, y)


def modulo(bits: int, x: Interval, y: Interval) -> Interval:
    if x[0] >= 0 and y[0] >= 0 and y[1] > 0:
        return (x[0] if x[1] < y[0] else 0), min(x[1], y[1] - 1)
    return min(y[0] + 1, 0), max(y[1] - 1, 0)


def udiv(bits: int, x: Interval, y: Interval) -> Interval:
    return floor_divide(bits, x, y) if x[0] >= 0 and y[0] > 0 else whole(bits)


def urem(bits: int, x: Interval, y: Interval) -> Interval:
    return (0, y[1] - 1) if y[0] > 0 else whole(bits)


def advance(bits: int, counter: Interval, step: Interval, stop: Interval) -> Interval | None:
    moved = add(bits, counter, step)
    return whole(bits) if moved is WRAPPED else union(moved, stop)


def position(index: Interval, extent: Interval) -> Interval | None:
    """The element that an index means, once its check has passed."""
    last = extent[1] - 1
    return clip(index if index[0] >= 0 else (0, last), 0, last) if last >= 0 else None


def zero_extend(source_bits: int, x: Interval) -> Interval:
    return x if x[0] >= 0 else (0, 2**source_bits - 1)


def truncate(bits: int, x: Interval) -> Interval:
    return fit(bits, *x)


# Each takes the width in bits, then the operands.
BINARY: dict[Operation, Transfer] = {
    Op.ADD: add,
    Op.SUB: sub,
    Op.MUL: mul,
    Op.SHL: shl,
    Op.ASHR: ashr,
    Op.LSHR: lshr,
    Op.AND: and_,
    Op.OR: or_or_xor,
    Op.XOR: or_or_xor,
    Op.UDIV: udiv,
    Op.UREM: urem,
    Intrinsic.FLOOR_DIVIDE: floor_divide,
    Intrinsic.MODULO: modulo,
    Intrinsic.ADVANCE: advance,
}


def _both_ways(**pairs: str) -> dict[Predicate, Predicate]:
    return {Predicate(x): Predicate(y) for pair in pairs.items() for x, y in (pair, pair[::-1])}


NEGATED = _both_ways(eq="ne", slt="sge", sle="sgt", ult="uge", ule="ugt")
SWAPPED = _both_ways(eq="eq", ne="ne", slt="sgt", sle="sge", ult="ugt", ule="uge")


def given(predicate: Predicate, x: Interval, y: Interval) -> Interval | None:
    """The part of `x` for which the comparison with some value of `y` holds."""
    if predicate is Predicate.EQ:
        return clip(x, *y)
    if predicate is Predicate.NE:
        return clip(x, x[0] + (y == (x[0], x[0])), x[1] - (y == (x[1], x[1])))
    unsigned, is_below, strict = predicate[0] == "u", predicate[1] == "l", predicate[2] == "t"
    if unsigned and y[0] < 0:
        return x
    if is_below:
        return clip(x, 0 if unsigned else x[0], y[1] - strict)
    return x if unsigned and x[0] < 0 else clip(x, y[0] + strict, x[1])


def addend(bits: int, x: Interval, other: Interval, total: Interval) -> Interval | None:
    """The part of `x` for which `x + other` can lie in `total`."""
    if add(bits, x, other) == whole(bits):
        return x
    return clip(x, total[0] - other[1], total[1] - other[0])


def minuend(bits: int, x: Interval, other: Interval, rest: Interval) -> Interval | None:
    """The part of `x` for which `x - other` can lie in `rest`."""
    return addend(bits, x, (-other[1], -other[0]), rest)


def on_grid(x: Interval, counter: Interval, start: Interval, step: Interval) -> Interval | None:
    """The part of `x` that a counter can hit, if `counter` holds all its values."""
    if start[0] != start[1] or step[0] != step[1] or not step[0]:
        return x
    if add(64, counter, step) is WRAPPED:
        return x
    size = abs(step[0])
    return clip(x, x[0] + (start[0] - x[0]) % size, x[1] - (x[1] - start[0]) % size)


def after_iterations(
    start: Interval, step: Interval, counter: Interval, first: Interval
) -> Interval:
    """A variable that has had a step added for each time that a counter went up from `first`."""
    return add(64, start, mul(64, step, (0, max(counter[1] - first[0], 0))))


def weighted_sum(factors: tuple[int, ...], *values: Interval) -> Interval:
    total = (0, 0)
    for factor, value in zip(factors, values, strict=True):
        total = add(64, total, mul(64, value, (factor, factor)))
    return total


def dividend(x: Interval, divisor: Interval, quotient: Interval) -> Interval | None:
    """The part of `x` for which `x // divisor` can lie in `quotient`."""
    if divisor[0] <= 0:
        return x
    low, high = _corners(int.__mul__, (quotient[0], quotient[1] + 1), divisor)
    return clip(x, low, high - 1)


def gap(least: int, x: Interval, y: Interval) -> Interval | None:
    """`x - y` in 64 bits, where `x` is known to exceed `y` by at least `least`."""
    difference = sub(64, x, y)
    return difference if difference is WRAPPED else clip(difference, least, difference[1])


def widen(old: Interval, new: Interval, bits: int) -> Interval:
    """Jump ahead of a bound that keeps moving, in steps that leave room for arithmetic."""
    smallest, largest = whole(bits)
    low, high = old
    if new[0] < low:
        low = max(next(s for s in (0, -1, -(2**31), -(2**61), -(2**63)) if s <= new[0]), smallest)
    if new[1] > high:
        high = min(next(s for s in (2**31, 2**61, 2**63) if s >= new[1]), largest)
    return low, high
