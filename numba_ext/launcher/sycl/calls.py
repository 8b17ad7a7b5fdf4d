"""Submit a kernel through dpctl's C interface, with its parameters' types worked out once.

`SyclQueue.submit_async` finds each parameter's type anew, which takes as long as the submission.
"""

import ctypes
import struct
from collections.abc import Sequence
from ctypes import c_size_t, c_void_p
from typing import Any

import dpctl
from dpctl._sycl_queue import kernel_arg_type
from numba.extending import get_cython_function_address

from numba_ext.ir.types import F32, F64, I64, Type
from numba_ext.launcher.runtime import Event

POINTER: int = kernel_arg_type.dpctl_void_ptr.value
LOCAL_MEMORY: int = kernel_arg_type.dpctl_local_accessor.value
SCALARS: dict[Type, tuple[int, Any]] = {
    I64: (kernel_arg_type.dpctl_int64.value, ctypes.c_longlong),
    F32: (kernel_arg_type.dpctl_float32.value, ctypes.c_float),
    F64: (kernel_arg_type.dpctl_float64.value, ctypes.c_double),
}

_dpctl = ctypes.PyDLL(dpctl._sycl_queue.__file__)
_submit, _delete_event = _dpctl.DPCTLQueue_SubmitNDRange, _dpctl.DPCTLEvent_Delete
_submit.restype, _delete_event.restype, _delete_event.argtypes = c_void_p, None, [c_void_p]
_copy_event = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p)(
    get_cython_function_address("dpctl._sycl_event", "SyclEvent_Make")
)
_address_of_event = dpctl.SyclEvent.addressof_ref
_NO_EVENTS = c_size_t(0)


def local_memory(size: int) -> Any:
    """An `MDLocalAccessor` of at least `size` bytes, aligned for any number."""
    words = max(-(-size // 8), 1)
    fields = struct.pack("NiNNN", 1, kernel_arg_type.dpctl_uint64.value, words, 1, 1)
    return ctypes.create_string_buffer(fields)


def packed_sizes(sizes: Sequence[int]) -> bytes:
    return struct.pack("3N", *(*sizes, 1, 1)[:3])


class KernelCall:
    """Each parameter is one word: a pointer itself, or the address of any other value."""

    def __init__(
        self, queue: dpctl.SyclQueue, kernel: Any, types: Sequence[int], group: Sequence[int]
    ) -> None:
        self.queue, self.kernel, self.types, self.group = queue, kernel, types, group
        self._pack = struct.Struct(f"{len(types)}N").pack
        self._fixed = (
            c_void_p(kernel.addressof_ref()),
            c_void_p(queue.addressof_ref()),
            struct.pack(f"{len(types)}i", *types),
            c_size_t(len(types)),
            packed_sizes(group),
            c_size_t(len(group)),
        )

    def submit(self, words: Sequence[int], sizes: bytes, after: Sequence[Event]) -> Event:
        kernel, queue, types, count, group, ndim = self._fixed
        events, waits = None, _NO_EVENTS
        if after:
            events = struct.pack(f"{len(after)}N", *map(_address_of_event, after))
            waits = c_size_t(len(after))
        parameters = self._pack(*words)
        handle = _submit(kernel, queue, parameters, types, count, sizes, group, ndim, events, waits)
        if not handle:
            raise dpctl.SyclKernelSubmitError(
                "the driver refused the launch. With DPCTL_VERBOSITY=error, dpctl prints its reason"
            )
        event = _copy_event(handle)
        _delete_event(handle)
        return event

    def submit_barrier(self, after: Sequence[Event]) -> Event:
        return self.queue.submit_barrier(after)
