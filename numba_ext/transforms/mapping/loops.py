"""Counted loops, and a function as the body of one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from numba_ext.ir.builder import Builder
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.ops import Op, Predicate
from numba_ext.ir.types import I64
from numba_ext.ir.values import Constant, Value

ZERO, ONE = Constant(I64, 0), Constant(I64, 1)


@contextmanager
def counted_loop(
    builder: Builder, stop: Value, start: Value = ZERO, step: Value = ONE, name: str = "turn"
) -> Iterator[Value]:
    """What is built meanwhile is the loop's body, in a block `name`. Gives the counter."""
    before, (header, body, done) = builder.block, builder.new_blocks("next", name, "finished")
    builder.jump(header)
    builder.move_to(header)
    counter = builder.phi((start, before))
    builder.branch(builder.compare(Predicate.SLT, counter, stop), body, done)
    builder.move_to(body)
    yield counter
    counter.incoming = [*counter.incoming, (builder.add(counter, step, "nsw"), builder.block)]
    builder.jump(header)
    builder.move_to(done)


@contextmanager
def only_if(builder: Builder, condition: Value) -> Iterator[None]:
    builder.continue_if(condition, after := builder.function.add_block("after"))
    yield
    builder.jump(after)
    builder.move_to(after)


def run_item(builder: Builder, item: Function, ids: Mapping[int, Value]) -> None:
    """Move the function of one work-item here, with these ids in place of its own."""
    function, after = builder.function, builder.function.add_block("item_done")
    given: dict[Value, Value] = {x: ids[x.attribute] for x in item if x.op is Intrinsic.GLOBAL_ID}
    item.replace(given)
    function.entry.instructions[:0] = [inst for inst in item if inst.op is Op.ALLOCA]
    for block in item.blocks:
        block.instructions = [inst for inst in block if inst.op is not Op.ALLOCA]
        if block.terminator.op is Op.RETURN:
            Builder.replacing_terminator(item, block).jump(after)
    function.blocks += item.blocks
    function.globals += [text for text in item.globals if text not in function.globals]
    builder.jump(item.entry)
    builder.move_to(after)
