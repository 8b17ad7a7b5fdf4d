"""One algorithm, written for every contestant."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Case:
    make_arrays: Callable[[np.random.Generator], Arrays]
    """The arguments: the inputs, then the outputs filled with zeros."""
    reference: Callable[..., Arrays]
    """The outputs, computed by NumPy from the arguments."""
    make_kernel: Callable[[ModuleType, type], Callable[..., None]]
    """The kernel's function, given a `kernel_api` and the type to give its float constants."""
    opencl: str
    """A kernel named `run`. OpenCL numbers dimensions from the fastest-moving, unlike SYCL."""
    defines: Mapping[str, int | float]
    parallel_loop: Callable[..., None]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None
    local_arrays: Sequence[tuple[tuple[int, ...], type]] = field(default_factory=tuple)
    """Shape and dtype of each LocalAccessor that follows the arguments."""
    indices_from_data: bool = False

    def arrays(self) -> Arrays:
        return self.make_arrays(np.random.default_rng(0))


def check_outputs(who: str, arrays: Arrays, expected: Arrays) -> None:
    """Raises unless the last of `arrays` hold `expected`, up to float32's rounding."""
    for actual, wanted in zip(arrays[-len(expected) :], expected, strict=True):
        tolerance = 1e-4 if actual.dtype.kind == "f" else 0
        np.testing.assert_allclose(
            actual, wanted, rtol=tolerance, atol=tolerance * np.abs(wanted).mean(), err_msg=who
        )
