"""Timing kernels with SYCL's events, which only a queue that was made for profiling has."""

from collections.abc import Sequence

import dpctl

from numba_ext.launcher.runtime import Event, Timer
from numba_ext.launcher.sycl import events
from numba_ext.launcher.sycl.calls import KernelCall


class EventTimer(Timer):
    def __init__(self, event: Event, is_kernel: bool) -> None:
        self._event, self._is_kernel = event, is_kernel

    def has_ended(self) -> bool:
        return events.has_ended(self._event)

    def seconds(self) -> float:
        events.wait(event := self._event)
        if not self._is_kernel:
            return 0.0
        return (event.profiling_info_end - event.profiling_info_start) * 1e-9


class TimedCall(KernelCall):
    """Stands for a call on the user's queue, and submits to a `profiling` one in the same order."""

    def __init__(self, call: KernelCall, profiling: dpctl.SyclQueue, timers: list[Timer]) -> None:
        super().__init__(profiling, call.kernel, call.types, call.group)
        self._users_queue, self._timers = call.queue, timers

    def submit(self, words: Sequence[int], sizes: bytes, after: Sequence[Event]) -> Event:
        if self._users_queue.is_in_order:
            after = [*after, self._users_queue.submit_barrier()]
        event = super().submit(words, sizes, after)
        self._users_queue.submit_barrier([event])  # dpnp waits for that queue before it reads.
        self._timers.append(EventTimer(event, is_kernel=True))
        return event

    def submit_barrier(self, after: Sequence[Event]) -> Event:
        """This is all that a launch over an empty range submits."""
        event = self._users_queue.submit_barrier(after)
        self._timers.append(EventTimer(event, is_kernel=False))
        return event
