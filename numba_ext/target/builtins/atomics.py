"""`AtomicRef` and `nx.atomic`. Floats travel as integers, on which every device has atomics."""

import operator
from functools import partial
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import types

from numba_ext import kernel_api
from numba_ext.ir.intrinsics import (
    HALF_ADDITIONS,
    Combiner,
    HalfFormat,
    Intrinsic,
    Ordering,
    Update,
)
from numba_ext.kernel_api import AddressSpace, MemoryOrder, MemoryScope, atomic
from numba_ext.target import inlining, memory
from numba_ext.target.builtins.ordering import known_flag, known_ordering
from numba_ext.target.casts import lower
from numba_ext.target.codegen import VOID, Codegen, llvm_type
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.functions import DeviceFunction
from numba_ext.target.registry import builtin, method, primitive
from numba_ext.target.reports import require
from numba_ext.target.types import GENERIC, PRIVATE, SPACE_NAMES, element_type, is_half
from numba_ext.target.values import (
    NONE,
    Address,
    Array,
    Constant,
    Record,
    Scalar,
    Tuple,
    Value,
    is_integer,
    is_none,
)

_RELAXED, _DEVICE, _FIRST = map(Constant, (MemoryOrder.RELAXED, MemoryScope.DEVICE, 0))


class Access(NamedTuple):
    dtype: Any
    ordering: Ordering


class AtomicRef(Record):
    """Its one part is the element's address. `tag` is an `Access`."""

    @property
    def word(self) -> ir.IntType:
        return ir.IntType(self.tag.dtype.bitwidth)

    def emit(
        self, cg: Codegen, op: Intrinsic, result: ir.Type, attribute: Any, *operands: ir.Value
    ) -> ir.Value:
        return cg.intrinsic(op, result, lower(cg, self.parts[0]), *operands, attribute=attribute)

    def update(self, cg: Codegen, combiner: Combiner, operand: ir.Value) -> ir.Value:
        update = Update(combiner, *self.tag.ordering)
        return self.emit(cg, Intrinsic.ATOMIC_UPDATE, operand.type, update, operand)

    def encode(self, cg: Codegen, value: Value) -> ir.Value:
        return cg.builder.bitcast(lower(cg, value, self.tag.dtype), self.word)

    def decode(self, cg: Codegen, bits: ir.Value) -> Value:
        dtype = self.tag.dtype
        return Scalar(element_type(dtype), cg.builder.bitcast(bits, llvm_type(dtype)))


@builtin(kernel_api.AtomicRef)
def _refer(
    cg: Codegen,
    ref: Value,
    index: Value,
    memory_order: Value = _RELAXED,
    memory_scope: Value = _DEVICE,
    address_space: Value = NONE,
) -> Value:
    if not isinstance(ref, Array):
        raise Refusal(f"an atomic refers into an array, not {ref}", TypeError)
    _check_array(cg, ref, address_space)
    indices = index.parts if isinstance(index, Tuple) else (index,)
    if len(indices) != ref.ndim:
        raise Refusal(
            f"an atomic in a {ref.ndim}-dimensional array needs one index for each "
            f"dimension, not {len(indices)}",
            TypeError,
        )
    access = Access(ref.dtype, known_ordering(cg, memory_order, memory_scope))
    address = Scalar(Address(ref.tag.space), memory.element_address(cg, ref, indices))
    return AtomicRef((address,), access)


def _check_array(cg: Codegen, array: Array, address_space: Value) -> None:
    dtype, space = array.dtype, array.tag.space
    if not isinstance(dtype, types.Float) and not (
        isinstance(dtype, types.Integer) and dtype.bitwidth >= 32
    ):
        raise Refusal(f"atomics need floats, or integers of 32 or 64 bits, not {dtype}", TypeError)
    if space == PRIVATE:
        raise Refusal("atomics need global or local memory, not private memory", TypeError)
    memory.require_writable(array)
    if not is_none(address_space):
        claimed = known_flag(cg, address_space, AddressSpace)
        if claimed not in (space, GENERIC):
            raise Refusal(
                f"the AtomicRef has address_space={claimed!r}, "
                f"but its array is in {SPACE_NAMES[space]} memory",
                TypeError,
            )


@method(AtomicRef, "load")
def _load(cg: Codegen, ref: AtomicRef) -> Value:
    return ref.decode(
        cg, ref.emit(cg, Intrinsic.ATOMIC_LOAD, ref.word, ref.tag.ordering.for_load())
    )


@method(AtomicRef, "store")
def _store(cg: Codegen, ref: AtomicRef, val: Value) -> Value:
    ref.emit(cg, Intrinsic.ATOMIC_STORE, VOID, ref.tag.ordering.for_store(), ref.encode(cg, val))
    return NONE


@method(AtomicRef, "exchange")
def _exchange(cg: Codegen, ref: AtomicRef, val: Value) -> Value:
    return _update(Combiner.EXCHANGE, cg, ref, val)


def _update(combiner: Combiner, cg: Codegen, ref: AtomicRef, val: Value) -> Value:
    return ref.decode(cg, ref.update(cg, combiner, ref.encode(cg, val)))


