"""What the sections are given, and what they give back."""

from collections.abc import Sequence
from dataclasses import dataclass

OURS, OPENCL, PEER, NJIT = "numba_ext", "OpenCL C", "numba-dpex", "njit(parallel=True)"
ON_NUMPY, WARP, TAICHI, COPY = "On NumPy arrays", "Warp", "Taichi", "Copy"
CUDA_C, NUMBA_CUDA, TRITON = "CUDA C", "numba-cuda", "Triton"


@dataclass(frozen=True)
class Settings:
    peer: str | None
    """An interpreter that has numba-dpex, or for a card numba-cuda."""
    rounds: int
    only_c: bool = False
    """Leave out the kernels' times under `njit` and on NumPy arrays, and the copies."""
    peers: str | None = None
    """An interpreter that has Warp and Taichi."""


@dataclass(frozen=True)
class KernelTimes:
    name: str
    indices_from_data: bool
    seconds: dict[str, float]
    baseline: str
    """The contestant that is written in C."""
    baseline_choice: str
    """Its best index type and work-group."""
    array_bytes: int

    def over_c(self, contestant: str) -> float:
        return self.seconds[contestant] / self.seconds[self.baseline]


@dataclass(frozen=True)
class Figure:
    """A measurement over its baseline."""

    name: str
    value: float
    baseline: float
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.value / self.baseline


def contestants(kernels: Sequence[KernelTimes]) -> list[str]:
    """Those that ran any of the kernels."""
    return list(dict.fromkeys(name for kernel in kernels for name in kernel.seconds))
