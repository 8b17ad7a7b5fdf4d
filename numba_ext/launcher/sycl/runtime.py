"""A SYCL queue as a `Runtime`."""

import math
import os
import threading
import weakref
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import dpctl
import dpctl.memory
import dpnp

from numba_ext.addresses import bytes_at
from numba_ext.analysis.program import Program
from numba_ext.backends.interface import Binary
from numba_ext.backends.spirv import Driver
from numba_ext.launcher import limits
from numba_ext.launcher.inputs import Inputs
from numba_ext.launcher.runtime import FORKED, Allocation, Buffer, LoadedKernel, Runtime, Submitter
from numba_ext.launcher.strides import KEY_ALIGNMENT
from numba_ext.launcher.sycl import building, devices, events, intel_cpu, stacks
from numba_ext.launcher.sycl.backlog import Backlog
from numba_ext.launcher.sycl.buffers import CopiedBuffer, SharedBuffer
from numba_ext.launcher.sycl.submitter import LargeStackSubmitter, SyclSubmitter


class SyclRuntime(Runtime):
    is_blocking = True

    def __init__(self, queue: dpctl.SyclQueue) -> None:
        super().__init__(
            devices.describe(queue.sycl_device), (queue.sycl_context, queue.sycl_device)
        )
        self.queue = queue
        self.backlog = Backlog(queue, self.device.is_cpu)
        self._driver = devices.driver_of(queue.sycl_device)
        if self._driver is Driver.INTEL_CPU:
            intel_cpu.compiler_for(queue.sycl_device)  # It starts up while the kernel is typed.

    def __str__(self) -> str:
        return self.device.name

    @cached_property
    def profiling_queue(self) -> dpctl.SyclQueue:
        context, device = self.queue.sycl_context, self.queue.sycl_device
        return dpctl.SyclQueue(context, device, property="enable_profiling")

    def load(self, program: Program, binary: Binary) -> LoadedKernel:
        def build() -> LoadedKernel:
            kernel = building.build(program, binary, self.queue)
            largest, private = kernel.work_group_size, program.traits.private_bytes
            if private and self._driver is Driver.POCL:  # It keeps a whole group's on a stack.
                room = stacks.default_bytes() // 2
                limits.check_bytes(program, "private memory", private, room)
                largest = min(largest, room // private)
            return LoadedKernel(kernel, largest)

        return self._once(binary, build)

    def tables(self, program: Program) -> list[Any]:
        """The program's captured arrays, on the device."""

        def upload(table: Any) -> Any:
            memory = dpctl.memory.MemoryUSMDevice(max(table.nbytes, 1), queue=self.queue)
            if table.nbytes:
                memory.copy_from_host(table.reshape(-1).view("u1"))
            return memory

        return self._once(program, lambda: list(map(upload, program.tables)))

    def submitter(self, binary: Binary, kernel: LoadedKernel, inputs: Inputs) -> Submitter:
        if self._driver is Driver.INTEL_CPU:
            # The size allows for a vector of items. Across a barrier, a whole group is kept.
            at_once = math.prod(inputs.group) if inputs.program.has_groups else 1
            if (stack := kernel.handle.private_mem_size * at_once) > stacks.NEGLIGIBLE_BYTES:
                return LargeStackSubmitter(self, binary, kernel.handle, inputs, stack)
        return SyclSubmitter(self, binary, kernel.handle, inputs)

    def allocate(self, words: int) -> Buffer:
        return (SharedBuffer if self.device.is_cpu else CopiedBuffer)(self.queue, words)

    def allocate_bytes(self, count: int) -> Allocation:
        memory = dpctl.memory.MemoryUSMDevice(count, alignment=KEY_ALIGNMENT, queue=self.queue)
        return Allocation(memory._pointer, memory)

    def copy(self, target: int, source: int, count: int) -> None:
        self.queue.memcpy(bytes_at(target, count), bytes_at(source, count), count)

    def can_follow(self, event: object) -> bool:
        return isinstance(event, dpctl.SyclEvent)

    wait = staticmethod(events.wait)
    has_ended = staticmethod(events.has_ended)

    def serves(self, queue: object) -> bool:
        return isinstance(queue, dpctl.SyclQueue) and queue == self.queue

    def synchronize(self, queue: Any) -> list[BaseException]:
        self.backlog.wait()
        return []


_by_queue: weakref.WeakValueDictionary[dpctl.SyclQueue, SyclRuntime] = weakref.WeakValueDictionary()
_lock = threading.Lock()
_is_forked = False


def runtime_for(queue: dpctl.SyclQueue) -> SyclRuntime:
    if _is_forked:
        raise RuntimeError(FORKED)
    with _lock:
        return _by_queue.get(queue) or _by_queue.setdefault(queue, SyclRuntime(queue))


def default_runtime() -> SyclRuntime | None:
    if _is_forked:
        raise RuntimeError(FORKED)
    return (queue := _default_queue()) and runtime_for(queue)


@cache
def _default_queue() -> Any:
    """That of dpnp's arrays, so that launches with and without them stay in order."""
    if not dpctl.get_num_devices():
        return None
    return dpnp.get_normalized_queue_device(device="cpu" if dpctl.has_cpu_devices() else None)


def _note_fork() -> None:
    """The parent may have opened a driver through dpnp alone."""
    global _is_forked
    _is_forked = "libur_adapter" in Path("/proc/self/maps").read_text(errors="replace")


os.register_at_fork(after_in_child=_note_fork)
