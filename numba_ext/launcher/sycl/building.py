"""Have a driver build a binary."""

import os
from typing import Any

import dpctl
import dpctl.program

from numba_ext.analysis.program import Program
from numba_ext.backends.interface import ENTRY_POINT, Binary
from numba_ext.backends.spirv import Driver
from numba_ext.errors import BackendError
from numba_ext.launcher.sycl import devices, discovery, intel_cpu, interop, opencl


def build(program: Program, binary: Binary, queue: dpctl.SyclQueue) -> Any:
    """The `SyclKernel`. The driver lets go of it when the binary goes."""
    device = queue.sycl_device
    failure = f"the driver of {device.name.strip()} could not build the kernel"
    if devices.driver_of(device) is Driver.POCL:
        _check_pocl_settings()
    if devices.driver_of(device) is Driver.INTEL_CPU:
        code, log = intel_cpu.compiler_for(device).compile(program, binary)
        built = code and interop.load_machine_code(queue, code)
    else:
        built, log = _build_here(binary, queue)
    if not built:
        raise BackendError(f"{failure}\n{log}".strip(), binary.llvm_ir)
    kernel = built.get_sycl_kernel(ENTRY_POINT)
    if not kernel.addressof_ref():  # dpctl wraps a null pointer when the driver refuses.
        raise BackendError(
            f"{failure}: it built the module, but would not create the kernel. "
            "With DPCTL_VERBOSITY=error, dpctl prints the driver's reason",
            binary.llvm_ir,
        )
    if device.backend == dpctl.backend_type.level_zero:
        return interop.owned_by_sycl(built, kernel, queue)
    interop.release_with(binary, kernel)
    return kernel


def _build_here(binary: Binary, queue: dpctl.SyclQueue) -> tuple[Any, str]:
    """The `SyclProgram`, or else the driver's log."""
    device = queue.sycl_device
    options = devices.build_options(device)
    try:
        return dpctl.program.create_program_from_spirv(queue, binary.code, options), ""
    except dpctl.program.SyclProgramCompilationError as error:
        if device.backend != dpctl.backend_type.opencl:
            return None, str(error)
    # dpctl has dropped the log, and has loaded this library.
    return None, opencl.build(opencl.LOADER, device.name.strip(), binary.code, options)[1]


def _check_pocl_settings() -> None:
    for name, value in discovery.POCL_SETTINGS.items():
        if os.environ.get(name) != value:
            raise BackendError(f"PoCL miscompiles some kernels unless {name}={value}: set that")
