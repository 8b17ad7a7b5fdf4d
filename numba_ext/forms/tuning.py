"""Claims that no check depends on, but that let a form run faster."""

from collections.abc import Callable, Iterable

from numba_ext.forms.markers import Input
from numba_ext.forms.prover import Claim, Claims
from numba_ext.spirv.ssa import Function

# The launch is one submission, so ids need no offset. The driver then turns guards on them into
# the bounds of its own loop.
IN_ONE_PIECE: Claim = ("launch", "in one piece")
# Every array starts where its memory does. Each parameter saved makes a launch quicker.
NO_OFFSETS: Claim = ("arrays", "without offsets")
# No array that the kernel writes shares memory with another argument.
APART: Claim = ("arrays", "apart")
# Holds of any launch. A form that claims it has taken more time to build.
UNROLLED: Claim = ("loops", "unrolled")

_SHORT = 16


def pins(inputs: Iterable[tuple[Input, bool]], read: Callable[[Input], int]) -> Claims:
    """The inputs worth taking as constants. Each comes with whether it describes local memory.

    A stride of one gives vector loads. The short rows of points and pixels, and the shape of local
    memory, give shuffles and unrolled loops in place of gathers.
    """
    found = set()
    for source, is_local in inputs:
        if source.kind in ("shape", "stride", "local_size"):
            value = read(source)
            is_telling = value == 1 if source.kind == "stride" else value <= _SHORT
            if is_telling or is_local or source.kind == "local_size":
                found.add((source.callee, str(value)))
    return frozenset(found)


def without_pins(claims: Claims) -> Claims:
    return frozenset(claim for claim in claims if not claim[1].isdigit())


def essential(claims: Claims) -> Claims:
    """The claims that cost no time to build, and that most launches of a kernel share."""
    return without_pins(claims) - {APART, UNROLLED}


def apply_pins(function: Function, claims: Claims) -> None:
    values = dict(claims - without_pins(claims))
    substitutes = {}
    for each in function:
        if each.detail in values:
            substitutes[each.name] = values[each.detail]
        elif NO_OFFSETS in claims and (source := Input.read_by(each)) and source.kind == "offset":
            substitutes[each.name] = "0"
    function.substitute(substitutes)
