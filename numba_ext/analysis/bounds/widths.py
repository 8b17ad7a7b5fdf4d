"""Which integers of a thread's finished code fit in 32 bits, under a binary's assumptions.

Unlike a proof, this holds for all launches whose sizes are below the assumed powers of two.
"""

from collections.abc import Iterator

from numba_ext.analysis.bounds import intervals
from numba_ext.analysis.bounds.equations import Solver
from numba_ext.analysis.bounds.intervals import Interval
from numba_ext.analysis.bounds.ranges import ID_LIMITS, Ranges
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import SIZES, Input, InputKind
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op
from numba_ext.ir.schedule import Schedule
from numba_ext.ir.types import I64
from numba_ext.ir.values import Instruction

# The low bits of their results depend on the low bits of their operands alone.
_MODULAR = (Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.SELECT, Op.PHI)
_CAN_OVERFLOW = (Op.ADD, Op.SUB, Op.MUL)
_SHIFTS = (Op.SHL, Op.LSHR, Op.ASHR)
_UNSIGNED = (Op.LSHR, Op.UDIV, Op.UREM)
_NARROWABLE = (*_MODULAR, *_SHIFTS, *_UNSIGNED, Op.ICMP)
_OFFSETS = (InputKind.GLOBAL_OFFSET, InputKind.GROUP_OFFSET)
_MOST_THREADS = 2**31 - 1  # Of one submission, padding included.


class Widths:
    """Unless the launch `is_padded`, its threads are exactly the work-items of its range."""

    def __init__(self, function: Function, assumptions: Assumptions, is_padded: bool) -> None:
        self._spans, self._schedule = input_spans(assumptions), assumptions.schedule
        self._is_padded = is_padded
        ranges, inputs = Ranges(function, self._id_span), list[Instruction]()
        operands: dict[Instruction, list[int]] = {}
        for _, inst in ranges.walk():
            if inst.input and inst.type is I64:
                inputs.append(inst)
            elif inst.op in _NARROWABLE and inst.operands[-1].type is I64:
                operands[inst] = [ranges.term(x) for x in inst.operands if x.type is I64]
        results = {x: ranges.overall(x) for x in (*inputs, *operands) if x.type is I64}
        solver = Solver(ranges.system, set(results.values()).union(*operands.values()))
        unknown = dict.fromkeys(solver.inputs.values(), intervals.whole(64))
        solution = solver.solve({}, unknown | self._spans)

        self.inputs = {inst for inst in inputs if _fits(solution[results[inst]])}
        self.small: set[Instruction] = set()  # In 32 bits they give the same number.
        self.exact: set[Instruction] = set()  # Those among them that cannot overflow there.
        for inst, terms in operands.items():
            given = [solution[term] for term in terms]
            if inst.op is not Op.ICMP and not _fits(solution[results[inst]]):
                continue
            if inst.op in _MODULAR or _suit(inst, given):
                self.small.add(inst)
            if inst.op in _CAN_OVERFLOW and all(map(_fits, given)):
                self.exact.add(inst)

    def _id_span(self, inst: Instruction) -> Interval:
        count, schedule = _MOST_THREADS, self._schedule
        if not self._is_padded:
            count = self._spans.get(Input(ID_LIMITS[inst.op], inst.attribute), (0, count))[1]
        elif schedule and (spacing := schedule.spacing(schedule.axes[inst.attribute])) > 1:
            threads = self._spans.get(Input(InputKind.THREAD_COUNT, inst.attribute))
            if inst.op is Intrinsic.LOCAL_ID:
                count = spacing
            elif inst.op is Intrinsic.GROUP_ID and threads:
                count = threads[1] // spacing
        return 0, count - 1


def input_spans(assumptions: Assumptions) -> dict[Input, Interval]:
    """The values that the inputs of a binary can have, as far as they are limited."""
    spans: dict[Input, Interval] = {}
    for source, limit in sorted(assumptions.limits, reverse=True):  # Its least comes last.
        spans[source] = 0 if source.kind in SIZES else 1 - limit, limit - 1
    if assumptions.schedule:
        spans |= dict(_spans_of_grid(assumptions.schedule, spans))
    threads = InputKind.THREAD_COUNT if assumptions.schedule else InputKind.GLOBAL_SIZE
    for (kind, position, _), (_, most) in list(spans.items()):
        if kind is threads:
            spans |= {Input(offset, position): (0, most) for offset in _OFFSETS}
    return spans


def _spans_of_grid(
    schedule: Schedule, spans: dict[Input, Interval]
) -> Iterator[tuple[Input, Interval]]:
    for position, axis in enumerate(schedule.axes):
        size = Input(InputKind.GLOBAL_SIZE, 0 if schedule.has_rows else axis.dimension)
        if size in spans:
            most = spans[size][1]
            yield Input(InputKind.EXTENT, axis.dimension), (1, most)
            yield Input(InputKind.REPEATS, axis.dimension), (1, most if axis.is_looped else 1)
            if not schedule.is_flush:  # That rounds the threads up to whole work-groups.
                yield Input(InputKind.THREAD_COUNT, position), (1, schedule.threads(axis, most))


def _fits(span: Interval | None) -> bool:
    return span is not None and span[0] >= -(2**31) and span[1] < 2**31


def _suit(inst: Instruction, operands: list[Interval | None]) -> bool:
    """Whether a comparison, a shift or a division reads them alike in 32 bits."""
    spans = [span for span in operands if span and _fits(span)]
    if len(spans) < len(operands):
        return False
    if inst.op in _SHIFTS and not 0 <= spans[1][0] <= spans[1][1] < 32:
        return False
    return inst.op not in _UNSIGNED or all(low >= 0 for low, _ in spans)
