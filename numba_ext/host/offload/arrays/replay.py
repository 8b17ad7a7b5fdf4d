"""Run a region again without working out its statements again.

A `Recording` notes what each call of one run depended on. A later run makes only the calls on host
values, and checks the operands of the others. It has no effect until all checks have passed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from numba_ext.host.offload.arrays import calls, libraries, table
from numba_ext.host.offload.arrays.libraries import Unfusable
from numba_ext.host.offload.arrays.trace import Flush, Trace, share_memory
from numba_ext.host.offload.arrays.values import (
    Lazy,
    Members,
    Method,
    Pending,
    is_inert,
    is_scalar,
    mark_scalar,
)
from numba_ext.host.offload.code import regions
from numba_ext.launcher.runtime import ArrayInfo
from numba_ext.target.keys import exact_key


class MismatchError(Exception):
    pass


Check = Callable[["Replay", Any], bool]


class _Entry(NamedTuple):
    """`outcome` takes the call's operands. Without one, the call is made."""

    function: Any  # For a method of an array, the position of the entry that gave it.
    names: tuple[Any, ...]  # The number of positional arguments, and the keywords.
    checks: list[tuple[int, Check]]  # By the position of an operand.
    outcome: Callable[[Sequence[Any]], Any] | None


class Tape(NamedTuple):
    entries: list[_Entry]
    results: list[tuple[int, int, bool]]  # An entry, its buffer, and whether it is a scalar.
    flush: Flush


