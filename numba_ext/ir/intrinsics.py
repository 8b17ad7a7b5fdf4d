"""The table of our intrinsics: the operations that LLVM lacks, in a form that suits any device.

The front end emits them, the analyses read their traits, and a transform or a back end lowers each.
"""

from enum import StrEnum, auto
from typing import NamedTuple

from numba_ext.ir.inputs import Input
from numba_ext.ir.ops import Operation, Trait
from numba_ext.kernel_api import MemoryOrder, MemoryScope

UNCHECKED = -1  # In place of a site, as for an index under `boundscheck=False`.

# The functions of C's library by these names, and two on the bits of an integer.
Math = StrEnum(
    "Math",
    "FABS COPYSIGN FLOOR CEIL TRUNC RINT FMOD REMAINDER FMA LDEXP ILOGB NEXTAFTER "
    "SQRT RSQRT CBRT HYPOT POW EXP EXP2 EXPM1 LOG LOG2 LOG10 LOG1P "
    "SIN COS TAN ASIN ACOS ATAN ATAN2 SINH COSH TANH ASINH ACOSH ATANH "
    "ERF ERFC TGAMMA LGAMMA CLZ POPCOUNT",
)


class Combiner(StrEnum):
    """How a reduction or an atomic update makes one number of two. S is signed, U unsigned."""

    ADD = auto()
    SUB = auto()
    SMIN = auto()
    SMAX = auto()
    UMIN = auto()
    UMAX = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    FADD = auto()
    FLOAT16_ADD = auto()  # Only for an atomic update, whose operands are then I16.
    BFLOAT16_ADD = auto()
    FMIN = auto()  # Its operands are never NaN.
    FMAX = auto()
    EXCHANGE = auto()  # The second number.


class HalfFormat(StrEnum):
    """A float of 16 bits. The IR holds it as an I16."""

    FLOAT16 = auto()
    BFLOAT16 = auto()


HALF_ADDITIONS = {
    HalfFormat.FLOAT16: Combiner.FLOAT16_ADD,
    HalfFormat.BFLOAT16: Combiner.BFLOAT16_ADD,
}


class Ordering(NamedTuple):
    order: MemoryOrder
    scope: MemoryScope

    def for_load(self) -> "Ordering":
        """A load cannot release."""
        weaker = {
            MemoryOrder.RELEASE: MemoryOrder.RELAXED,
            MemoryOrder.ACQ_REL: MemoryOrder.ACQUIRE,
        }
        return self._replace(order=weaker.get(self.order, self.order))

    def for_store(self) -> "Ordering":
        """A store cannot acquire."""
        weaker = {
            MemoryOrder.ACQUIRE: MemoryOrder.RELAXED,
            MemoryOrder.ACQ_REL: MemoryOrder.RELEASE,
        }
        return self._replace(order=weaker.get(self.order, self.order))


class Update(NamedTuple):
    combiner: Combiner
    order: MemoryOrder
    scope: MemoryScope


class Group(NamedTuple):
    scope: MemoryScope


class Barrier(NamedTuple):
    """The work-items of `scope` wait for each other, and order memory for those of `fence`.

    It fails at the site if only some of those that are still running come.
    """

    scope: MemoryScope
    fence: MemoryScope
    site: int = UNCHECKED


class Reduction(NamedTuple):
    scope: MemoryScope
    combiner: Combiner


class GroupCheck(NamedTuple):
    scope: MemoryScope
    site: int


_ID = Trait.PURE | Trait.VARYING
_ATOMIC = Trait.SYNCHRONIZES | Trait.VARYING
_SAME_FOR_ALL = Trait.CONVERGENT | Trait.UNIFORM
_OWN_FOR_EACH = Trait.CONVERGENT | Trait.VARYING


