"""What dpctl cannot do with a driver's objects. SYCL's functions are called by their C++ names."""

import ctypes
import os
import weakref
from ctypes import byref, c_char_p, c_size_t, c_uint, c_void_p
from functools import cache
from typing import Any

import dpctl
import dpctl.program
from numba.extending import get_cython_function_address

from numba_ext.launcher.sycl import opencl

_MAKE_BUNDLE = (
    "_ZN4sycl3_V16detail18make_kernel_bundleEmRKNS0_7contextEbNS0_12bundle_stateENS0_7backendE"
)
_MAKE_KERNEL = (
    "_ZN4sycl3_V16detail11make_kernelERKNS0_7contextE"
    "RKNS0_13kernel_bundleILNS0_12bundle_stateE2EEEmbNS0_7backendE"
)
_EXECUTABLE, _TRANSFER = 2, 0  # A `sycl::bundle_state`, and no `KeepOwnership`.
_BACKENDS = {dpctl.backend_type.opencl: 1, dpctl.backend_type.level_zero: 2}
_KERNEL_REFERENCES, _KERNEL_PROGRAM = 0x1192, 0x1194
_OURS, _SYCLS, _LOST_OF_KERNEL, _LOST_OF_PROGRAM = 1, 1, 1, 2


def load_machine_code(queue: dpctl.SyclQueue, code: bytes) -> Any:
    """The `SyclProgram` of what the queue's driver has built elsewhere. None if it refuses."""
    cl, context = _opencl(), queue.sycl_context
    # SYCL aborts unless the program is built for all of the context's devices, or sub-devices.
    count = context.device_count
    devices = (c_void_p * count)(*(_native_handle("6device", d) for d in context.get_devices()))
    sizes, codes = (c_size_t * count)(*[len(code)] * count), (c_char_p * count)(*[code] * count)
    cl_context = _native_handle("7context", context)
    program = c_void_p(
        cl.clCreateProgramWithBinary(cl_context, count, devices, sizes, codes, None, None)
    )
    if cl.clBuildProgram(program, count, devices, None, None, None):
        cl.clReleaseProgram(program)
        return None
    return _bundle_of(program, queue)


def owned_by_sycl(built: Any, kernel: Any, queue: dpctl.SyclQueue) -> Any:
    """The same kernel, which SYCL destroys with its module after their last use.

    dpctl tells SYCL that it keeps Level Zero's kernels and modules, and then never destroys them.
    """
    first_image = _call("6detail19kernel_bundle_plain5begin", built.addressof_ref())
    bundle = _bundle_of(_call("6detail18device_image_plain9getNative", first_image.value), queue)
    made, native = _room_for_result(), _call("6kernel9getNative", kernel.addressof_ref())
    owners = (c_void_p(each.addressof_ref()) for each in (queue.sycl_context, bundle))
    _sycl()[_MAKE_KERNEL](made, *owners, native, _TRANSFER, _BACKENDS[queue.backend])
    try:
        return _wrapper("SyclKernel", c_char_p)(made, kernel.get_function_name().encode())
    finally:
        _sycl().DPCTLKernel_Delete(made)


def _bundle_of(module: c_void_p, queue: dpctl.SyclQueue) -> Any:
    made, context = _room_for_result(), c_void_p(queue.sycl_context.addressof_ref())
    _sycl()[_MAKE_BUNDLE](made, module, context, _TRANSFER, _EXECUTABLE, _BACKENDS[queue.backend])
    try:
        return _wrapper("SyclProgram")(made)
    finally:
        _sycl().DPCTLKernelBundle_Delete(made)


def _room_for_result() -> c_void_p:
    """Each of SYCL's objects is a shared pointer, for which the caller gives room."""
    return c_void_p(_sycl()._Znwm(c_size_t(2 * ctypes.sizeof(c_void_p))))


def release_with(owner: object, kernel: Any) -> None:
    """Drop the references to OpenCL's objects that dpctl has lost, once `owner` goes.

    dpctl 0.22 keeps one reference to each kernel that it makes, and two to its program. On Intel's
    CPU driver that is over a megabyte for each variant.
    """
    cl, handle = _opencl(), _native_handle("6kernel", kernel)
    references, program = c_uint(), c_void_p()
    for query, answer in ((_KERNEL_REFERENCES, references), (_KERNEL_PROGRAM, program)):
        cl.clGetKernelInfo(handle, query, c_size_t(ctypes.sizeof(answer)), byref(answer), None)
    cl.clReleaseKernel(handle)
    # To drop a reference that is not lost would crash, so with any other count we leave all.
    if references.value == _OURS + _SYCLS + _LOST_OF_KERNEL:
        weakref.finalize(owner, _release, handle, program, os.getpid()).atexit = False


def _release(kernel: c_void_p, program: c_void_p, process: int) -> None:
    if os.getpid() == process:  # The driver does not survive a fork.
        cl = _opencl()
        cl.clReleaseKernel(kernel)
        for _ in range(_LOST_OF_PROGRAM):
            cl.clReleaseProgram(program)


def _native_handle(mangled_class: str, owner: Any) -> c_void_p:
    """The class's `get`. Only for a kernel does it give a new reference."""
    return _call(f"{mangled_class}3get", owner.addressof_ref())


def _call(mangled_method: str, address: int | None) -> c_void_p:
    """A constant method without parameters, which gives a pointer or a handle."""
    method = _sycl()[f"_ZNK4sycl3_V1{mangled_method}Ev"]
    method.restype = c_void_p
    return c_void_p(method(c_void_p(address)))


@cache
def _opencl() -> ctypes.CDLL:
    cl = ctypes.CDLL(opencl.LOADER)
    cl.clCreateProgramWithBinary.restype = c_void_p
    return cl


@cache
def _sycl() -> ctypes.CDLL:
    """All that dpctl links with: its own C interface, SYCL, and C++'s `operator new`."""
    sycl = ctypes.CDLL(dpctl._sycl_queue.__file__)
    sycl._Znwm.restype = c_void_p
    return sycl


@cache
def _wrapper(cls: str, *more: type) -> Any:
    """Of dpctl's interface for extensions. It makes a Python object of a copy of SYCL's."""
    address = get_cython_function_address("dpctl.program._program", f"{cls}_Make")
    return ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, *more)(address)
