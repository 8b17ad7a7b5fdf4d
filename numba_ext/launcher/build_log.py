"""The log of a build that failed. dpctl drops it, so we build again through OpenCL itself."""

import ctypes
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

import dpctl

_ALL_DEVICES, _DEVICE_NAME, _BUILD_LOG = 0xFFFFFFFF, 0x102B, 0x1183
_MAX_HANDLES, _MAX_TEXT = 64, 2**16


def build_log(spirv: bytes, device: dpctl.SyclDevice) -> str:
    """Empty for a device that OpenCL does not drive."""
    if device.backend != dpctl.backend_type.opencl:
        return ""
    cl = ctypes.CDLL("libOpenCL.so.1")  # dpctl has loaded it.
    cl.clCreateContext.restype = cl.clCreateProgramWithIL.restype = c_void_p
    for platform in _handles(cl.clGetPlatformIDs):
        for handle in _handles(cl.clGetDeviceIDs, platform, c_uint64(_ALL_DEVICES)):
            if _text(cl.clGetDeviceInfo, handle, _DEVICE_NAME) == device.name.strip():
                return _build(cl, handle, spirv)
    return ""


def _build(cl: ctypes.CDLL, device: c_void_p, spirv: bytes) -> str:
    context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
    status = ctypes.c_int()
    program = c_void_p(
        cl.clCreateProgramWithIL(context, spirv, c_size_t(len(spirv)), byref(status))
    )
    log = f"clCreateProgramWithIL gave error {status.value}"
    if program:
        cl.clBuildProgram(program, 1, byref(device), None, None, None)
        log = _text(cl.clGetProgramBuildInfo, program, device, _BUILD_LOG)
        cl.clReleaseProgram(program)
    cl.clReleaseContext(context)
    return log


def _handles(query: Any, *subject: Any) -> Iterator[c_void_p]:
    found, count = (c_void_p * _MAX_HANDLES)(), c_uint()
    query(*subject, _MAX_HANDLES, found, byref(count))
    return map(c_void_p, found[: count.value])


def _text(query: Any, *subject: Any) -> str:
    text = ctypes.create_string_buffer(_MAX_TEXT)
    query(*subject, c_size_t(_MAX_TEXT), text, None)
    return text.value.decode(errors="replace").strip()
