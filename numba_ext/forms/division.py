"""Python's `//` and `%`, in the cheapest instructions that the claims about them allow."""

from collections.abc import Callable, Iterator

from numba_ext.forms import markers, prover
from numba_ext.spirv.ssa import Instruction


def spell_out(each: Instruction, holds: Callable[[str], bool]) -> Iterator[str]:
    name, (x, y) = each.name, each.operands
    quotient = each.detail == markers.FLOOR_DIVIDE
    if y.isdigit() and int(y).bit_count() == 1:
        shift, mask = int(y).bit_length() - 1, int(y) - 1
        yield f"{name} = ashr i64 {x}, {shift}" if quotient else f"{name} = and i64 {x}, {mask}"
    elif holds(prover.WITHIN_A_PERIOD):
        yield from _wrap_once(name, x, y)
    elif not holds(prover.POSITIVE_DIVISOR):
        yield from _signed(name, x, y, quotient)
    elif holds(prover.NOT_NEGATIVE):
        yield from _unsigned(name, x, y, quotient, holds(prover.FITS_32_BITS))
    else:
        # For a negative x, `x // y == ~(~x // y)` and `x % y == y + ~(~x % y)`.
        yield f"{name}.sign = ashr i64 {x}, 63"
        yield f"{name}.size = xor i64 {x}, {name}.sign"
        yield from _unsigned(f"{name}.u", f"{name}.size", y, quotient, holds(prover.FITS_32_BITS))
        yield f"{name}.signed = xor i64 {name}.u, {name}.sign"
        yield f"{name}.lift = and i64 {name}.sign, {0 if quotient else y}"
        yield f"{name} = add i64 {name}.signed, {name}.lift"


def _wrap_once(name: str, x: str, y: str) -> Iterator[str]:
    yield f"{name}.below = icmp slt i64 {x}, 0"
    yield f"{name}.above = icmp sge i64 {x}, {y}"
    yield f"{name}.up = add i64 {x}, {y}"
    yield f"{name}.down = sub i64 {x}, {y}"
    yield f"{name}.raised = select i1 {name}.below, i64 {name}.up, i64 {x}"
    yield f"{name} = select i1 {name}.above, i64 {name}.down, i64 {name}.raised"


def _unsigned(name: str, x: str, y: str, quotient: bool, narrow: bool) -> Iterator[str]:
    op = "udiv" if quotient else "urem"
    if narrow:
        yield f"{name}.x = trunc i64 {x} to i32"
        yield f"{name}.y = trunc i64 {y} to i32"
        yield f"{name}.narrow = {op} i32 {name}.x, {name}.y"
        yield f"{name} = zext i32 {name}.narrow to i64"
    else:
        yield f"{name} = {op} i64 {x}, {y}"


def _signed(name: str, x: str, y: str, quotient: bool) -> Iterator[str]:
    # The processor traps on the smallest integer over -1.
    yield f"{name}.negates = icmp eq i64 {y}, -1"
    yield f"{name}.y = select i1 {name}.negates, i64 1, i64 {y}"
    yield f"{name}.quotient = sdiv i64 {x}, {name}.y"
    yield f"{name}.product = mul i64 {name}.quotient, {name}.y"
    yield f"{name}.rest = sub i64 {x}, {name}.product"
    yield f"{name}.signs = xor i64 {name}.rest, {y}"
    yield f"{name}.opposed = icmp slt i64 {name}.signs, 0"
    yield f"{name}.inexact = icmp ne i64 {name}.rest, 0"
    yield f"{name}.rounded_up = and i1 {name}.opposed, {name}.inexact"
    if quotient:
        yield f"{name}.excess = zext i1 {name}.rounded_up to i64"
        yield f"{name}.floor = sub i64 {name}.quotient, {name}.excess"
        yield f"{name}.negated = sub i64 0, {x}"
        yield f"{name} = select i1 {name}.negates, i64 {name}.negated, i64 {name}.floor"
    else:
        yield f"{name}.shifted = add i64 {name}.rest, {y}"
        yield f"{name} = select i1 {name}.rounded_up, i64 {name}.shifted, i64 {name}.rest"
