"""SPIR-V, for SYCL devices."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from numba_ext.analysis.memory import walks_index_lists
from numba_ext.analysis.program import Program
from numba_ext.backends import emitter
from numba_ext.backends.interface import Backend
from numba_ext.backends.spirv import (
    intel_cpu,
    intel_division,
    intel_joins,
    legalize,
    lowering,
    mangling,
)
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.function import Function
from numba_ext.ir.intrinsics import HalfFormat
from numba_ext.ir.printer import module_text
from numba_ext.ir.schedule import Schedule
from numba_ext.transforms import half_floats, pipeline, swaps, unroll
from numba_ext.transforms.pipeline import Capabilities

TARGET = emitter.Target("spirv64v1.4-unknown-unknown")
# The time that Intel's vectoriser takes grows faster than the square of the number of branches:
# a second for these, and a minute for ten times as many.
_MOST_BRANCHES = 200


class Driver(Enum):
    """Whose workarounds a module needs."""

    GENERIC = auto()
    INTEL_CPU = auto()
    POCL = auto()


@dataclass(frozen=True)
class SpirvBackend(Backend):
    """The driver optimises and vectorises the module itself."""

    driver: Driver = Driver.GENERIC
    vectorize: bool = True  # Only Intel's CPU driver can be told not to.
    is_heavy_vector_code: bool = False  # It repays code that is longer, but all in vectors.

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            most_parameters=255,  # SPIR-V's limit.
            spill_above=128,  # Every OpenCL device has room for these.
            is_cpu=self.driver is not Driver.GENERIC,
            # PoCL makes each row of a work-group a sub-group.
            sub_groups_wait_together=self.driver is Driver.POCL,
        )

    def defines(self, symbol: str) -> bool:
        return symbol.startswith("llvm.") or mangling.is_mangled(symbol)

    def tune(self, function: Function, assumptions: Assumptions) -> Function:
        if assumptions.optimized and self.driver is not Driver.GENERIC:
            return unroll.unroll_nests(function, assumptions.heavy)
        return function

    def fitted_to(self, function: Function, assumptions: Assumptions) -> Backend:
        is_intel = self.driver is Driver.INTEL_CPU
        if is_intel and assumptions.heavy and intel_cpu.is_ruled_by_local_updates(function):
            return replace(self, vectorize=False)
        branches = sum(block.condition is not None for block in function.blocks)
        # A light launch must get the results of a heavy one.
        is_patient = assumptions.heavy or intel_cpu.shows_vectors(function)
        if branches > _MOST_BRANCHES * (3 if is_patient else 1):
            return replace(self, vectorize=False)
        has_vectors = not assumptions.schedule or assumptions.schedule.is_vectorized
        return replace(self, is_heavy_vector_code=assumptions.heavy and has_vectors)

    def legalize(self, function: Function, program: Program) -> None:
        pipeline.run(function, swaps.lower_half_atomics)
        if self.driver is Driver.INTEL_CPU:
            if not self.vectorize:
                pipeline.run(function, intel_cpu.hide_float_sums)
            pipeline.run(function, intel_cpu.confine_private_indices)
            pipeline.run(function, intel_cpu.hide_swaps)
            pipeline.run(function, intel_cpu.mark_uneven_counters, program.ndim)
        if self.driver is Driver.INTEL_CPU and self.vectorize:
            if self.is_heavy_vector_code:
                pipeline.run(function, intel_division.divide_in_doubles)
            pipeline.run(function, intel_division.divide_magnitudes)
            pipeline.run(function, intel_joins.hide_uniform_choices, program.ndim)
            pipeline.run(function, intel_cpu.add_short_cuts)
        # Other devices may lack float16, or would shorten a rounded quotient to their own division.
        native = [HalfFormat.FLOAT16] * (self.driver is Driver.INTEL_CPU)
        pipeline.run(function, half_floats.lower_conversions, native)
        pipeline.run(function, lowering.lower_broadcasts, program.ndim)
        pipeline.run(function, lowering.lower_votes)
        pipeline.run(function, legalize.legalize)

    def lower(self, function: Function, program: Program, assumptions: Assumptions) -> str:
        hint = self._vector_hint(function, program, assumptions.schedule)
        pipeline.run(function, lowering.lower_intrinsics, program.ndim)
        lowering.allow_contraction(function)
        return module_text(function, "spir_kernel", hint)

    def _vector_hint(self, function: Function, program: Program, schedule: Schedule | None) -> str:
        if self.driver is not Driver.INTEL_CPU:
            return ""
        # Lanes that gather from everywhere and end at different times are slower than scalar code.
        gathers = not program.has_groups and walks_index_lists(program.function)
        if schedule:
            gathers |= not schedule.is_vectorized
        else:
            gathers |= not program.has_groups and intel_cpu.only_scatters(function, program.ndim)
        # A lane that waits would hold up the others, one of which it may be waiting for.
        is_scalar = gathers or program.traits.waits or not self.vectorize
        return intel_cpu.ALREADY_VECTORIZED if is_scalar else ""

    def emit(self, llvm_ir: str) -> bytes:
        return emitter.helper.emit(llvm_ir, TARGET)
