"""What the sections are given, and what they give back."""

from dataclasses import dataclass

OURS, OPENCL, PEER, NJIT = "numba_ext", "OpenCL C", "numba-dpex", "njit(parallel=True)"


@dataclass(frozen=True)
class Settings:
    peer: str | None
    """An interpreter that has numba-dpex."""
    rounds: int


@dataclass(frozen=True)
class KernelTimes:
    name: str
    indices_from_data: bool
    seconds: dict[str, float]

    def over_opencl(self, contestant: str) -> float:
        return self.seconds[contestant] / self.seconds[OPENCL]


@dataclass(frozen=True)
class Figure:
    """A measurement over its baseline."""

    name: str
    value: float
    baseline: float
    unit: str = "s"
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.value / self.baseline
