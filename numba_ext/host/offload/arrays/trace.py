"""Record the array statements of a region, and run them when an array's contents are needed."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from numba_ext.addresses import bytes_at
from numba_ext.host.offload import report
from numba_ext.host.offload.arrays import layouts, libraries
from numba_ext.host.offload.arrays.launches import Launches, launches_for
from numba_ext.host.offload.arrays.layouts import Layout, Storage, cached
from numba_ext.host.offload.arrays.libraries import Place, Unfusable
from numba_ext.host.offload.arrays.statements import Access, Batch, Operand, Statement
from numba_ext.host.offload.arrays.values import (
    Buffer,
    Lazy,
    Masked,
    Pending,
    is_scalar,
    mark_scalar,
)
from numba_ext.ir.sites import Location
from numba_ext.launcher.runtime import ArrayInfo
from numba_ext.target.options import Options

_NO_OVERLAPS: frozenset[tuple[int, int]] = frozenset()
_MOST_STATEMENTS = 400


class Flush(NamedTuple):
    """The launches for some statements, and the buffers that they are about."""

    launches: Launches
    place: Place
    existing: frozenset[int]
    needed: dict[int, Storage]
    written: set[int]
    overlaps: frozenset[tuple[int, int]]
    scalars: list[Any]

    def run(self, arrays: dict[int, Any], scalars: Sequence[Any]) -> None:
        """It adds the arrays that are needed to `arrays`."""
        self.launches.run(arrays, scalars, self.place)
        for number, storage in self.needed.items():
            if number not in arrays:
                arrays[number] = self.place.allocate(storage)


class Trace:
    """A new array has memory only if something still refers to its buffer at a flush.

    `writes` counts what may have changed any array. `has_arrays` is set once one has been seen.
    `is_unique` is set by a call with effects, or that depends on more than its operands.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.location = Location("", 0, "")
        self.writes, self.has_arrays, self.count = 0, False, 0
        self.has_tensors = self.is_unique = False
        self.flushes: list[Flush] = []
        self.taken: set[int] = set()  # The `id` of each real array that has been an operand.
        self._place: Place | None = None
        self._reset()

    def _reset(self) -> None:
        self._statements: list[Statement] = []
        self.scalars: list[Any] = []
        self._existing: dict[int, Buffer] = {}  # Those that the statements use.
        self._new: list[weakref.ref[Buffer]] = []
        self._seen: dict[object, Buffer] = {}
        self.written: list[Buffer] = []  # The existing ones that wait for a store.

    def lazy(self, value: Any) -> Lazy | None:
        """None if the value is no device array."""
        if isinstance(value, Pending):
            return value if type(value) is Lazy else self.lazy(self.force(value))
        if not (library := libraries.library_of_class(type(value))):
            return None
        self.has_arrays = True
        self.taken.add(id(value))
        (layout, place, info), address = libraries.describe(library, value)
        if (buffer := self._seen.get(key := (layout, address, place, info.is_writable))) is None:
            buffer = self._seen[key] = Buffer(self._next_number(), layout, place)
            buffer.array, buffer.info, buffer.address = value, info, address
        found = Lazy(buffer, layout)
        found.made, found.is_scalar = value, not layout.shape and is_scalar(value)
        return found

    def empty(self, layout: Layout, place: Place) -> Lazy:
        self.has_arrays = True
        if place is not self._place:
            self._go_to(place)
        self._new.append(weakref.ref(buffer := Buffer(self._next_number(), layout, place)))
        return Lazy(buffer, layout)

    def define(
        self,
        function: Any,
        layout: Layout,
        place: Place,
        operands: Sequence[Any],
        dtypes: tuple[Any, ...],
        shape: tuple[int, ...] | None = None,
    ) -> Lazy:
        """A new array. Its operands are broadcast to `shape`, or else to its own."""
        made = self.empty(layout, place)
        shape = layout.shape if shape is None else shape
        listed = tuple([self._operand(each, shape) for each in operands])
        target = Access(made.buffer.number, layout)
        self._statements.append(Statement(function, target, listed, dtypes, True, self.location))
        return made

    def copy(self, source: Any, layout: Layout, place: Place) -> Lazy:
        return self.define(None, layout, place, [source], (None,))

    def store(self, target: Lazy, value: Any) -> None:
        """The value is a NumPy number of the target's dtype, or an array that can be broadcast."""
        buffer, layout = target.buffer, target.layout
        if buffer.array is None and layout.is_whole:  # Earlier statements keep the old number.
            buffer.number = self.copy(value, buffer.layout, buffer.place).buffer.number
        else:
            if buffer.array is not None and not _is_writable(self._described(buffer)):
                raise Unfusable("the target is read-only, or its elements share memory")
            if isinstance(value, Lazy):  # This copy gets memory if the two sides overlap.
                own = layouts.like([value.layout], value.shape, value.dtype)
                value = self.copy(value, own, buffer.place)
            self._go_to(buffer.place)
            operand, access = self._operand(value, layout.shape), self._access(buffer, layout)
            self._statements.append(
                Statement(None, access, (operand,), (None,), False, self.location)
            )
            if buffer.array is not None:
                self.written.append(buffer)
        self.writes += 1
        if len(self._statements) > _MOST_STATEMENTS:
            self.flush()

    def force(self, value: Any) -> Any:
        """The real value. Stores to an array that exists may still be waiting."""
        if not isinstance(value, Pending):
            return value
        if value.made is None:
            if value.recipe:
                value.made = value.recipe[0](*map(self.force, value.recipe[1:]))
            elif isinstance(value, Masked):
                self.flush()
                report.note(
                    self.location, "library", "the elements that a mask selects are gathered"
                )
                value.made = self.force(value.values)[self.force(value.mask)]
            elif isinstance(value, Lazy):
                if value.buffer.array is None:
                    self.flush()
                value.made = value.buffer.array
                if value.is_scalar:
                    mark_scalar(value.made)
        return value.made

    def flush(self) -> None:
        if not (self._statements or self._new):
            self._seen.clear()
            return
        assert self._place
        needed = {buffer.number: buffer for ref in self._new if (buffer := ref())}
        if not (needed or self.written):
            self._reset()
            return
        arrays = {number: buffer.array for number, buffer in self._existing.items()}
        overlaps = self._overlaps() if self.written else _NO_OVERLAPS
        batch = Batch(tuple(self._statements), frozenset(arrays), frozenset(needed), overlaps)
        flush = Flush(
            launches_for(batch, self.options),
            self._place,
            batch.existing,
            {number: buffer.layout.storage for number, buffer in needed.items()},
            {buffer.number for buffer in self.written},
            overlaps,
            self.scalars,
        )
        self._reset()
        self.flushes.append(flush)
        flush.run(arrays, flush.scalars)
        for number, buffer in needed.items():
            buffer.array = arrays[number]
        if (notes := report.current()) is not None:
            notes.add(*flush.launches.notes)

    def _next_number(self) -> int:
        self.count += 1
        return self.count

    def _go_to(self, place: Place) -> None:
        if place is not self._place:
            if self._place:
                self.flush()
            self._place = place
            self.has_tensors |= not place.library.follows_numpy

    def _access(self, buffer: Buffer, layout: Layout) -> Access:
        if buffer.array is not None:
            self._existing[buffer.number] = buffer
        return Access(buffer.number, layout)

    def _operand(self, value: Any, shape: tuple[int, ...]) -> Operand:
        if type(value) is Lazy:
            layout = value.layout
            return self._access(
                value.buffer, layout if layout.shape == shape else layouts.broadcast(layout, shape)
            )
        if type(value) is str:
            return value
        self.scalars.append(value)
        return len(self.scalars) - 1

    def _described(self, buffer: Buffer) -> ArrayInfo:
        if buffer.info is None:
            (_, _, buffer.info), buffer.address = libraries.describe(
                buffer.place.library, buffer.array
            )
        assert buffer.info
        return buffer.info

    def _overlaps(self) -> frozenset[tuple[int, int]]:
        found = set()
        for first in set(self.written):
            for second in self._existing.values():
                infos = self._described(first), self._described(second)
                if first is not second and share_memory(*infos, second.address - first.address):
                    found |= {(first.number, second.number), (second.number, first.number)}
        return frozenset(found)


