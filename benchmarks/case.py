"""One algorithm, written as a kernel, in C and in NumPy."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]
Launch = Callable[[], object]
LocalArray = tuple[tuple[int, ...], type]
Sizes = tuple[int, ...]

# A case imports no compiler, since a peer's interpreter lacks the others. `bound` fills these in.
kapi: Any = None
prange = range


@dataclass(frozen=True)
class Case:
    make_arrays: Callable[[np.random.Generator], Arrays]
    """The arguments: the inputs, then the outputs filled with zeros."""
    reference: Callable[..., Arrays]
    """The outputs, computed by NumPy from the arguments."""
    kernel: Callable[..., None]
    opencl: str
    """A kernel named `run`, whose dimension 0 moves fastest. It may use the type `INDEX`, the
    constants of the case's module, and `GUARD(is_beyond)` for a range that was rounded up."""
    items: Sizes
    _: KW_ONLY
    local_size: Sizes | None = None
    local_arrays: Sequence[LocalArray] = ()
    """Shape and dtype of each LocalAccessor that follows the arguments."""
    parallel_loop: Callable[..., None] | None = None
    """For `njit`, where the kernel has barriers or atomics and so cannot be translated."""
    shared: str | None = None
    """The array whose elements many work-items update by `+=`. The peers must say `atomic`."""
    first_id_is_fast: bool = False
    """The stores run along the first id. C and the loops then get their ids in reverse."""
    indices_from_data: bool = False
    streams: bool = False
    """It reads or writes each element once, with little arithmetic, so a copy is its measure."""
    may_differ: float = 0
    """The share of the outputs that other roundings may change."""
    not_for: Sequence[str] = ()
    """The peers in whose language the kernel would mean something else."""

    def arrays(self) -> Arrays:
        return self.make_arrays(np.random.default_rng(0))

    @property
    def defines(self) -> dict[str, int | float]:
        names = self.make_arrays.__globals__ | self.kernel.__globals__
        return {
            word: names[word] for word in re.findall(r"\b[A-Z_]+\b", self.opencl) if word in names
        }

    @property
    def id_order(self) -> list[int]:
        """The kernel's dimensions, from the slowest to the fastest in memory."""
        return sorted(range(len(self.items)), reverse=self.first_id_is_fast)

    @property
    def ordered_items(self) -> Sizes:
        return tuple(self.items[d] for d in self.id_order)


def python_launch(
    library: ModuleType,
    case: Case,
    arrays: Sequence[Any],
    function: Callable[..., None] | None = None,
    **options: object,
) -> Launch:
    """The launch, by numba_ext or numba_dpex, of a case's kernel or of its translation."""
    api = library.kernel_api
    kernel = library.kernel(**options)(bound(function or case.kernel, kapi=api))
    if case.local_size:
        space = api.NdRange(rounded_up(case.items, case.local_size), case.local_size)
    else:
        space = api.Range(*case.items)
    accessors = [api.LocalAccessor(shape, dtype) for shape, dtype in case.local_arrays]
    return partial(library.call_kernel, kernel, space, *arrays, *accessors)


def bound(function: Callable[..., None], **names: object) -> Callable[..., None]:
    """A copy of `function` with other values for some of its globals."""
    return FunctionType(function.__code__, function.__globals__ | names)


def rounded_up(items: Sizes, group: Sizes) -> Sizes:
    return tuple(-(-count // unit) * unit for count, unit in zip(items, group, strict=True))


def checked_on_host(
    who: str, launch: Launch, arrays: Arrays, expected: Arrays, may_differ: float = 0
) -> Launch:
    """Returns `launch`, once it has turned zeroed outputs into the expected ones."""
    for output in arrays[-len(expected) :]:
        output[...] = 0
    launch()
    check_outputs(who, arrays, expected, may_differ)
    return launch


def c_literal(value: object) -> str:
    return f"{value!r}f" if isinstance(value, float) else str(value)


def check_outputs(who: str, arrays: Arrays, expected: Arrays, may_differ: float = 0) -> None:
    """Raises unless the last of `arrays` hold `expected`, up to the rounding of their type."""
    for actual, wanted in zip(arrays[-len(expected) :], expected, strict=True):
        if actual.shape != wanted.shape:
            raise AssertionError(f"{who}: the shape is {actual.shape}, not {wanted.shape}")
        if actual.dtype.kind == "f":
            tolerance = 1e-4 if actual.dtype == np.float32 else 1e-10
            scale = np.abs(wanted)
            is_right = np.abs(actual - wanted) <= tolerance * (scale + scale.mean())
        else:
            is_right = actual == wanted
        if (wrong := is_right.size - np.count_nonzero(is_right)) > may_differ * is_right.size:
            raise AssertionError(
                f"{who}: {wrong} of {is_right.size} outputs differ from NumPy's, as "
                f"{actual[~is_right][:3]} from {wanted[~is_right][:3]}"
            )
