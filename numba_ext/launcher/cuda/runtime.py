"""An NVIDIA card as a `Runtime`."""

import os
import threading
import weakref
from typing import Any

from numba_ext.analysis.program import Program
from numba_ext.backends.interface import ENTRY_POINT, Binary
from numba_ext.errors import BackendError
from numba_ext.ir.buffers import ERROR_WORDS
from numba_ext.launcher import reports
from numba_ext.launcher.cuda import handles, memory
from numba_ext.launcher.cuda.card import Card, CudaEvent
from numba_ext.launcher.cuda.driver import api, card_count, check, failure
from numba_ext.launcher.cuda.submitter import CudaSubmitter
from numba_ext.launcher.inputs import Inputs
from numba_ext.launcher.lifetimes import Lifetimes
from numba_ext.launcher.runtime import FORKED, Allocation, Buffer, LoadedKernel, Runtime, Submitter

_LOG_BYTES = 2**14
_LOG_OPTIONS = [
    api.CUjit_option.CU_JIT_ERROR_LOG_BUFFER,
    api.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
]
_REFUSALS = {
    api.CUresult.CUDA_ERROR_INVALID_PTX: "",
    api.CUresult.CUDA_ERROR_NO_BINARY_FOR_GPU: "",
    api.CUresult.CUDA_ERROR_UNSUPPORTED_PTX_VERSION: ": install a newer driver",
    api.CUresult.CUDA_ERROR_JIT_COMPILER_NOT_FOUND: ": install its libnvidia-ptxjitcompiler",
}


class CudaRuntime(Runtime):
    is_blocking = False

    def __init__(self, ordinal: int) -> None:
        self.card = Card(ordinal)
        super().__init__(self.card.device, self.card)
        self.lifetimes = Lifetimes(self.card.memory_bytes // 8, self.card.active)
        # We cannot tell when a graph goes, so what a captured launch needs stays for good.
        self._captured: dict[Binary, tuple[Program, Buffer]] = {}
        self.captured_spills: list[Buffer] = []

    def __str__(self) -> str:
        return f"cuda:{self.card.ordinal}"

    def load(self, program: Program, binary: Binary) -> LoadedKernel:
        return self._once(binary, lambda: self._load(binary))

    def _load(self, binary: Binary) -> LoadedKernel:
        log = bytearray(_LOG_BYTES)
        with self.card.active():
            status, module = api.cuModuleLoadDataEx(
                binary.code + b"\0", len(_LOG_OPTIONS), _LOG_OPTIONS, [log, len(log)]
            )
            if status in _REFUSALS:
                text = log.partition(b"\0")[0].decode(errors="replace")
                cause = f"the driver of {self.card.name} could not build the kernel"
                message = f"{cause}, with {status.name}{_REFUSALS[status]}\n{text}"
                raise BackendError(message.strip(), binary.llvm_ir)
            if status:
                raise failure(status)
            unload = api.cuModuleUnload, module
            weakref.finalize(binary, self.card.garbage.append, unload).atexit = False
            function = check(api.cuModuleGetFunction(module, ENTRY_POINT.encode()))
            attribute = api.CUfunction_attribute
            largest = check(
                api.cuFuncGetAttribute(attribute.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function)
            )
        return LoadedKernel(function, largest)

    def submitter(self, binary: Binary, kernel: LoadedKernel, inputs: Inputs) -> Submitter:
        program = inputs.program
        tables = self._once(program, lambda: [memory.upload(self.card, t) for t in program.tables])
        return CudaSubmitter(self, binary, kernel.handle, inputs, [t.address for t in tables])

    def allocate(self, words: int) -> Buffer:
        return memory.PinnedBuffer(self.card, words)

    def allocate_bytes(self, count: int) -> Allocation:
        self.card.free_garbage()  # Such as the copies of the launch before.
        owner = memory.DeviceMemory(self.card, count)
        return Allocation(owner.address, owner)

    def copy(self, target: int, source: int, count: int) -> None:
        memory.copy(self.card, target, source, count)

    def keep_for_graphs(self, program: Program, binary: Binary) -> Buffer:
        """Keep a kernel loaded for good. Returns the error buffer that its replays share."""
        if binary not in self._captured:
            self._captured.setdefault(binary, (program, self.allocate(ERROR_WORDS)))
        return self._captured[binary][1]

    def wait_for_stream(self, stream: int) -> None:
        with self.card.active():
            check(api.cuStreamSynchronize(stream))

    def can_follow(self, event: object) -> bool:
        return handles.event_handle(event) is not None

    def wait(self, event: CudaEvent) -> None:
        event.wait()

    def has_ended(self, event: CudaEvent) -> bool:
        return event.has_ended()

    def serves(self, queue: object) -> bool:
        return handles.stream_handle(queue) is not None

    def synchronize(self, queue: Any) -> list[BaseException]:
        with self.card.active():
            if queue is not None:
                check(api.cuStreamSynchronize(handles.stream_handle(queue)))
            failed = [graph for graph in list(self._captured.values()) if graph[1].is_written()]
            if queue is None or failed:  # A replay on another stream may still be writing.
                check(api.cuCtxSynchronize())
        self.lifetimes.release_ended()
        errors = [
            reports.read_failure(program, buffer)
            for program, buffer in list(self._captured.values())
            if (queue is None or failed) and buffer.is_written()
        ]
        for error in errors:
            error.add_note("The launch was replayed from a CUDA graph.")
        return errors


_by_card: dict[int, CudaRuntime] = {}
_lock = threading.Lock()
_is_forked = False


def runtime_for(card: int) -> CudaRuntime:
    if _is_forked:
        raise RuntimeError(FORKED)
    with _lock:
        return _by_card.get(card) or _by_card.setdefault(card, CudaRuntime(card))


def _note_fork() -> None:
    global _is_forked
    _is_forked = card_count.cache_info().currsize > 0


os.register_at_fork(after_in_child=_note_fork)
