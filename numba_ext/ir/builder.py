"""Build instructions, and rewrite a function one instruction at a time."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Self

from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Input
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Allocation, Op, Operation, Predicate
from numba_ext.ir.types import BOOL, I32, I64, PRIVATE_POINTER, VOID, Float, Type
from numba_ext.ir.values import TRUE, Block, Constant, Instruction, Value

# A plain number takes the type of the other operand.
Operand = Value | int | float


def as_value(operand: Operand, type: Type) -> Value:
    return operand if isinstance(operand, Value) else Constant(type, operand)


class Builder:
    """Inserts into a block at `position`, or else appends."""

    def __init__(self, function: Function, block: Block, position: int | None = None) -> None:
        self.function, self.block, self._position = function, block, position

    @classmethod
    def before_terminator(cls, function: Function, block: Block) -> Self:
        return cls(function, block, len(block.instructions) - 1)

    @classmethod
    def replacing_terminator(cls, function: Function, block: Block) -> Self:
        block.instructions.pop()
        return cls(function, block)

    def move_to(self, block: Block) -> None:
        self.block, self._position = block, None

    def new_blocks(self, *names: str) -> list[Block]:
        return [self.function.add_block(name) for name in names]

    def insert(self, inst: Instruction) -> Instruction:
        if self._position is None:
            self.block.instructions.append(inst)
        else:
            self.block.instructions.insert(self._position, inst)
            self._position += 1
        return inst

    def emit(
        self,
        op: Operation,
        type: Type,
        *operands: Value,
        attribute: Any = None,
        flags: tuple[str, ...] = (),
    ) -> Instruction:
        return self.insert(Instruction(op, type, operands, attribute, flags=flags))

    def binary(self, op: Op, x: Value, y: Operand, *flags: str) -> Instruction:
        return self.emit(op, x.type, x, as_value(y, x.type), flags=flags)

    def add(self, x: Value, y: Operand, *flags: str) -> Instruction:
        return self.binary(Op.ADD, x, y, *flags)

    def sub(self, x: Value, y: Operand) -> Instruction:
        return self.binary(Op.SUB, x, y)

    def mul(self, x: Value, y: Operand) -> Instruction:
        return self.binary(Op.MUL, x, y)

    def and_(self, x: Value, y: Operand) -> Instruction:
        return self.binary(Op.AND, x, y)

    def or_(self, x: Value, y: Operand) -> Instruction:
        return self.binary(Op.OR, x, y)

    def xor(self, x: Value, y: Operand) -> Instruction:
        return self.binary(Op.XOR, x, y)

    def all(self, tests: Sequence[Value]) -> Value:
        return reduce(self.and_, tests) if tests else TRUE

    def compare(self, predicate: Predicate, x: Value, y: Operand) -> Instruction:
        op = Op.FCMP if isinstance(x.type, Float) else Op.ICMP
        return self.emit(op, BOOL, x, as_value(y, x.type), attribute=predicate)

    def select(self, condition: Value, x: Value, y: Operand) -> Instruction:
        return self.emit(Op.SELECT, x.type, condition, x, as_value(y, x.type))

    def bits(self, *flags: Value) -> Value:
        """An I32 with bit k set if the k-th bool is true."""
        parts = [self.select(flag, Constant(I32, 1 << k), 0) for k, flag in enumerate(flags)]
        return reduce(self.or_, parts)

    def phi(self, *incoming: tuple[Value, Block]) -> Instruction:
        phi = self.emit(Op.PHI, incoming[0][0].type)
        phi.incoming = list(incoming)
        return phi

    def variable(self, initial: Value, name: str) -> Instruction:
        """Private memory for one value."""
        slot = self.alloca(initial.type)
        slot.name = name
        self.store(initial, slot)
        return slot

    def alloca(self, type: Type) -> Instruction:
        return self.emit(Op.ALLOCA, PRIVATE_POINTER, attribute=Allocation(type, type.size))

    def element(self, pointer: Value, type: Type, index: Operand) -> Instruction:
        """The address of `pointer[index]`, for elements of that type."""
        return self.emit(Op.GEP, pointer.type, pointer, as_value(index, I64), attribute=type)

    def load(self, type: Type, pointer: Value) -> Instruction:
        return self.emit(Op.LOAD, type, pointer, attribute=type.size)

    def store(self, value: Value, pointer: Value) -> Instruction:
        return self.emit(Op.STORE, VOID, value, pointer, attribute=value.type.size)

    def input(self, source: Input, type: Type = I64) -> Instruction:
        return self.emit(Intrinsic.INPUT, type, attribute=source)

    def call(self, symbol: str, type: Type, *operands: Value, convention: str = "") -> Instruction:
        flags = (convention,) if convention else ()
        return self.emit(Op.CALL, type, *operands, attribute=symbol, flags=flags)

    def jump(self, target: Block) -> Instruction:
        return self.insert(Instruction(Op.BRANCH, VOID, blocks=[target]))

    def branch(self, condition: Value, if_true: Block, if_false: Block) -> Instruction:
        return self.insert(Instruction(Op.BRANCH, VOID, [condition], blocks=[if_true, if_false]))

    def continue_if(self, condition: Value, otherwise: Block) -> None:
        """Go on in a new block if the condition holds."""
        self.branch(condition, passed := self.function.add_block("passed"), otherwise)
        self.move_to(passed)

    def ret(self) -> Instruction:
        return self.emit(Op.RETURN, VOID)

    def unreachable(self) -> Instruction:
        return self.emit(Op.UNREACHABLE, VOID)

    def fail(self, site: int, *numbers: Value) -> None:
        self.emit(Intrinsic.FAIL, VOID, *numbers, attribute=site)
        self.unreachable()


# What a rule returns for an instruction that has no result and is to go.
NOTHING = Value(VOID)

Rule = Callable[[Builder, Instruction], Value | None]


def rewrite(function: Function, rule: Rule) -> None:
    """Replace each instruction by the value that `rule` builds in its place. None keeps it.

    A rule may go on in new blocks. It may also insert the instruction itself, and return that.
    """
    replacements: dict[Value, Value] = {}
    last_parts = {}
    for block in list(function.blocks):
        old, block.instructions = block.instructions, []
        builder = Builder(function, block)
        for inst in old:
            if (new := rule(builder, inst)) is None:
                builder.block.instructions.append(inst)
            elif new is not inst:
                replacements[inst] = new
                if isinstance(new, Instruction) and not new.name:
                    new.name = inst.name
        if builder.block is not block:
            last_parts[block] = builder.block
    for block, last in last_parts.items():
        for successor in last.successors:
            successor.replace_predecessor(block, last)
    function.replace(replacements)
