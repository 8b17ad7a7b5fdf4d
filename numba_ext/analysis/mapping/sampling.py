"""Estimate what a launch does, by following its integers for one work-item in its middle.

Nothing here is a proof. A wrong estimate costs speed, and never changes a result.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from numba_ext.analysis.failures import failing_blocks
from numba_ext.analysis.induction import Loop, count_of, find_loops
from numba_ext.analysis.memory import address_terms
from numba_ext.ir import graph
from numba_ext.ir.folding import fold
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input
from numba_ext.ir.intrinsics import INDICES, Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.types import Integer, Pointer
from numba_ext.ir.values import Block, Instruction, Value

_UNKNOWN_TRIPS = 8
_UNLIKELY = 0.02  # The share of work-items that go another way than the one in the middle.

Reader = Callable[[Input], int]


class Sampler:
    """What all launches of a function share."""

    def __init__(self, function: Function) -> None:
        self.failing = failing = failing_blocks(function)
        self.blocks = [block for block in function.reverse_postorder() if block not in failing]
        self.loops = find_loops(function)
        self.innermost = {block: loop for loop in self.loops[::-1] for block in loop.blocks}
        self.counts = {loop: count for loop in self.loops if (count := count_of(loop))}
        self._steps = {x.phi: x.step for loop in self.loops for x in loop.variables if x.step}
        self._dominators = graph.immediate_dominators(function.successors(), function.entry)
        self._sources = function.predecessors()
        self._code = [
            inst
            for block in self.blocks
            for inst in block
            if isinstance(inst.type, Integer | Pointer)
        ]
        self._bounds = graph.reachable(
            function.dependencies(),
            (x for count in self.counts.values() for x in count[1:] if isinstance(x, Instruction)),
        )

    def numbers(
        self,
        read: Reader,
        ids: Sequence[int],
        advanced: Loop | None = None,
        only_bounds: bool = False,
        loaded: int | None = None,
    ) -> dict[Value, int]:
        """The integers and addresses in each loop's first turn, or the second of `advanced`.

        Every load gives `loaded`.
        """
        known, moved = _Numbers(), advanced.header.phis if advanced else ()
        for inst in self._code:
            if not only_bounds or inst in self._bounds:
                is_load, turn = inst.op is Op.LOAD, inst in moved
                number = loaded if is_load else self._evaluate(inst, known, read, ids, turn)
                if number is not None:
                    known[inst] = number
        return known

    def _evaluate(
        self, inst: Instruction, known: "_Numbers", read: Reader, ids: Sequence[int], turn: int
    ) -> int | None:
        if source := inst.input:  # Arrays are taken to be far from each other.
            return hash(source) << 48 if isinstance(inst.type, Pointer) else read(source)
        if inst.op is Intrinsic.GLOBAL_ID:
            return int(ids[inst.attribute])
        given = [known.of(value) for value in inst.operands]
        if inst.op is Op.PHI:
            start = next((number for number in given if number is not None), None)
            if start is None or inst not in self._steps:
                return start if len(set(given)) == 1 else None
            return start + turn * (known.of(self._steps[inst]) or 1)
        if len(numbers := [number for number in given if number is not None]) < len(given):
            return None
        if inst.op is Op.GEP:
            sizes = (size for _, size in address_terms(inst))
            return numbers[0] + sum(n * size for n, size in zip(numbers[1:], sizes, strict=True))
        return numbers[0] if inst.op in (*INDICES, Op.ADDRSPACECAST) else fold(inst, numbers)

    def trips(self, numbers: Mapping[Value, int]) -> dict[Loop, int]:
        known, trips = _Numbers(numbers), dict.fromkeys(self.loops, _UNKNOWN_TRIPS)
        for loop, count in self.counts.items():
            start, step, stop = map(known.of, count[1:])
            if start is not None and stop is not None and step:
                trips[loop] = max(-((start - stop) // step), 1)
        return trips

    def frequencies(self, numbers: Mapping[Value, int]) -> dict[Block, float]:
        """How often a work-item runs each block."""
        trips, found = self.trips(numbers), dict.fromkeys(self.blocks[:1], 1.0)
        headers = {loop.header: loop for loop in self.loops}
        for block in self.blocks[1:]:
            found[block] = found[above := self._dominators[block]]
            loop = self.innermost.get(above)
            if loop and block not in loop.blocks:
                left = (x for x in self.loops if above in x.blocks and block not in x.blocks)
                outermost = [*left][-1]
                found[block] = found[outermost.header] / trips[outermost]
            elif self._sources[block] == [above] and self._is_choice(above):
                outcome = numbers.get(above.terminator.operands[0])
                is_taken = outcome == (block is above.successors[0])
                found[block] *= 0.5 if outcome is None else 1 if is_taken else _UNLIKELY
            if block in headers:
                found[block] *= trips[headers[block]]
        return found

    def _is_choice(self, block: Block) -> bool:
        """Whether it ends in a branch that is neither a check nor the exit of a loop."""
        loop, ways = self.innermost.get(block), block.successors
        stays = not loop or loop.blocks.issuperset(ways)
        return len(ways) == 2 and stays and self.failing.isdisjoint(ways)

    def steps(self, read: Reader, ids: Sequence[int]) -> float:
        """The instructions that a work-item runs."""
        numbers = self.numbers(read, ids, only_bounds=True) if self.loops else {}
        return sum(n * len(block.instructions) for block, n in self.frequencies(numbers).items())


def inputs_behind(values: Iterable[Value]) -> set[Input] | None:
    """What some integers are computed from. None if that is more than inputs."""
    waiting, seen = list(values), set[Value]()
    for value in waiting:
        if isinstance(value, Instruction) and value not in seen:
            if not value.op.is_pure or value.op.is_varying or not isinstance(value.type, Integer):
                return None
            seen.add(value)
            waiting += value.operands
    return {value.attribute for value in seen if value.op is Intrinsic.INPUT}


class _Numbers(dict[Value, int]):
    def of(self, value: Value) -> int | None:
        return self.get(value) if value.op else value.integer
