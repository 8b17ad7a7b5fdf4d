"""Fit a function to its launches: padded ranges, offset ids, and a parameter for each input."""

from collections.abc import Container, Mapping

from numba_ext.ir.builder import Builder, rewrite
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input, InputKind, Parameter
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Operation, Predicate
from numba_ext.ir.types import GLOBAL_POINTER, I64, Pointer, Type
from numba_ext.ir.values import TRUE, Argument, Block, Instruction, Value

_OFFSETS: dict[Operation, InputKind] = {
    Intrinsic.GLOBAL_ID: InputKind.GLOBAL_OFFSET,
    Intrinsic.GROUP_ID: InputKind.GROUP_OFFSET,
}
# These differ between the submissions of one launch, which share a spill buffer.
_NEVER_SPILLED = (InputKind.GLOBAL_OFFSET, InputKind.GROUP_OFFSET)


def skip_padding(function: Function, ndim: int, sizes: InputKind = InputKind.GLOBAL_SIZE) -> None:
    """Return at once from the work-items that round a range up to whole work-groups."""
    body, guard = function.entry, Block("guard")
    guard.instructions = [inst for inst in body if inst.op is Op.ALLOCA]
    body.instructions = [inst for inst in body if inst.op is not Op.ALLOCA]
    function.blocks.insert(0, guard)
    builder, padding = Builder(function, guard), function.add_block("padding")
    is_inside: Value = TRUE
    for d in range(ndim):
        own = builder.emit(Intrinsic.GLOBAL_ID, I64, attribute=d)
        size = builder.input(Input(sizes, d))
        is_inside = builder.and_(is_inside, builder.compare(Predicate.SLT, own, size))
    builder.branch(is_inside, body, padding)
    Builder(function, padding).ret()


def offset_ids(function: Function) -> None:
    """For a launch of several submissions, in each of which the device counts from 0."""

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if inst.op not in _OFFSETS:
            return None
        own = builder.emit(inst.op, I64, attribute=inst.attribute)
        return builder.add(own, builder.input(Input(_OFFSETS[inst.op], inst.attribute)), "nsw")

    rewrite(function, rule)


def spill_numbers(function: Function, most_parameters: int) -> tuple[Parameter, ...]:
    """If the inputs are too many, read the numbers among them from a buffer. Returns those."""
    if len(read := _inputs_read(function)) <= most_parameters:
        return ()
    spilled = [
        parameter
        for parameter in read
        if not isinstance(parameter.type, Pointer) and parameter.source.kind not in _NEVER_SPILLED
    ]
    words = {parameter: word for word, parameter in enumerate(spilled)}

    def rule(builder: Builder, inst: Instruction) -> Value | None:
        if not inst.input or (word := words.get(Parameter(inst.input, inst.type))) is None:
            return None
        buffer = builder.input(Input(InputKind.SPILL_BUFFER), GLOBAL_POINTER)
        return builder.load(inst.type, builder.element(buffer, I64, word))

    rewrite(function, rule)
    return tuple(spilled)


def make_parameters(
    function: Function, unaliased: Container[Input], multiples: Mapping[Input, int]
) -> tuple[Parameter, ...]:
    """Replace every read of an input by an argument of the function."""

    def argument(source: Input, type: Type) -> Argument:
        flags = ["noalias"] * (source in unaliased)
        if type is GLOBAL_POINTER and source in multiples:
            flags.append(f"align {multiples[source]}")
        return Argument(type, _name(source), tuple(flags))

    arguments = {parameter: argument(*parameter) for parameter in _inputs_read(function)}
    function.arguments = list(arguments.values())
    function.replace({i: arguments[Parameter(i.input, i.type)] for i in function if i.input})
    return tuple(arguments)


def _inputs_read(function: Function) -> dict[Parameter, None]:
    return {Parameter(inst.input, inst.type): None for inst in function if inst.input}


def _name(source: Input) -> str:
    return f"{source.kind.name.lower()}.{source.number}.{source.axis}"
