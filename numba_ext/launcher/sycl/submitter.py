"""Pack a kernel's parameters, and submit it in order with dpnp's work."""

import copy
from collections.abc import Callable, Sequence
from ctypes import addressof, c_longlong
from typing import TYPE_CHECKING, Any

import dpctl
import dpctl.memory
from dpnp import tensor

from numba_ext.backends.interface import Binary
from numba_ext.ir.inputs import Input, InputKind
from numba_ext.launcher.inputs import VARYING, Inputs
from numba_ext.launcher.runtime import Buffer, Event, FlatArgs, Runtime, Submitter, Timer
from numba_ext.launcher.sycl import calls, events, stacks
from numba_ext.launcher.sycl.timers import TimedCall

if TYPE_CHECKING:
    from numba_ext.launcher.sycl.runtime import SyclRuntime


class SyclSubmitter(Submitter):
    def __init__(self, runtime: "SyclRuntime", binary: Binary, kernel: Any, inputs: Inputs) -> None:
        self._runtime, self._inputs = runtime, inputs
        self._backlog, self._waiter = runtime.backlog, events.Waiter()
        self._held_bytes = sum(len(info.span) for info in inputs.arguments.arrays.values())
        self._sizes = inputs.only_submission and calls.packed_sizes(inputs.only_submission)
        # Each of these lists has the positions of some parameters, and where their values are.
        self._arrays: list[tuple[int, int]] = []
        self._host_arrays: list[tuple[int, int, Callable[[Any], int]]] = []
        self._scalars: list[tuple[int, Any, Callable[[FlatArgs], Any]]] = []
        self._spills: list[tuple[int, Callable[[FlatArgs], bytes]]] = []
        self._offsets: list[tuple[int, Input]] = []
        self._error_slot = self._print_slot = -1
        self._constants: list[object] = []  # What the template points to.
        laid_out = [self._lay_out(slot, binary) for slot in range(len(binary.parameters))]
        self._template = [word for _, word in laid_out]
        types = [kind for kind, _ in laid_out]
        self._call = calls.KernelCall(runtime.queue, kernel, types, inputs.group)

    def _lay_out(self, slot: int, binary: Binary) -> tuple[int, int]:
        """A parameter's type, and its word if that never changes. Others are noted for `_pack`."""
        (source, kind), inputs = binary.parameters[slot], self._inputs
        if (size := inputs.local_bytes(source)) is not None:
            return calls.LOCAL_MEMORY, self._keep(calls.local_memory(size))
        match source.kind:
            case InputKind.TABLE:
                self._constants.append(table := self._runtime.tables(inputs.program)[source.number])
                return calls.POINTER, table._pointer
            case InputKind.DATA if (info := inputs.arguments.arrays[source.number]).is_on_host:
                self._host_arrays.append((slot, source.number, info.library.address))
            case InputKind.DATA:
                self._arrays.append((slot, source.number))
            case InputKind.ERROR_BUFFER:
                self._error_slot = slot
            case InputKind.PRINT_BUFFER:
                self._print_slot = slot
            case InputKind.SPILL_BUFFER:
                self._spills.append((slot, inputs.spill_packer(binary.spilled)))
            case varying if varying in VARYING:
                code, wrap = calls.SCALARS[kind]
                self._scalars.append((slot, wrap, inputs.reader(source)))
                return code, 0
            case fixed:
                if fixed in (InputKind.GLOBAL_OFFSET, InputKind.GROUP_OFFSET):
                    self._offsets.append((slot, source))
                code, wrap = calls.SCALARS[kind]
                return code, self._keep(wrap(inputs.constant(source)))
        return calls.POINTER, 0

    def _keep(self, value: Any) -> int:
        self._constants.append(value)
        return addressof(value)

    def _pack(
        self, flat: FlatArgs, errors: Buffer | None, prints: Buffer | None
    ) -> tuple[list[int], list[object]]:
        """The parameters' words, and all that they point to."""
        words = self._template.copy()
        needed: list[object] = [flat]
        for slot, number in self._arrays:
            words[slot] = flat[number].usm_data._pointer
        for slot, number, address in self._host_arrays:
            words[slot] = address(flat[number])
        for slot, wrap, read in self._scalars:
            needed.append(value := wrap(read(flat)))
            words[slot] = addressof(value)
        for slot, pack in self._spills:
            needed.append(spill := _shared_copy(pack(flat), self._runtime.queue))
            words[slot] = spill._pointer
        if errors:
            needed.append(errors)
            words[self._error_slot] = errors.memory._pointer
        if prints:
            needed.append(prints)
            words[self._print_slot] = prints.memory._pointer
        return words, needed

    def _enqueue(self, words: list[int], after: list[Event]) -> Event:
        """The event of the last submission, which follows all the others."""
        if self._sizes:
            return self._call.submit(words, self._sizes, after)
        event = self._call.submit_barrier(after)
        for submission in self._inputs.submissions():
            starts = []
            for slot, source in self._offsets:
                starts.append(start := c_longlong(self._inputs.start_of(submission, source)))
                words[slot] = addressof(start)
            event = self._call.submit(words, calls.packed_sizes(submission.sizes), [event])
        return event

    def run(self, flat: FlatArgs) -> None:
        words, _needed = self._pack(flat, None, None)
        self._waiter.wait(self._enqueue(words, self._backlog.unfinished()))

    def submit(
        self, flat: FlatArgs, errors: Buffer | None, prints: Buffer | None, after: Sequence[Event]
    ) -> tuple[Event, object]:
        words, needed = self._pack(flat, errors, prints)
        earlier = self._backlog.unfinished()
        earlier += after
        return self._enqueue(words, earlier), needed

    def wait(self, runtime: Runtime, event: Event) -> None:
        self._waiter.wait(event)

    def detach(self, event: Event, needed: object) -> Event:
        return self._backlog.add(event, needed, self._held_bytes)

    def timed(self, timers: list[Timer]) -> "SyclSubmitter":
        timed = copy.copy(self)
        timed._call = TimedCall(self._call, self._runtime.profiling_queue, timers)
        return timed

    def time(self, flat: FlatArgs, errors: Buffer | None, prints: Buffer | None) -> float:
        timers: list[Timer] = []
        try:
            _needed = self.timed(timers).submit(flat, errors, prints, ())
        finally:  # Even after Ctrl-C, nothing may run on while the arrays are restored.
            self._runtime.profiling_queue.wait()
        return sum(timer.seconds() for timer in timers)

    def save(self, flat: FlatArgs, number: int) -> Callable[[], None]:
        # Of a broadcast view, each element is taken once.
        array = flat[number][(*(slice(None if step else 1) for step in flat[number].strides), ...)]
        contents = tensor.copy(array)
        return lambda: array.__setitem__(..., contents)


class LargeStackSubmitter(SyclSubmitter):
    """If a thread that would wait for the kernel lacks the stack, one of ours runs all of it."""

    def __init__(
        self, runtime: "SyclRuntime", binary: Binary, kernel: Any, inputs: Inputs, stack_bytes: int
    ) -> None:
        super().__init__(runtime, binary, kernel, inputs)
        self._stack_bytes = stack_bytes

    def _enqueue(self, words: list[int], after: list[Event]) -> Event:
        if stacks.has_room(self._stack_bytes):
            return SyclSubmitter._enqueue(self, words, after)

        def run() -> Event:
            events.wait(event := SyclSubmitter._enqueue(self, words, after))
            return event

        return stacks.on_large_stack(run)


def _shared_copy(words: bytes, queue: dpctl.SyclQueue) -> Any:
    """Fresh for each launch, since the one before may still be running."""
    memory = dpctl.memory.MemoryUSMShared(len(words), queue=queue)
    memoryview(memory)[:] = words
    return memory
