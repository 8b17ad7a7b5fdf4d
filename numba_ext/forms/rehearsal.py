"""Run the integer arithmetic of one work-group on the host, to see what its indices really are.

Intervals lose how a local id and a loop's counters relate, which is all that keeps a scan or a
butterfly in bounds. Such indices are the same in every group, so it is enough to try them all.

A value is an array with a lane for each work-item, or is unknown. At an unknown condition a lane
goes both ways, and what it then has two values for becomes unknown too.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from numba_ext.forms import markers
from numba_ext.forms.intervals import Interval
from numba_ext.forms.markers import Input
from numba_ext.spirv import graph
from numba_ext.spirv.ssa import Function, Instruction

Lanes = np.ndarray[Any, Any]
# By an instruction and one of its operands, all that the operand is where the instruction runs.
Spans = dict[tuple[str, str], Interval]

_LARGE = 2**31  # From here on a value counts as unknown, so that no operation can overflow.
_MAX_STEPS = 5000
_LOCAL = "ptr addrspace(3)"

_ORDERS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_OPERATIONS: dict[str, Callable[..., Lanes]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "shl": lambda x, count: x << count.clip(0, 32),
    "ashr": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "zext": np.positive,
    "select": np.where,
    "eq": np.equal,
    "ne": np.not_equal,
    **{f"s{name}": order for name, order in _ORDERS.items()},
    "ult": lambda x, y: x.view(np.uint64) < y.view(np.uint64),
    markers.FLOOR_DIVIDE: np.floor_divide,
    markers.MODULO: np.mod,
    markers.ADVANCE: lambda counter, step, _: counter + step,
}
_LOGIC = ("and", "or", "xor", "select", "phi", "zext")
_WORDS = {"true": "1", "false": "0", "zeroinitializer": "0"}


def sizes(function: Function) -> list[Input]:
    """The inputs that a rehearsal reads: the shapes of the work-group and of its memory."""
    return sorted(set(_size_readers(function).values()))


def knowable(function: Function) -> set[str]:
    """The values that are computed from constants, those sizes and local ids alone."""
    definitions, readers = function.definitions(), _size_readers(function)
    foreign = {name for name, each in definitions.items() if not _is_arithmetic(each)}
    return definitions.keys() - graph.reachable(function.users(), foreign - readers.keys())


def spans(llvm_ir: str, wanted: Iterable[str], values: Iterable[int]) -> Spans:
    """`values` are those of `sizes`. A loop on which nothing `wanted` depends is not counted."""
    function = Function.parse(llvm_ir)
    rehearsal = _Rehearsal(function, wanted, dict(zip(sizes(function), values, strict=True)))
    try:
        with np.errstate(divide="ignore"):  # In lanes that are elsewhere.
            return rehearsal.run()
    except _TooLongError:
        return {}


def _size_readers(function: Function) -> dict[str, Input]:
    reads = {each: source for each in function if (source := Input.read_by(each))}
    local = {s.number for each, s in reads.items() if (s.kind, each.type) == ("data", _LOCAL)}
    return {
        each.name: source
        for each, source in reads.items()
        if source.kind == "local_size" or (source.kind == "shape" and source.number in local)
    } | {
        each.name: Input("local_size", int(each.operands[0]))
        for each in function
        if each.detail == markers.LOCAL_ID
    }


def _is_arithmetic(each: Instruction) -> bool:
    if not {each.type, *each.types} <= {"i64", "i1"}:
        return False
    if "i1" in each.types:  # LLVM's other operations on truth values are not NumPy's.
        return each.op in _LOGIC
    return each.op == "phi" or (each.detail or each.op) in _OPERATIONS


class _TooLongError(Exception):
    pass


class _Rehearsal:
    def __init__(
        self, function: Function, wanted: Iterable[str], sizes: Mapping[Input, int]
    ) -> None:
        function.sort_blocks()
        self._blocks, self._loops, self._sizes = function.blocks, function.loops(), sizes
        self._wanted = graph.reachable(function.operands(), wanted)
        self._unknown = function.definitions().keys() - knowable(function)
        group = [sizes.get(Input("local_size", d), 1) for d in range(3)]
        self._ids = np.indices(group, np.int64).reshape(3, -1)
        self._values: dict[str, Lanes] = {}
        # For each block, the lanes that wait to enter it from each other block.
        self._waiting: defaultdict[str, dict[str, Lanes]] = defaultdict(dict)
        self._waiting[function.entry][""] = np.ones(self._ids.shape[1], bool)
        self._seen: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._steps = 0

    def run(self) -> Spans:
        self._run(list(self._blocks))
        if self._waiting:  # An `@intrinsic` has made a loop with two ways in.
            return {}
        seen = self._seen.items()
        return {use: (min(ends), max(ends)) for use, ends in seen if use[1] not in self._unknown}

    def _run(self, labels: list[str]) -> None:
        done: set[str] = set()
        for label in labels:
            if label in done or label not in self._waiting:
                continue
            if body := self._loops.get(label):
                self._run_loop(label, [each for each in labels if each in body - {label}])
                done |= body
            else:
                self._run_block(label)

    def _run_loop(self, head: str, rest: list[str]) -> None:
        carried = {each.name for each in self._blocks[head] if each.op == "phi"}
        exits = [
            (source, target)
            for source in (head, *rest)
            for target in self._blocks[source][-1].labels
            if target not in self._loops[head]
        ]
        entering = self._waiting[head].copy()
        while carried & self._wanted:
            self._run_block(head)
            self._run(rest)
            if head not in self._waiting:
                return
            staying = np.any(list(self._waiting[head].values()), axis=0)
            gone = (self._waiting.get(target, {}).get(source, False) for source, target in exits)
            if any(np.any(staying & lanes) for lanes in gone):
                break  # Data decides when the loop ends.
        self._unknown |= carried
        self._waiting[head] = entering
        self._run_block(head)
        self._run(rest)
        self._waiting.pop(head, None)

    def _run_block(self, label: str) -> None:
        body, ways_in = self._blocks[label], self._waiting.pop(label)
        self._steps += len(body)
        if self._steps > _MAX_STEPS:
            raise _TooLongError
        arrivals = np.sum(list(ways_in.values()), axis=0)
        active = arrivals > 0
        phis = [each for each in body if each.op == "phi"]
        merged = [self._merge(each, ways_in) if arrivals.max() == 1 else None for each in phis]
        for each, result in zip(phis, merged, strict=True):
            self._assign(each.name, result, active)
        for each in body[len(phis) : -1]:
            if each.detail in (*markers.INDICES, *markers.DIVISIONS):
                self._observe(each, active)
            if each.name and each.name not in self._unknown:
                self._assign(each.name, self._compute(each), active)
        self._leave(label, active)

    def _read(self, value: str) -> Lanes | None:
        if value.startswith("%"):
            return None if value in self._unknown else self._values[value]
        text = _WORDS.get(value, value)
        is_small = text.removeprefix("-").isdigit() and abs(int(text)) < _LARGE
        return np.full_like(self._ids[0], int(text)) if is_small else None

    def _assign(self, name: str, result: Lanes | None, active: Lanes) -> None:
        if result is None or np.abs(result[active]).max() >= _LARGE:
            self._unknown.add(name)
        else:
            self._values[name] = np.where(active, result, self._values.get(name, np.int64(0)))

    def _merge(self, phi: Instruction, ways_in: Mapping[str, Lanes]) -> Lanes | None:
        if phi.name in self._unknown:
            return None
        result = np.zeros_like(self._ids[0])
        for source, lanes in ways_in.items():
            if (incoming := self._read(phi.operands[phi.labels.index(source)])) is None:
                return None
            result[lanes] = incoming[lanes]
        return result

    def _compute(self, each: Instruction) -> Lanes | None:
        if each.detail == markers.LOCAL_ID:
            return np.asarray(self._ids[int(each.operands[0])])
        if source := Input.read_by(each):
            return self._read(str(self._sizes[source]))
        operands = list(map(self._read, each.operands))
        if any(operand is None for operand in operands):
            return None
        return _OPERATIONS[each.detail or each.op](*operands)

    def _observe(self, user: Instruction, active: Lanes) -> None:
        for value in user.operands[:2]:
            if (lanes := self._read(value)) is not None:
                self._seen[user.name, value] += int(lanes[active].min()), int(lanes[active].max())

    def _leave(self, label: str, active: Lanes) -> None:
        branch = self._blocks[label][-1]
        condition = self._read(branch.operands[0]) if len(branch.labels) == 2 else None
        for target, outcome in zip(branch.labels, (1, 0), strict=False):
            lanes = active if condition is None else active & (condition == outcome)
            if lanes.any():
                self._waiting[target][label] = lanes | self._waiting[target].get(label, False)