@cached
def _is_writable(info: ArrayInfo) -> bool:
    """Also, whether each axis steps over all the faster ones, so that no two elements meet."""
    reach = 0
    for stride, extent in sorted(zip(map(abs, info.strides), info.shape, strict=True)):
        if extent > 1 and stride <= reach:
            return False
        reach += stride * (extent - 1)
    return info.is_writable


_span = cached(ArrayInfo.span.fget)  # type: ignore[attr-defined]


def share_memory(first: ArrayInfo, second: ArrayInfo, distance: int) -> bool:
    x, y = _span(first), _span(second)
    return x.start - y.stop < distance < x.stop - y.start and _share_elements(
        first, second, distance
    )


@cached
def _share_elements(first: ArrayInfo, second: ArrayInfo, distance: int) -> bool:
    """Two columns span the same bytes. NumPy can tell them apart, and reads no memory for that."""

    def stand_in(info: ArrayInfo, address: int) -> Any:
        span = bytes_at(address + info.span.start, len(info.span))
        return np.ndarray(info.shape, info.dtype, span, -info.span.start, info.byte_strides)

    if 0 in first.shape + second.shape:
        return False
    anywhere = 2**46
    effort: Any = 1000  # Beyond it, the answer is yes.
    return np.may_share_memory(
        stand_in(first, anywhere), stand_in(second, anywhere + distance), effort
    )