@primitive
def _swap_if(cg: Codegen, ref: AtomicRef, expected: Value, desired: Value) -> Value:
    """Whether the element had the bits of `expected`, and the value that it had."""
    bits = ref.encode(cg, expected)
    operands = bits, ref.encode(cg, desired)
    found = ref.emit(cg, Intrinsic.COMPARE_EXCHANGE, ref.word, ref.tag.ordering, *operands)
    swapped = Scalar(types.boolean, cg.builder.icmp_unsigned("==", found, bits))
    return Tuple((swapped, ref.decode(cg, found)))


@method(AtomicRef, "compare_and_swap")
def _compare_and_swap(cg: Codegen, ref: AtomicRef, expected: Value, desired: Value) -> Value:
    _check_operand(ref, (expected := memory.element_if_0d(cg, expected)).type)
    return cg.call(operator.getitem, cg.call(_swap_if, ref, expected, desired), 1)


@method(AtomicRef, "compare_exchange")
def _compare_exchange(
    cg: Codegen, ref: AtomicRef, expected: Value, desired: Value, expected_idx: Value = _FIRST
) -> Value:
    if not isinstance(expected, Array):
        raise Refusal(
            f"compare_exchange() needs an array that holds the expected value, not {expected}",
            TypeError,
        )
    _check_operand(ref, expected.dtype)
    return cg.call(_swap_or_tell, ref, expected, desired, expected_idx)


@method(AtomicRef, "compare_exchange")
def _with_numba_dpex_keyword(
    cg: Codegen,
    ref: AtomicRef,
    *,
    expected_ref: Value,
    desired: Value,
    expected_idx: Value = _FIRST,
) -> Value:
    return _compare_exchange(cg, ref, expected_ref, desired, expected_idx)


def _swap_or_tell(ref: Any, expected: Any, desired: Any, position: int) -> bool:
    swapped, found = _swap_if(ref, expected[position], desired)
    if not swapped:
        expected[position] = found
    return swapped


def _fetch(name: str, cg: Codegen, ref: AtomicRef, val: Value) -> Value:
    dtype = ref.tag.dtype
    val = memory.element_if_0d(cg, val)
    _check_operand(ref, val.type)
    if isinstance(dtype, types.Integer) and name in ("min", "max"):
        combiner = Combiner(("s" if dtype.signed else "u") + name)
        return _update(combiner, cg, ref, _within_range(cg, val, dtype, name))
    if isinstance(dtype, types.Integer):
        return _update(Combiner(name), cg, ref, val)
    operand = Scalar(dtype, lower(cg, val, dtype))
    if name in ("add", "sub"):
        step = cg.call(operator.neg, operand) if name == "sub" else operand
        combiner = HALF_ADDITIONS[HalfFormat(dtype.name)] if is_half(dtype) else Combiner.FADD
        return Scalar(dtype, ref.update(cg, combiner, lower(cg, step)))
    if name in ("min", "max"):
        beats = operator.lt if name == "min" else operator.gt
        return cg.call(
            _keep_better, ref, operand, beats, ref.tag.ordering.order is MemoryOrder.RELAXED
        )
    raise Refusal(f"bitwise atomics need an array of integers, not {dtype}", TypeError)


def _check_operand(ref: AtomicRef, kind: types.Type) -> None:
    if isinstance(ref.tag.dtype, types.Integer) and isinstance(kind, types.Float):
        raise Refusal(
            f"an atomic operation on an array of {ref.tag.dtype} would truncate a float: "
            "cast it with int(), or use an array of floats",
            TypeError,
        )


def _within_range(cg: Codegen, val: Value, dtype: types.Integer, name: str) -> Value:
    """Wrapped to the element's type, a number would win or lose by chance."""
    if not is_integer(val) or val.type == element_type(dtype):
        return val
    low, high = dtype.minval, dtype.maxval
    fits = cg.call(operator.ge, val, low) if name == "min" else cg.call(operator.le, val, high)
    require(cg, fits, OverflowError, f"{{}} does not fit in {dtype}", val)
    return cg.call(min, val, high) if name == "min" else cg.call(max, val, low)


def _keep_better(ref: Any, value: Any, beats: Any, is_relaxed: bool) -> Any:
    """As in `fmin`, any number beats NaN. Drivers' own instructions do not agree on that."""
    old = ref.load()
    while True:
        is_better = beats(value, old) or old != old
        if is_relaxed and not is_better:  # Any other order must write, even what is there.
            return old
        swapped, old = _swap_if(ref, old, value if is_better else old)
        if swapped:
            return old


for _name in ("add", "sub", "min", "max", "and", "or", "xor"):
    method(AtomicRef, f"fetch_{_name}")(partial(_fetch, _name))


def _inline(function: Any, cg: Codegen, /, *args: Value, **keywords: Value) -> Value:
    return inlining.call_helper(cg, DeviceFunction(function), args, keywords)


# These are written in the kernel language.
for _name in ("add", "sub", "min", "max", "and_", "or_", "xor", "exchange", "cas"):
    builtin(_function := getattr(atomic, _name))(partial(_inline, _function))
