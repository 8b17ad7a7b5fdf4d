"""Make the phis for a new variable that a loop assigns to."""

from collections.abc import Mapping, Sequence

from numba_ext.analysis.flow import Flow
from numba_ext.ir.ops import Op
from numba_ext.ir.values import Block, Instruction, Value


class Variable:
    """It comes from `preheader` with the value `start`, and each of the `assignments` changes it.

    The loop's `blocks` are in reverse postorder. The phis go at their starts.
    """

    def __init__(
        self,
        flow: Flow,
        blocks: Sequence[Block],
        preheader: Block,
        start: Value,
        assignments: Mapping[Instruction, Value],
    ) -> None:
        self._assignments = assignments
        self._blocks = {inst: block for block in blocks for inst in block}
        self._first: dict[Block, Value] = {}
        self._last: dict[Block, Value] = {preheader: start}
        sources = {block: flow.predecessors[block] for block in blocks}
        sources[blocks[0]] = [preheader, *(x for x in sources[blocks[0]] if x in sources)]
        phis = {x: Instruction(Op.PHI, start.type) for x in blocks if len(sources[x]) > 1}
        for block in blocks:
            self._first[block] = phis.get(block) or self._last[sources[block][0]]
            self._last[block] = self._value(block, block.terminator)
        for block, phi in phis.items():
            phi.incoming = [(self._last[source], source) for source in sources[block]]
        self._same = _trivial(list(phis.values()))
        for block, phi in phis.items():
            if phi not in self._same:
                phi.operands = [_resolve(value, self._same) for value in phi.operands]
                block.instructions.insert(0, phi)

    def before(self, inst: Instruction) -> Value:
        return _resolve(self._value(self._blocks[inst], inst), self._same)

    def after(self, block: Block) -> Value:
        return _resolve(self._last[block], self._same)

    def _value(self, block: Block, stop: Instruction) -> Value:
        value = self._first[block]
        for inst in block.instructions[: block.instructions.index(stop)]:
            value = self._assignments.get(inst, value)
        return value


def _trivial(phis: Sequence[Instruction]) -> dict[Value, Value]:
    """The phis that have one value on every path, each with that value."""
    same: dict[Value, Value] = {}
    count = -1
    while count < len(same):
        count = len(same)
        for phi in (phi for phi in phis if phi not in same):
            if len(values := {_resolve(value, same) for value in phi.operands} - {phi}) == 1:
                same[phi] = values.pop()
    return same


def _resolve(value: Value, same: Mapping[Value, Value]) -> Value:
    while value in same:
        value = same[value]
    return value
