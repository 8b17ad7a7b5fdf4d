"""Lower failures and prints to writes of the buffers that `ir.buffers` describes."""

from collections.abc import Sequence

from numba_ext.ir import buffers
from numba_ext.ir.builder import NOTHING, Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.ir.intrinsics import Combiner, Intrinsic, Update
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import F32, F64, GLOBAL_POINTER, I32, I64, Float
from numba_ext.ir.values import Block, Constant, Instruction, Value
from numba_ext.kernel_api import MemoryOrder, MemoryScope

# In place of a site. It is also the error flag's word once a failure has set its upper half.
_NO_FAILURE = Constant(I64, 2**32)
_MOST_EARLY_REPORTS = 8  # Each is long in vector code.


def lower_failures(function: Function, ndim: int, is_cpu: bool, is_heavy: bool = False) -> None:
    """A failing work-item keeps its record in private memory. All items leave by one exit.

    There, the first that has failed claims the error buffer and writes its ids and its record.
    A CPU saves every item's record at each barrier, so a heavy launch reports before those too.
    """
    ends = [block for block in function.blocks if not block.successors]
    way_out = function.add_block("exit")
    for block in ends:
        Builder.replacing_terminator(function, block).jump(way_out)
    marks = {x: block for block in function.blocks for x in block if x.op is Intrinsic.HAS_FAILED}
    if not (is_cpu and is_heavy and len(marks) <= _MOST_EARLY_REPORTS):
        function.replace(dict.fromkeys(marks, NOTHING))
        marks = {}
    lengths = [1 + len(inst.operands) for inst in function if inst.op is Intrinsic.FAIL]
    if not lengths:
        function.replace(dict.fromkeys(marks, NOTHING))
        Builder(function, way_out).ret()
        return

    prologue = Builder(function, function.entry, 0)
    record = [prologue.alloca(I64) for _ in range(max(lengths))]
    _clear(prologue, record if marks else record[:1])
    buffer = prologue.input(Input(InputKind.ERROR_BUFFER), GLOBAL_POINTER)
    flag = prologue.element(buffer, I64, buffers.ERROR_FLAG_WORD)
    upper_half = prologue.element(flag, I32, 1)

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst in marks:
            _report_early(builder, record, buffer, ndim)
            return NOTHING
        if inst.op is not Intrinsic.FAIL:
            return None
        for word, slot in zip(_record(builder, inst), record, strict=False):
            builder.store(word, slot)
        if is_cpu:
            builder.store(Constant(I32, 1), upper_half)
        return NOTHING

    for block in marks.values():
        _forget_floats(block)
    rewrite(function, rule)
    builder, done = Builder(function, way_out), function.add_block("done")
    Builder(function, done).ret()
    if is_cpu:
        words = _continue_if_flagged(builder, record, buffer, flag, done)
    else:
        words = [builder.load(I64, slot) for slot in record]
        builder.continue_if(builder.compare(Predicate.NE, words[0], _NO_FAILURE), done)
        builder.continue_if(_is_unclaimed(builder, buffer), done)
    _report(builder, words, buffer, ndim, done)


def _clear(builder: Builder, record: Sequence[Value]) -> None:
    for position, slot in enumerate(record):
        builder.store(Constant(I64, 0) if position else _NO_FAILURE, slot)


def _report(
    builder: Builder, words: Sequence[Value], buffer: Value, ndim: int, done: Block
) -> None:
    claim = _update(builder, Combiner.EXCHANGE, buffer, 1)
    builder.continue_if(builder.compare(Predicate.EQ, claim, 0), done)
    ids = [builder.emit(Intrinsic.GLOBAL_ID, I64, attribute=d) for d in range(ndim)]
    _write(builder, buffer, buffers.FIRST_ID_WORD, ids)
    _write(builder, buffer, buffers.ERROR_HEADER_WORDS, words)
    builder.jump(done)


def _report_early(builder: Builder, record: Sequence[Value], buffer: Value, ndim: int) -> None:
    header, latch, after = builder.new_blocks("report", "reported", "after_report")
    builder.jump(header)
    builder.move_to(header)
    words = [builder.load(I64, slot) for slot in record]
    # An item that only leaves with its sub-group has no record.
    builder.continue_if(builder.compare(Predicate.NE, words[0], _NO_FAILURE), latch)
    _report(builder, words, buffer, ndim, latch)
    builder.move_to(latch)
    end_skipped_code(builder, header, after)
    builder.move_to(after)
    _clear(builder, record)


