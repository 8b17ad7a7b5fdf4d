"""Asynchronous launches whose outcome the host has not yet looked at."""

import atexit
import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import dpctl

from numba_ext.launcher import mailbox
from numba_ext.launcher.mailbox import Mailbox
from numba_ext.launcher.plan import Plan

# A program that runs further ahead of its device than this waits, so that memory stays flat.
MAX_IN_FLIGHT = 256
_MAX_UNSWEPT = 4096
_MAX_NOTED_ERRORS = 8


class Launch(NamedTuple):
    plan: Plan
    parameters: list[Any]  # Held until the kernel ends.
    event: dpctl.SyclEvent
    status: Mailbox | None
    error: BaseException | None = None

    def errors(self) -> Iterator[BaseException]:
        """Waits. The status goes back to be used again."""
        self.event.wait()
        if self.status and self.status.words[0]:
            yield mailbox.failure(self.plan.program, self.status)
        elif self.status:
            self.plan.spare_statuses.append(self.status)
        if self.error:
            yield self.error


in_flight: dict[dpctl.SyclQueue, deque[Launch]] = {}
_unswept: dict[dpctl.SyclQueue, int] = {}
_lock = threading.Lock()


def add(launch: Launch) -> None:
    queue = launch.plan.queue
    with _lock:
        in_flight.setdefault(queue, deque()).append(launch)
        _unswept[queue] = count = _unswept.get(queue, 0) + 1
    if count > _MAX_UNSWEPT:
        _sweep(queue)


def _sweep(queue: dpctl.SyclQueue) -> None:
    """SYCL keeps a record of each host task until somebody waits for the whole queue."""
    if _unswept.pop(queue, 0):
        queue.wait()


def settle(queues: list[dpctl.SyclQueue], wait: bool) -> None:
    """Raise the first error of the launches that have ended, or with `wait` of all launches."""
    errors = [error for queue in queues for each in _take(queue, wait) for error in each.errors()]
    if errors:
        first, *later = errors
        first.add_note("It comes from an earlier asynchronous launch.")
        for error in later[:_MAX_NOTED_ERRORS]:
            first.add_note(f"A later one failed too, with {type(error).__name__}: {error}")
        if len(later) > _MAX_NOTED_ERRORS:
            first.add_note(f"So did {len(later) - _MAX_NOTED_ERRORS} more.")
        raise first


def _take(queue: dpctl.SyclQueue, wait: bool) -> Iterator[Launch]:
    """A launch stays listed until it has ended, so that Ctrl-C in the wait loses no error."""
    with _lock:
        launches = list(in_flight.get(queue, ()))
    if must_end := launches if wait else launches[:-MAX_IN_FLIGHT]:
        dpctl.SyclEvent.wait_for([each.event for each in must_end])
    with _lock:
        listed, ended = in_flight.get(queue, deque()), []
        while listed and listed[0].event.execution_status == dpctl.event_status_type.complete:
            ended.append(listed.popleft())
        if not listed:
            in_flight.pop(queue, None)
    return iter(ended)


def synchronize(queue: dpctl.SyclQueue | None = None) -> None:
    """Wait for the asynchronous launches on a queue, or on all, and raise their first error."""
    if not (queue is None or isinstance(queue, dpctl.SyclQueue)):
        raise TypeError(f"synchronize() takes a dpctl.SyclQueue or None, not {queue!r}")
    for each in list(_unswept) if queue is None else [queue]:
        _sweep(each)
    settle(list(in_flight) if queue is None else [queue], wait=True)


@atexit.register
def _synchronize_at_exit() -> None:
    try:
        synchronize()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        # Python has settled its exit status. So C's `exit` is called again, after all clean-up.
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.exit, 1, None)


os.register_at_fork(after_in_child=in_flight.clear)
os.register_at_fork(after_in_child=_unswept.clear)
