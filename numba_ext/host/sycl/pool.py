"""Use the memory of large results again for a moment, which dpnp itself does not do.

On a CPU, the first write to new memory takes ten times as long as a simple kernel.
"""

import ctypes
import mmap
import threading
import time
import weakref
from collections import deque
from typing import Any

import dpctl
from dpctl.memory import MemoryUSMDevice

from numba_ext.launcher.sycl.runtime import runtime_for

LEAST_BYTES = 2**17
IDLE_SECONDS = 0.5
_MOST_IDLE_BYTES = 2**29

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class _Lease:
    """dpnp keeps a kernel's memory alive through this object, since it does not own that memory."""

    def __init__(self, block: MemoryUSMDevice) -> None:
        self.__sycl_usm_array_interface__ = block.__sycl_usm_array_interface__


class _Pool:
    def __init__(self) -> None:
        # A finalizer may run at any point of any thread, so it takes no lock, and only appends.
        self._returned: deque[tuple[Any, float]] = deque()
        self._idle: list[tuple[Any, float]] = []  # Each block and its time, the oldest first.
        self._lock = threading.Lock()
        self._sweeper: threading.Thread | None = None

    def lend(self, nbytes: int, queue: dpctl.SyclQueue) -> MemoryUSMDevice:
        runtime = runtime_for(queue)
        if (block := self._take(nbytes, queue)) is None:
            runtime.synchronize(None)  # The launches that are queued hold on to their arrays.
            block = self._take(nbytes, queue)
        if block is None:
            block = MemoryUSMDevice(nbytes, queue=queue)
            if runtime.device.is_cpu:
                start = block._pointer - block._pointer % mmap.PAGESIZE
                _madvise(start, nbytes, mmap.MADV_HUGEPAGE)
        weakref.finalize(lease := _Lease(block), self._give_back, block).atexit = False
        with self._lock:
            if not self._sweeper:
                self._sweeper = threading.Thread(target=self._sweep, name="numba_ext", daemon=True)
                self._sweeper.start()
        return MemoryUSMDevice(lease)

    def _give_back(self, block: MemoryUSMDevice) -> None:
        if self._sweeper:
            self._returned.append((block, time.monotonic()))

    def _take(self, nbytes: int, queue: dpctl.SyclQueue) -> Any:
        """The newest block that fits is the likeliest to be in a cache."""
        with self._lock:
            self._drop_before(0)
            for position in reversed(range(len(self._idle))):
                block, _ = self._idle[position]
                if nbytes <= block.nbytes <= nbytes * 5 // 4 and block.sycl_queue == queue:
                    return self._idle.pop(position)[0]
            self._drop_before(time.monotonic() - IDLE_SECONDS)
        return None

    def _drop_before(self, moment: float) -> None:
        while self._returned:
            self._idle.append(self._returned.popleft())
        total = sum(block.nbytes for block, _ in self._idle)
        while self._idle and (total > _MOST_IDLE_BYTES or self._idle[0][1] < moment):
            total -= self._idle.pop(0)[0].nbytes

    def _sweep(self) -> None:
        """It ends once nothing is idle. Until the next lease, blocks are then freed at once."""
        while self._sweeper is threading.current_thread():
            time.sleep(IDLE_SECONDS)
            with self._lock:
                self._drop_before(time.monotonic() - IDLE_SECONDS)
                if not self._idle:
                    self._sweeper = None
                    self._returned.clear()


lend = _Pool().lend
