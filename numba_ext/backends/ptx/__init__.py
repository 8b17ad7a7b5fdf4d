"""PTX, for NVIDIA's GPUs."""

from dataclasses import dataclass
from functools import cache
from typing import Self

from numba_ext.analysis.program import Program
from numba_ext.backends import emitter
from numba_ext.backends.interface import Backend
from numba_ext.backends.ptx import atomics, groups, maths, memory
from numba_ext.errors import BackendError
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import HalfFormat
from numba_ext.ir.printer import module_text
from numba_ext.transforms import half_floats, pipeline, swaps
from numba_ext.transforms.pipeline import Capabilities

# The architectures that LLVM knows. A driver also compiles the PTX of any earlier one.
ARCHITECTURES = (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
_CAPABILITIES = Capabilities(
    most_parameters=512,  # 4 KiB, which every driver takes.
    spill_above=512,
    emulated_sub_groups=1024 // groups.WARP_SIZE,
)


@dataclass(frozen=True)
class PtxBackend(Backend):
    """LLVM optimises the module, and the driver assembles it."""

    arch: str = "sm_90"

    def __post_init__(self) -> None:
        if self.arch not in (known := [f"sm_{number}" for number in ARCHITECTURES]):
            raise ValueError(
                f"the architecture must be one of {', '.join(known)}, not {self.arch!r}"
            )

    @classmethod
    def for_capability(cls, major: int, minor: int) -> Self:
        if not (earlier := [number for number in ARCHITECTURES if number <= 10 * major + minor]):
            raise BackendError(
                f"this GPU has compute capability {major}.{minor}, but kernels need 7.5 or later"
            )
        return cls(f"sm_{earlier[-1]}")

    @property
    def capabilities(self) -> Capabilities:
        return _CAPABILITIES

    def defines(self, symbol: str) -> bool:
        return symbol.startswith(("llvm.", maths.LIBDEVICE_PREFIX))

    def lower(self, function: Function, program: Program, assumptions: Assumptions) -> str:
        pipeline.run(function, groups.lower_ids, program.ndim)
        pipeline.run(function, groups.lower_collectives, program.ndim)
        pipeline.run(function, swaps.lower_half_atomics, atomics.half_additions(self.arch))
        pipeline.run(function, half_floats.lower_conversions, list(HalfFormat), True)
        pipeline.run(function, maths.lower_maths)
        pipeline.run(function, memory.lower_address_spaces)
        pipeline.run(function, atomics.keep_subnormals)
        pipeline.run(function, atomics.lower_atomics)
        function.sort_blocks()
        return module_text(function, "ptx_kernel")

    def emit(self, llvm_ir: str) -> bytes:
        library = _libdevice() if f"@{maths.LIBDEVICE_PREFIX}" in llvm_ir else ""
        # With no features, LLVM writes the oldest version of PTX that has the architecture.
        target = emitter.Target("nvptx64-nvidia-cuda", self.arch, "", 3, True, library)
        return emitter.helper.emit(llvm_ir, target)


@cache
def _libdevice() -> str:
    try:
        from cuda.pathfinder import find_bitcode_lib

        return str(find_bitcode_lib("device"))
    except (ImportError, RuntimeError) as error:
        raise BackendError(
            "a maths function on an NVIDIA GPU needs libdevice: install numba_ext with its `cuda` "
            "extra, or `pip install cuda-pathfinder nvidia-nvvm`"
        ) from error
