"""Tuples and named tuples."""

import operator

from numba_ext.target import memory
from numba_ext.target.codegen import Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.merging import select
from numba_ext.target.registry import builtin
from numba_ext.target.reports import require
from numba_ext.target.syntax import Syntax
from numba_ext.target.values import (
    Array,
    Constant,
    Range,
    Slice,
    Tuple,
    Value,
    is_boolean,
    is_integer,
    make_tuple,
)


@builtin(len, Tuple)
def _length(cg: Codegen, x: Tuple) -> Value:
    return Constant(len(x.parts))


@builtin(tuple, Tuple)
def _plain_tuple(cg: Codegen, x: Tuple) -> Value:
    return make_tuple(x.parts)


@builtin(operator.getitem, Tuple, is_integer)
def _member(cg: Codegen, x: Tuple, index: Value) -> Value:
    index = cg.call(int, index) if is_boolean(index) else index
    template = "tuple index {} is out of range for length {}"
    place = memory.position(cg, index, Constant(len(x.parts)), template, checked=True)
    return member_at(cg, x, place)


def member_at(cg: Codegen, x: Tuple, place: Value) -> Value:
    if isinstance(place, Constant):
        return x.parts[place.value]
    if not x.parts:
        raise Refusal("an empty tuple has no members", IndexError)
    chosen = x.parts[0]
    try:
        for number, part in enumerate(x.parts[1:], 1):
            chosen = select(cg, cg.call(operator.eq, place, number), part, chosen)
    except Refusal:
        raise Refusal(
            f"the members of {x} differ in type, so its index must be a constant"
        ) from None
    return chosen


@builtin(operator.getitem, Tuple, Slice)
def _slice(cg: Codegen, x: Tuple, bounds: Slice) -> Value:
    return make_tuple(x.parts[cg.known(bounds, "the slice of a tuple")])


@builtin(operator.add, Tuple, Tuple)
def _concatenate(cg: Codegen, x: Tuple, y: Tuple) -> Value:
    return make_tuple(x.parts + y.parts)


@builtin(operator.mul, Tuple, is_integer)
def _repeat(cg: Codegen, x: Tuple, count: Value) -> Value:
    if (times := cg.known(count, "the length of a tuple")) * len(x.parts) > 2**16:
        raise Refusal(f"a tuple of {times * len(x.parts)} members is too long: use an array")
    return make_tuple(x.parts * times)


@builtin(Syntax.UNPACK, Tuple)
def _unpack(cg: Codegen, x: Tuple, count: Constant) -> Value:
    if len(x.parts) != count.value:
        raise Refusal(f"cannot unpack {len(x.parts)} values into {count.value}", ValueError)
    return x


@builtin(Syntax.UNPACK, Range)
@builtin(Syntax.UNPACK, Array)
def _unpack_sequence(cg: Codegen, x: Value, count: Constant) -> Value:
    length = cg.call(len, x)
    message = f"cannot unpack {{}} values into {count.value}"
    require(cg, cg.call(operator.eq, length, count), ValueError, message, length)
    members, cursor = [], cg.call(Syntax.FIRST, x)
    for _ in range(count.value):
        members.append(cg.call(Syntax.ITEM, x, cursor))
        cursor = cg.call(Syntax.NEXT, x, cursor)
    return make_tuple(members)
