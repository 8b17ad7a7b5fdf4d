"""Write the kernel for a group of array statements, in the kernel language.

Each element is computed by the built-ins that a kernel's own array expressions use.
"""

import math
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from numba_ext.host.offload.arrays.fusion import Group, element_key
from numba_ext.host.offload.arrays.layouts import FIXED, Axis, Layout
from numba_ext.host.offload.arrays.statements import Access, Operand, Reduction, Split, Statement
from numba_ext.host.offload.code.source import Line
from numba_ext.host.offload.launching import Source
from numba_ext.kernel_api import Range
from numba_ext.launcher.strides import dense_strides
from numba_ext.target.builtins.arrays.reductions import beats

# A larger size or offset is an argument, so that other shapes share the kernel.
_MOST_COMPILED_IN = 4
_COMPARISONS = {np.argmin: np.less, np.argmax: np.greater}


def identity(function: Any, dtype: np.dtype[Any]) -> Any:
    """The number with which a reduction starts."""
    if getattr(function, "identity", None) is not None:
        return np.array(function.identity).astype(dtype)[()]
    seeks_least = function in (np.minimum, np.argmin)
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max if seeks_least else np.iinfo(dtype).min)
    return dtype.type(seeks_least if dtype.kind == "b" else math.inf if seeks_least else -math.inf)


