"""Estimate how much the largest array statement of a loop does, from the shapes of its arrays.

A shape here has upper bounds, and a number has the shape `()`. The estimate decides only which way
of running the loop is faster.
"""

import math
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from types import FunctionType
from typing import Any

import numba

from numba_ext.host.offload.loops.dataflow import READS, Dataflow, is_among
from numba_ext.host.offload.loops.passing import is_flat
from numba_ext.host.routing import is_array
from numba_ext.kernel_api.structs import attributes_of, is_struct
from numba_ext.launcher.geometry import Sizes
from numba_ext.target.captures import is_users
from numba_ext.target.routine import Operand, Step
from numba_ext.target.syntax import Syntax

_PRODUCTS = ("matmul", "imatmul", "dot", "solve", "inv", "det")
_TO_A_NUMBER = ("sum", "prod", "min", "max", "mean", "any", "all", "argmin", "argmax", "norm")
_CREATIONS = ("zeros", "ones", "empty", "full", "eye", "identity", "arange", "linspace")
_SIGNS = {operator.add: 1, operator.sub: -1}
_PART_OF_AN_AXIS = 4  # A slice whose bounds move with the loop is taken to be a quarter.
_MOST_DEPTH = 8
_PER_ITERATION, _UNKNOWN = 2, 2**40  # A `prange` counts as a statement of so many elements.


def shape_of(value: Any) -> Sizes:
    """For a tuple or a dataclass, that of its largest array."""
    if is_flat(value.__class__):
        return tuple(getattr(value, "shape", ()))
    members = attributes_of(value).values() if is_struct(value) else value
    is_compound = isinstance(value, tuple | list) or is_struct(value)
    return max(map(shape_of, members), key=math.prod, default=()) if is_compound else ()


