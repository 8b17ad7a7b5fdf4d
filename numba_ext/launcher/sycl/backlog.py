"""The launches on a queue that nobody waits for: their order with dpnp's work, and their arrays.

dpnp keeps a kernel's arrays alive with a host task. That costs more than the launch itself, and a
thread that takes the GIL, so we hold the arrays in Python as the CUDA runtime does.
"""

import sys
from contextlib import nullcontext

import dpctl
from dpctl.utils import SequentialOrderManager

from numba_ext.launcher.lifetimes import Lifetimes
from numba_ext.launcher.sycl import events

# Each launch depends on all that are unfinished, so its cost grows with their number.
LONG, SHORT = 16, 8

_lifetimes = Lifetimes(sys.maxsize, nullcontext)


class HostEvent(dpctl.SyclEvent):
    """A kernel's event. Waiting for it also lets go of the kernel's arguments."""

    __slots__ = ()

    has_ended = events.has_ended

    def wait(self) -> None:
        dpctl.SyclEvent.wait(self)
        _lifetimes.release_ended()


class Backlog:
    """The queue's order manager is looked up each time, since dpctl may replace it."""

    def __init__(self, queue: dpctl.SyclQueue, is_cpu: bool) -> None:
        self._queue, self._is_cpu = queue, is_cpu
        self._expected = 0  # The number of unfinished launches, if none has ended since our last.
        self._newest: dpctl.SyclEvent | None = None

    def unfinished(self) -> list[dpctl.SyclEvent]:
        """What the next launch must follow. On a CPU, a long backlog is first worked off.

        A thread that waits for a running kernel takes a share of its work-groups, and one that
        submits only takes a core from it. A backlog that stands still may be waiting for the host.
        """
        earlier: list[dpctl.SyclEvent] = SequentialOrderManager[self._queue].submitted_events
        if LONG <= len(earlier) < self._expected and self._is_cpu:
            for event in earlier[:-SHORT]:
                event.wait()
            del earlier[:-SHORT]
        self._expected = len(earlier) + 1
        return earlier

    def add(self, event: dpctl.SyclEvent, needed: object, nbytes: int) -> HostEvent:
        manager = SequentialOrderManager[self._queue]
        manager.add_event_pair((), (event,))
        self._newest = event
        host_event = HostEvent(event._get_capsule())
        _lifetimes.hold(id(manager), host_event, (needed, manager), nbytes)
        return host_event

    def wait(self) -> None:
        """For all of our launches. Raises `DeviceError` if the device is lost."""
        if (newest := self._newest) is None:
            return
        try:
            for event in SequentialOrderManager[self._queue].submitted_events:
                event.wait()  # One by one, to take a share of each.
            self._queue.wait()
            events.wait(newest)  # Under a profile, it is on another queue.
        finally:
            _lifetimes.release_ended()
        if self._newest is newest:
            self._newest = None
