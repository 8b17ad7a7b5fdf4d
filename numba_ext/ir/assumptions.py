"""What a binary takes for granted about the launches that it serves."""

import operator
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Any, NamedTuple

from numba_ext.ir.inputs import Input
from numba_ext.ir.schedule import Schedule

LARGEST_LIMIT = 2**30  # The sum of two numbers below it fits in 32 bits.


class Property(IntEnum):
    IN_BOUNDS = auto()  # Of an index.
    NOT_NEGATIVE = auto()  # Of an index, or of a dividend.
    NO_OVERFLOW = auto()
    FITS_32_BITS = auto()  # Of a division's operands, an address's offset or an index's check.
    POSITIVE_DIVISOR = auto()
    WITHIN_A_PERIOD = auto()  # Of `x % y`: adding or subtracting `y` once is enough.
    IN_NEXT_PERIOD = auto()  # That holds of `x - y`, as in `(i + n + 1) % n`.
    NEVER_FAILS = auto()  # Of a block: its branch to a failure is never taken.
    WRITTEN_FIRST = auto()  # Of a private or local array: no element is read before that.
    OWN_ELEMENT = auto()  # Of the store of an update: no other work-item's update can meet it.


class Fact(NamedTuple):
    """Something that holds for every work-item. `subject` names an instruction or a block.

    It holds only where that runs. A copy that takes its name outside its guards may be wrong.
    """

    subject: str
    property: Property


@dataclass(frozen=True)
class Assumptions:
    """Only `facts` remove checks. The rest make a binary faster in other ways."""

    facts: frozenset[Fact] = frozenset()
    # The sizes, strides and bounds of loops that are compiled in.
    constants: frozenset[tuple[Input, int]] = frozenset()
    # Ids need no offset, so a driver can turn guards on them into the bounds of its own loop.
    one_submission: bool = False
    # Every array starts where its memory does. Each parameter saved makes a launch quicker.
    zero_offsets: bool = False
    # No array that the kernel writes shares memory with another argument.
    no_aliasing: bool = False
    # The launch is large enough to repay the passes that take long.
    optimized: bool = False
    # It has so much work that it also repays those that make the code several times as long.
    heavy: bool = False
    # On a GPU: inputs, each with every one of a few powers of two that its magnitude is below.
    limits: frozenset[tuple[Input, int]] = frozenset()
    # On a GPU: addresses, sizes and strides, each with a power of two that divides it.
    multiples: frozenset[tuple[Input, int]] = frozenset()
    # The launch has these threads. A schedule is chosen for all the other assumptions together.
    schedule: Schedule | None = None

    @property
    def _parts(self) -> list[Any]:
        return [part for name, part in vars(self).items() if name != "schedule"]

    def __le__(self, other: "Assumptions") -> bool:
        """Whether `other` assumes all of this."""
        is_laid_out = self.schedule in (None, other.schedule)
        return is_laid_out and all(map(operator.le, self._parts, other._parts))

    def __and__(self, other: "Assumptions") -> "Assumptions":
        return Assumptions(*map(operator.and_, self._parts, other._parts))

    def count(self) -> int:
        return sum(part if isinstance(part, bool) else len(part) for part in self._parts)

    def without_constants(self) -> "Assumptions":
        loosest = frozenset(pair for pair in self.limits if pair[1] == LARGEST_LIMIT)
        return replace(self, constants=frozenset(), limits=loosest)

    def essential(self) -> "Assumptions":
        """Those that cost no time to build, and that most launches of a kernel share."""
        return replace(self.without_constants(), no_aliasing=False, optimized=False, heavy=False)