class Intrinsic(Operation):
    """Each comment gives the operands. A site is the number of a `Site` of the program."""

    INPUT = "input", Trait.PURE, Input

    # An I64. The attribute is the dimension, of which 0 is the slowest-moving.
    GLOBAL_ID = "global_id", _ID, int
    LOCAL_ID = "local_id", _ID, int
    GROUP_ID = "group_id", Trait.PURE, int

    # An I32.
    SUB_GROUP_LOCAL_ID = "sub_group_local_id", _ID
    SUB_GROUP_ID = "sub_group_id", Trait.PURE | Trait.VARYING_BY_SUB_GROUP
    SUB_GROUP_SIZE = "sub_group_size", Trait.PURE | Trait.VARYING_BY_SUB_GROUP
    SUB_GROUP_MAX_SIZE = "sub_group_max_size", Trait.PURE
    SUB_GROUP_COUNT = "sub_group_count", Trait.PURE

    # (index, extent): the position from 0 that the index means, or a failure at the site.
    INDEX = "index", Trait.NONE, int
    UNSIGNED_INDEX = "unsigned_index", Trait.NONE, int
    # (x, y): Python's `//` and `%`. The divisor is not zero.
    FLOOR_DIVIDE = "floor_divide", Trait.PURE
    MODULO = "modulo", Trait.PURE
    # (counter, step, stop): `counter + step`, or `stop` where that would overflow.
    ADVANCE = "advance", Trait.PURE
    MATH = "math", Trait.PURE, Math
    # From an I16 to the F32 that it means, and from an F32 to the nearest, with ties to even.
    EXTEND_HALF = "extend_half", Trait.PURE, HalfFormat
    ROUND_TO_HALF = "round_to_half", Trait.PURE, HalfFormat
    # An F64 as an F32: itself, or else the neighbour whose last bit is set. That is never a tie
    # in a narrower format, so rounding it again gives what rounding the F64 would.
    ROUND_TO_ODD = "round_to_odd", Trait.PURE
    # An I64 zero that no optimiser can see to be one.
    HIDDEN_ZERO = "hidden_zero", Trait.PURE

    # (*numbers): report them to the host under a site. `unreachable` follows a failure.
    FAIL = "fail", Trait.NONE, int
    # Every work-item that comes here has failed, and goes on only to meet its group.
    HAS_FAILED = "has_failed", Trait.NONE
    PRINT = "print", Trait.VARYING, int  # It can give the place of its record, as an I64.

    # (array, count, zero): the memory of a new private or local array starts as so many zeros.
    CLEAR = "clear", Trait.WRITES

    FENCE = "fence", Trait.SYNCHRONIZES, Ordering
    # (pointer), (pointer, value), and (pointer, expected, desired). They give the old value.
    ATOMIC_LOAD = "atomic_load", _ATOMIC | Trait.READS, Ordering
    ATOMIC_STORE = "atomic_store", _ATOMIC | Trait.WRITES, Ordering
    ATOMIC_UPDATE = "atomic_update", _ATOMIC | Trait.READS | Trait.WRITES, Update
    COMPARE_EXCHANGE = "compare_exchange", _ATOMIC | Trait.READS | Trait.WRITES, Ordering

    BARRIER = "barrier", Trait.CONVERGENT | Trait.SYNCHRONIZES, Barrier
    # Fails at the site unless the whole group comes. It precedes what needs a value from each.
    CHECK_GROUP = "check_group", Trait.CONVERGENT, GroupCheck
    # (value): fails at the site unless the whole group has the same.
    CHECK_UNIFORM = "check_uniform", Trait.NONE, GroupCheck
    # Stands where a function has an explicit `return` of nothing, other than at its end.
    EARLY_RETURN = "early_return", Trait.NONE
    # Starts the exact copy of a kernel, in which a work-item that left the fast one begins again.
    RESTART = "restart", Trait.NONE
    # (x, y): an I32 with bit 0 set if any item's `x` is true, and bit 1 likewise for `y`.
    # A work-group's vote is also a barrier.
    VOTE = "vote", _SAME_FOR_ALL | Trait.SYNCHRONIZES, Group
    # (value). The first item's result of an exclusive scan is undefined.
    REDUCE = "reduce", _SAME_FOR_ALL | Trait.SYNCHRONIZES, Reduction
    INCLUSIVE_SCAN = "inclusive_scan", _OWN_FOR_EACH | Trait.SYNCHRONIZES, Reduction
    EXCLUSIVE_SCAN = "exclusive_scan", _OWN_FOR_EACH | Trait.SYNCHRONIZES, Reduction
    # (value, linear id): the value of that item, which the whole work-group names alike.
    BROADCAST = "broadcast", _SAME_FOR_ALL | Trait.SYNCHRONIZES, Group
    # (value, lane): the value of that item of the sub-group.
    SHUFFLE = "shuffle", _OWN_FOR_EACH | Trait.REMOVABLE, Group


IDS = (Intrinsic.GLOBAL_ID, Intrinsic.LOCAL_ID, Intrinsic.GROUP_ID)
SUB_GROUP_IDS = (
    Intrinsic.SUB_GROUP_LOCAL_ID,
    Intrinsic.SUB_GROUP_ID,
    Intrinsic.SUB_GROUP_SIZE,
    Intrinsic.SUB_GROUP_MAX_SIZE,
    Intrinsic.SUB_GROUP_COUNT,
)
INDICES = (Intrinsic.INDEX, Intrinsic.UNSIGNED_INDEX)
DIVISIONS = (Intrinsic.FLOOR_DIVIDE, Intrinsic.MODULO)
GROUP_ALGORITHMS = (
    Intrinsic.REDUCE,
    Intrinsic.INCLUSIVE_SCAN,
    Intrinsic.EXCLUSIVE_SCAN,
    Intrinsic.BROADCAST,
)
