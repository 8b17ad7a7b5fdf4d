"""Turn off the parts of the CPU drivers that are known to miscompile valid kernels."""

import ctypes
import os
from ctypes import byref, c_uint64, c_void_p
from pathlib import Path

# Intel's runtime, on AVX-512: masked inner loops lose the value that they leave behind, and
# integers kept in vector registers get mixed up. It exits on an option that it does not know.
INTEL_RELEASE = "2026.2."
_INTEL_OPTIONS = (
    "-vplan-enable-masked-variant=false -disable-x86-scalar-to-vector -unswitch-threshold=0"
)
_INTEL_VARIABLE = "CL_CONFIG_LLVM_OPTIONS"
_CPU_DEVICES = 2


def correct_pocl() -> None:
    """Its default way of running a work-group miscompiles barriers under conditions."""
    os.environ.setdefault("POCL_WORK_GROUP_METHOD", "cbs")


def correct_intel(driver: Path) -> None:
    """The driver reads its options once, for its first context.

    We make that context here, so that the variable need not stay for child processes to inherit.
    """
    if _INTEL_VARIABLE in os.environ:
        return
    cl, platform, device = ctypes.CDLL(str(driver)), c_void_p(), c_void_p()
    cl.clCreateContext.restype = c_void_p
    os.environ[_INTEL_VARIABLE] = _INTEL_OPTIONS
    try:
        cl.clGetPlatformIDs(1, byref(platform), None)
        cl.clGetDeviceIDs(platform, c_uint64(_CPU_DEVICES), 1, byref(device), None)
        cl.clReleaseContext(c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None)))
    finally:
        del os.environ[_INTEL_VARIABLE]