class Work:
    """`most` counts the elements of the largest statement, and is 0 if there are only elements.

    `consulted` names the integer parameters on which that depends.
    """

    def __init__(
        self, flow: Dataflow, shapes: Mapping[str, Sizes], known: Mapping[str, Any], depth: int = 0
    ) -> None:
        self._flow, self._known, self._depth = flow, known, depth
        self._shapes = {f"$arg.{name}": shape for name, shape in shapes.items()}
        self._tuples = {name for name, value in known.items() if not is_array(value)}
        self.most, self.consulted = 0, set[str]()
        for step in flow.steps:
            shape = self._call(step) if step.callee else self._shape(step.args[0])
            if step.target:
                self._shapes[step.target] = max(shape, self._shape(step.target), key=_rank)
        self.result = self._shape("$result")
        statement, loops = max(self.most, 1), flow.routine.loops
        for head in (head for head in loops if self._range_of(head, numba.prange)):
            self.most = max(self.most, _PER_ITERATION * statement * self._iterations(head))

    def _range_of(self, head: int, *functions: Any) -> Step | None:
        """The call of one of these functions that a loop runs over."""
        iterable = self._flow.routine.blocks[head].iterable
        opening = self._flow.call_of(Syntax.ITERABLE, iterable)
        calls = (self._flow.call_of(each, opening.args[0]) for each in functions if opening)
        return next(filter(None, calls), None)

    def _iterations(self, head: int) -> int:
        """Of the innermost of the loops in one. That of a helper may be any number."""
        routine, call = self._flow.routine, self._range_of(head, range, numba.prange)
        body = routine.loops[head].blocks
        steps = (step for label in body for step in routine.blocks[label].steps)
        if not call or any(_helper_of(self._flow.callee(step)) for step in steps):
            return _UNKNOWN
        inner = (self._iterations(label) for label in body if label in routine.loops)
        return max(map(self._bound, call.args[:2])) * max(inner, default=1)

    def _shape(self, operand: Operand | None) -> Sizes:
        return self._shapes.get(operand, ()) if isinstance(operand, str) else ()

    def _count(self, shape: Sizes, factor: int = 1) -> Sizes:
        self.most = max(self.most, math.prod(shape) * factor if shape else 0)
        return shape

    def _call(self, step: Step) -> Sizes:
        callee, shapes = self._flow.callee(step), list(map(self._shape, step.args))
        if is_among(callee, READS):
            is_member = self._flow.source(step.args[0]) in self._tuples
            return shapes[0] if is_member else self._indexed(shapes[0], step.args[1])
        if callee is operator.setitem:
            return self._count(self._indexed(shapes[0], step.args[1]))
        if self._flow.is_description(step) or is_among(callee, [range, numba.prange, slice]):
            return ()
        if callee is Syntax.ITEM:
            return shapes[0][1:]
        if isinstance(callee, Syntax) or is_among(callee, [getattr, enumerate, zip, reversed]):
            is_cursor = is_among(callee, [Syntax.FIRST, Syntax.NEXT, Syntax.HAS_ITEM])
            return () if is_cursor else max(shapes, key=_rank, default=())
        if helper := _helper_of(callee):
            return self._helper(helper, shapes)
        return self._operation(step, callee, shapes)

    def _operation(self, step: Step, callee: Any, shapes: list[Sizes]) -> Sizes:
        name = self._flow.method_name(step) or getattr(callee, "__name__", "")
        shapes = [x for x in (self._shape(step.callee), *shapes) if x]  # A method's array is first.
        if name in _CREATIONS:
            return self._count(
                tuple(map(self._bound, self._flow.members(step.args[0]))) if step.args else ()
            )
        if name == "outer":
            return self._count(sum(shapes, ()))
        widest = tuple(map(max, zip_longest(*(x[::-1] for x in shapes), fillvalue=1)))[::-1]
        if name in _PRODUCTS and shapes:
            self._count(widest, widest[-1] if min(map(len, shapes)) > 1 else 1)
            return widest if min(map(len, shapes)) > 1 else widest[1:]
        self._count(widest)
        is_whole = len(step.args) + len(step.keywords) + bool(self._shape(step.callee)) == 1
        return () if name in _TO_A_NUMBER and is_whole else widest

    def _helper(self, helper: FunctionType, shapes: Sequence[Sizes]) -> Sizes:
        if self._depth == _MOST_DEPTH or not any(shapes):
            return ()
        given = dict(zip(helper.__code__.co_varnames, shapes, strict=False))
        inner = Work(Dataflow(helper, {}), given, {}, self._depth + 1)
        self.most = max(self.most, inner.most)
        return inner.result

    def _indexed(self, shape: Sizes, index: Operand) -> Sizes:
        constant = self._flow.value(index)
        parts: Sequence[Any] = constant if type(constant) is tuple else self._flow.members(index)
        values = parts if type(constant) is tuple else list(map(self._flow.value, parts))
        rest, result = list(shape), list[int]()
        for n, (part, value) in enumerate(zip(parts, values, strict=True)):
            source = None if type(constant) is tuple else self._flow.call_of(slice, part)
            if value is None:
                result.append(1)
            elif value is ...:
                count = len(rest) - sum(each is not None for each in values[n + 1 :])
                result, rest = result + rest[:count], rest[count:]
            elif rest and source:
                result.append(self._length(source, rest.pop(0)))
            elif rest:
                extent = rest.pop(0)
                result += [extent] if type(value) is slice else self._shape(part)
        return (*result, *rest)

    def _length(self, step: Step, extent: int) -> int:
        start, stop = map(self._terms, step.args[:2])
        moves = any(not isinstance(x, int) and not self._is_known(x) for x in (*start, *stop))
        stop.subtract(start)
        if start and (length := self._total(stop)) is not None and length > 0:
            return min(length, extent)
        return max(extent // _PART_OF_AN_AXIS, 1) if moves else extent

    def _bound(self, operand: Operand) -> int:
        """An extent that is computed may be as long as any axis in sight."""
        longest = max((n for shape in self._shapes.values() for n in shape), default=1)
        return self._total(self._terms(operand)) or longest

    def _terms(self, operand: Operand) -> Counter[Any]:
        """A sum, as the factor of each variable or call in it, and of the number 1."""
        source = self._flow.source(operand)
        if isinstance(source, Step):
            signs = (sign for each, sign in _SIGNS.items() if self._flow.callee(source) is each)
            if not (sign := next(signs, 0)):
                return Counter([source.text])
            total, other = map(self._terms, source.args)
            total.update({term: sign * factor for term, factor in other.items()})
            return total
        if isinstance(source, str):
            return Counter([source])
        value = self._flow.value(operand)
        return Counter({1: value} if type(value) is int else {})

    def _is_known(self, name: str) -> bool:
        return hasattr(self._known.get(name), "__index__") and not self._flow.assignments(name)

    def _total(self, terms: Counter[Any]) -> int | None:
        names = [term for term, factor in terms.items() if factor and term != 1]
        if not all(self._is_known(name) and not is_array(self._known[name]) for name in names):
            return None
        self.consulted.update(names)
        return terms[1] + sum(terms[name] * int(self._known[name]) for name in names)


def _helper_of(callee: Any) -> FunctionType | None:
    function = getattr(callee, "py_func", callee)
    return (
        function if isinstance(function, FunctionType) and is_users(function.__module__) else None
    )


def _rank(shape: Sizes) -> tuple[int, int]:
    return len(shape), math.prod(shape)