class KernelWriter:
    """The kernel's arguments are the arrays of `buffers`, then `scalars`, then `sizes`."""

    def __init__(self, group: Group, inlined: Mapping[int, Statement]) -> None:
        self._inlined, self._lines, self._indent = inlined, list[Line](), ""
        self._location = group.roots[0].location
        self._objects: dict[Any, str] = {}
        self._values: ChainMap[Hashable, str] = ChainMap()
        self._counters: dict[int, str] = {}  # For each axis of the shape, and of reductions.
        self.statements: list[Statement] = []
        self.buffers: list[int] = []
        self.scalars: list[int] = []
        self.sizes: list[int] = []
        target = max((root.target.layout for root in group.roots), key=lambda x: x.dtype.itemsize)
        self._is_flat = self._can_be_flat(group)
        self.space = self._start(target)
        stores = {}
        for root in group.roots:
            value = self._values[element_key(root.target)] = self._compute(root, root.everywhere())
            if root.target.buffer not in group.local:
                stores[element_key(root.target)] = root, value
        for root, value in stores.values():
            self._location = root.location
            self._add(f"{self._element(root.target)} = {value}")

    def source(self) -> Source:
        counts = {"array": self.buffers, "scalar": self.scalars, "size": self.sizes}
        parameters = [f"{kind}{n}" for kind, each in counts.items() for n in range(len(each))]
        file, _, function = self._location
        numbers = sorted({line.number for line in self._lines})
        names = tuple((name, each) for each, name in self._objects.items())
        return Source(
            function, file, numbers[0], numbers[-1], (*parameters,), (*self._lines,), names
        )

    def _can_be_flat(self, group: Group) -> bool:
        """Whether all its arrays are whole and in C's order, so that one index serves."""
        pending = [x for root in group.roots for x in (root.target, *root.operands)]
        seen, shape = set[Operand](), group.roots[0].target.layout.shape
        while pending:
            if isinstance(access := pending.pop(), Access) and access not in seen:
                seen.add(access)
                layout = access.layout
                is_dense = layout.is_whole and layout.storage.strides == dense_strides(shape)
                if layout.shape != shape or (layout.storage.shape and not is_dense):
                    return False
                pending += getattr(self._inlined.get(access.buffer), "operands", ())
        return len(shape) > 1

    def _start(self, target: Layout) -> Range:
        """A range has at most three dimensions, so the slowest axes may share one."""
        if self._is_flat:
            self._counters = dict.fromkeys(range(len(target.shape)), self._assign("item.get_id(0)"))
            return Range(target.size)
        order = target.slowest_first
        merged, rest = order[:-2], order[-2:]
        ids = [self._assign(f"item.get_id({d})") for d in range(len(rest) + bool(merged))]
        self._counters = dict(zip(rest, ids[bool(merged) :], strict=True))
        for axis in reversed(merged[1:]):
            extent = self._size(target.shape[axis])
            self._counters[axis] = self._assign(f"{ids[0]} % {extent}")
            ids[0] = self._assign(f"{ids[0]} // {extent}")
        self._counters |= dict(zip(merged[:1], ids, strict=False))
        extents = [target.shape[axis] for axis in rest]
        if merged:
            extents.insert(0, math.prod(target.shape[axis] for axis in merged))
        return Range(*extents or [1])

    def _compute(self, statement: Statement, wanted: Layout) -> str:
        self.statements.append(statement)
        operands = statement.operands_at(wanted)
        if isinstance(statement.function, Reduction):
            return self._reduce(statement, wanted, *operands)
        texts = list(map(self._operand, operands, statement.dtypes))
        self._go_to(statement)
        call = (
            f"{self._name(statement.function)}({', '.join(texts)})"
            if statement.function
            else texts[0]
        )
        return self._assign(self._cast(call, statement.target.layout.dtype))

    def _operand(self, operand: Operand, dtype: np.dtype[Any] | None) -> str:
        if isinstance(operand, str):
            return operand
        if not isinstance(operand, Access):
            return f"scalar{_position(self.scalars, operand)}"
        if (place := element_key(operand)) not in self._values:
            if definition := self._inlined.get(operand.buffer):
                self._values[place] = self._compute(definition, operand.layout)
            else:
                self._values[place] = self._assign(self._element(operand))
        value = self._values[place]
        return value if dtype is None or dtype == operand.layout.dtype else self._cast(value, dtype)

    def _reduce(self, statement: Statement, wanted: Layout, source: Operand) -> str:
        (function, splits), (dtype,) = statement.function, statement.dtypes
        assert dtype is not None
        self._go_to(statement)
        total = self._assign(self._cast(_text(identity(function, dtype)), dtype))
        found = self._assign("0") if function in _COMPARISONS else ""
        own, loops = iter(wanted.axes), []
        for split, extent in zip(splits, statement.source.layout.shape, strict=True):
            chunk = next(own)
            loops += [(split, extent, chunk, next(own))] if split else []
        with self._scope():
            for axis, loop in enumerate(loops, len(wanted.shape)):
                self._counters[axis] = position = self._open_loop(*loop)
            value = self._operand(source, dtype)
            self._go_to(statement)
            if found:
                compare = self._name(_COMPARISONS[function])
                self._add(f"if {self._name(beats)}({value}, {total}, {compare}):")
                self._add(f" {total}, {found} = {value}, {position}")
            else:
                self._add(
                    f"{total} = {self._cast(f'{self._name(function)}({total}, {value})', dtype)}"
                )
        return self._assign(self._cast(found or total, statement.target.layout.dtype))

    def _open_loop(self, split: Split, extent: int, chunk: Axis, lane: Axis) -> str:
        """All work-items take equally many steps, so that they can run as vectors."""
        steps, position = self._size(split.steps), f"step{len(self._lines)}"
        self._add(f"for {position} in range({steps}):")
        self._indent += " "
        if split.chunks > 1:
            position = self._assign(f"({self._index(chunk)}) * {steps} + {position}")
        if split.lanes > 1:
            position = self._assign(f"{position} * {split.lanes} + {self._index(lane)}")
        if split.chunks * split.lanes > 1:
            self._add(f"if {position} < {self._size(extent)}:")
            self._indent += " "
        return position

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer = self._indent, self._values, self._counters
        self._values, self._counters = self._values.new_child(), dict(self._counters)
        yield
        self._indent, self._values, self._counters = outer

    def _element(self, access: Access) -> str:
        array, axes = f"array{_position(self.buffers, access.buffer)}", access.layout.axes
        if self._is_flat and axes:
            return f"{array}.reshape(-1)[{self._counters[0]}]"
        return f"{array}[{', '.join(map(self._index, axes)) or '()'}]"

    def _index(self, axis: Axis) -> str:
        start, step, source = axis
        if source == FIXED:
            return self._size(start)
        factor = f"-{self._size(-step)}" if step < 0 else self._size(step)
        term = self._counters[source] if step == 1 else f"{factor} * {self._counters[source]}"
        return f"{self._size(start)} + {term}" if start else term

    def _size(self, number: int) -> str:
        if number <= _MOST_COMPILED_IN:
            return str(number)
        self.sizes.append(number)
        return f"size{len(self.sizes) - 1}"

    def _name(self, value: Any) -> str:
        return self._objects.setdefault(value, f"{value.__name__}_{len(self._objects)}")

    def _cast(self, text: str, dtype: np.dtype[Any]) -> str:
        return f"{self._name(dtype.type)}({text})"

    def _assign(self, text: str) -> str:
        self._add(f"{(name := f'value{len(self._lines)}')} = {text}")
        return name

    def _go_to(self, statement: Statement) -> None:
        """The statements of an inlined helper count as the line that is being written."""
        if statement.location._replace(line=0) == self._location._replace(line=0):
            self._location = statement.location

    def _add(self, text: str) -> None:
        self._lines.append(Line(self._indent + text, self._location.line))


def _text(number: Any) -> str:
    return repr(number.item()).replace("inf", "1e999")


def _position(listed: list[int], number: int) -> int:
    if number not in listed:
        listed.append(number)
    return listed.index(number)