def end_skipped_code(builder: Builder, first: Block, after: Block) -> None:
    """Make a loop, which never repeats, of the code from `first` to here.

    Vector code runs both arms of a branch, but jumps over a loop that no lane enters.
    """
    never = builder.compare(Predicate.EQ, builder.emit(Intrinsic.HIDDEN_ZERO, I64), -1)
    builder.branch(never, first, after)


def _forget_floats(block: Block) -> None:
    """A failed item needs none, but its phis would keep those of the iteration before."""
    for phi in (phi for phi in block.successors[0].phis if isinstance(phi.type, Float)):
        phi.incoming = [(Constant(phi.type) if x is block else y, x) for y, x in phi.incoming]


def _continue_if_flagged(
    builder: Builder, record: Sequence[Value], buffer: Value, flag: Value, done: Block
) -> list[Instruction]:
    """A failing work-item has set one global error flag, which all items test at the exit.

    That test is uniform, so vectorised code can skip the costly reporting block. A test of an
    item's own failure would only mask it. An optimiser cannot merge the two tests, since it does
    not know the value of a word of which half was written.
    """
    flag_word = builder.load(I64, flag)
    builder.branch(builder.compare(Predicate.EQ, flag_word, 0), done, *builder.new_blocks("report"))
    builder.move_to(builder.block.successors[1])
    words = [builder.load(I64, slot) for slot in record]
    has_failed = builder.compare(Predicate.NE, words[0], flag_word)
    builder.continue_if(builder.and_(has_failed, _is_unclaimed(builder, buffer)), done)
    return words


def _is_unclaimed(builder: Builder, buffer: Value) -> Value:
    """This plain read spares the atomic to all but the first few items that fail."""
    return builder.compare(Predicate.EQ, builder.load(I32, buffer), 0)


def lower_prints(function: Function) -> None:
    """Each print reserves its words, and writes them if they start within the buffer."""

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op is not Intrinsic.PRINT:
            return None
        full, printed = builder.new_blocks("full", "printed")
        buffer = builder.input(Input(InputKind.PRINT_BUFFER), GLOBAL_POINTER)
        used = _update(builder, Combiner.ADD, buffer, 1 + len(inst.operands))
        place = builder.emit(Op.ZEXT, I64, used)
        builder.continue_if(builder.compare(Predicate.ULT, used, buffers.PRINT_WORDS), full)
        words = _record(builder, inst)
        _write(builder, builder.element(buffer, I64, place), 1, words)
        builder.jump(printed)
        builder.move_to(full)
        _update(builder, Combiner.EXCHANGE, buffer, 2 * buffers.PRINT_WORDS)  # So it cannot wrap.
        builder.jump(printed)
        builder.move_to(printed)
        return place if inst.type is I64 else NOTHING

    if any(inst.op is Intrinsic.PRINT for inst in function):
        rewrite(function, rule)


def _update(builder: Builder, combiner: Combiner, pointer: Value, operand: int) -> Value:
    update = Update(combiner, MemoryOrder.RELAXED, MemoryScope.DEVICE)
    operands = pointer, Constant(I32, operand)
    return builder.emit(Intrinsic.ATOMIC_UPDATE, I32, *operands, attribute=update)


def _write(builder: Builder, pointer: Value, start: int, words: Sequence[Value]) -> None:
    for offset, word in enumerate(words, start):
        builder.store(word, builder.element(pointer, I64, offset))


def _record(builder: Builder, report: Instruction) -> list[Value]:
    return [Constant(I64, report.attribute), *(_word(builder, value) for value in report.operands)]


def _word(builder: Builder, number: Value) -> Value:
    if number.type is F32:
        bits = builder.emit(Op.ZEXT, I64, builder.emit(Op.BITCAST, I32, number))
        return builder.or_(bits, buffers.FLOAT32_BOX)
    return builder.emit(Op.BITCAST, I64, number) if number.type is F64 else number