class Recording:
    """It keeps no array alive, real or pending."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._entries: list[_Entry] | None = []
        self._sources: dict[int, int] = {}  # The entry that gave the value with an `id`.
        self._buffers: set[int] = set()

    def call(
        self, trace: Trace, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        count, scalars = trace.count, len(trace.scalars)
        trace.taken.clear()
        result = calls.call(trace, function, args, keywords)
        if self._entries is not None:
            try:
                entry = self._entry(function, [*args, *keywords.values()], result, count, scalars)
            except Unfusable:
                self._entries = None
                return result
            if entry.outcome and not any(result is each for each in args):
                self._sources[id(result)] = len(self._entries)
            self._entries.append(entry._replace(names=(len(args), *keywords)))
        return result

    def _entry(
        self, function: Any, operands: list[Any], result: Any, count: int, scalars: int
    ) -> _Entry:
        trace = self._trace
        has_pending = any(isinstance(each, Pending) for each in (function, *operands))
        if trace.is_unique or trace.flushes or type(function) is MethodType:
            raise Unfusable
        moves_members = function is regions.make_tuple or Members in map(type, operands[:1])
        is_recorded = has_pending or isinstance(result, Pending) or trace.count != count
        if moves_members or not (is_recorded or any(function is each for each in table.STORES)):
            return _Entry(function, (), [(n, _alike(x)) for n, x in enumerate(operands)], None)
        arrays = {id(x) for x in operands if not (is_inert(x) or isinstance(x, Pending))}
        if function is not getattr and not arrays <= trace.taken:
            raise Unfusable  # An array has been read as a number, such as a size or an axis.
        checks = list(enumerate(map(self._check, operands)))
        numbers = [n for n, each in enumerate(operands) if isinstance(each, float | np.floating)]
        added = trace.scalars[scalars:]
        if (
            table.takes_any_float(function)
            and len(numbers) == len(added) == 1
            and added[0].dtype.kind in "fc"
        ):
            number = _any_float(type(operands[numbers[0]]), scalars, type(added[0]))
            checks = [(n, number if n == numbers[0] else check) for n, check in checks]
        callee = self._source(function) if type(function) is Method else function
        return _Entry(callee, (), checks, _outcome(operands, result))

    def _source(self, value: Pending) -> int:
        if type(value) is Members or id(value) not in self._sources:
            raise Unfusable
        return self._sources[id(value)]

    def _check(self, value: Any) -> Check:
        if is_inert(value):
            key = exact_key(value)
            return lambda _, other: other is value or exact_key(other) == key
        if isinstance(value, Pending):
            source = self._source(value)
            return lambda replay, other: other is replay.outcomes[source]
        if not (array := self._trace.lazy(value)):
            raise Unfusable
        number, expected = array.buffer.number, _kind(value)[0]
        self._buffers.add(number)
        return lambda replay, other: replay.takes(number, other, expected)

    def tape(self, results: Sequence[Any]) -> Tape | None:
        """Once the results have been made."""
        trace, made = self._trace, list(_pending_in(results))
        if self._entries is None or trace.is_unique or len(trace.flushes) != 1:
            return None
        (flush,) = trace.flushes
        are_new = all(
            type(x) is Lazy and not x.recipe and x.buffer.number in flush.needed for x in made
        )
        if not (are_new and flush.existing <= self._buffers):
            return None
        found = [(self._source(x), x.buffer.number, x.is_scalar) for x in made]
        return Tape(self._entries, found, flush)


def _pending_in(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        if type(value) is Members:
            yield from _pending_in(value.members)
        elif isinstance(value, Pending):
            yield value


def _alike(value: Any) -> Check:
    cls, was_inert = type(value), is_inert(value)
    if isinstance(value, Pending) and cls is not Members:
        return lambda _, other: type(other) is Pending
    return lambda _, other: (
        type(other) is cls and (cls is not tuple or is_inert(other) == was_inert)
    )


def _any_float(cls: type, slot: int, convert: type) -> Check:
    def check(replay: "Replay", other: Any) -> bool:
        if is_alike := type(other) is cls:
            replay.scalars[slot] = convert(other)
        return is_alike

    return check


def _outcome(operands: Sequence[Any], result: Any) -> Callable[[Sequence[Any]], Any]:
    if is_inert(result):
        return lambda _: result
    for position, each in enumerate(operands):
        if each is result:
            return lambda others: others[position]
    if type(result) is Members or not isinstance(result, Pending):
        raise Unfusable
    return lambda _: Pending()


def _kind(array: Any) -> tuple[Any, tuple[ArrayInfo, int]]:
    """All that the statements on an array depend on, and then where it is."""
    if not (library := libraries.library_of_class(type(array))):
        raise MismatchError
    (layout, place, info), address = libraries.describe(library, array)
    return (layout, place, info.is_writable, not layout.shape and is_scalar(array)), (info, address)


class SealedTrace(Trace):
    """For a replay. A call with effects starts with a flush, and so is not made."""

    def flush(self) -> None:
        raise MismatchError


class Replay:
    def __init__(self, tape: Tape) -> None:
        self._tape, self._entries = tape, iter(tape.entries)
        self.scalars = list(tape.flush.scalars)
        self._arrays: dict[int, Any] = {}
        self._places: dict[int, tuple[ArrayInfo, int]] = {}
        self.outcomes: list[Any] = []

    def call(
        self, trace: Trace, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        expected, names, checks, outcome = next(self._entries)
        if type(expected) is int:
            expected = self.outcomes[expected]
        if function is not expected or names != (len(args), *keywords):
            raise MismatchError
        operands = (*args, *keywords.values()) if keywords else args
        for number, check in checks:
            if not check(self, operands[number]):
                raise MismatchError
        result = outcome(operands) if outcome else calls.call(trace, function, args, keywords)
        self.outcomes.append(result)
        return result

    def takes(self, number: int, array: Any, expected: Any) -> bool:
        """Whether an array can be the buffer with this number."""
        if self._arrays.get(number) is array and array is not None:
            return True
        kind, place = _kind(array)
        self._arrays.setdefault(number, array)
        return bool(kind == expected and self._places.setdefault(number, place)[1] == place[1])

    def check_end(self, results: Sequence[Any]) -> None:
        flush, places = self._tape.flush, self._places
        expected = [self.outcomes[position] for position, _, _ in self._tape.results]
        if next(self._entries, None) or list(_pending_in(results)) != expected:
            raise MismatchError
        for first in flush.written:
            info, address = places[first]
            for second in flush.existing - {first}:
                other, other_address = places[second]
                if share_memory(info, other, other_address - address) != (
                    (first, second) in flush.overlaps
                ):
                    raise MismatchError

    def run(self) -> None:
        """Afterwards the results are made."""
        self._tape.flush.run(arrays := self._arrays, self.scalars)
        for position, number, is_number in self._tape.results:
            self.outcomes[position].made = arrays[number]
            if is_number:
                mark_scalar(arrays[number])
