"""Asynchronous launches whose outcome the host has not yet looked at.

An error is raised in the thread that made the launch. Once that thread has ended, any thread's
`synchronize` raises it.
"""

import atexit
import ctypes
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from numba_ext.errors import DeviceError
from numba_ext.launcher import reports, sycl
from numba_ext.launcher.cuda.handles import stream_handle
from numba_ext.launcher.plan import Plan
from numba_ext.launcher.runtime import OPEN, Buffer, Event, Runtime

# A thread that runs further ahead of its device than this waits, so that memory stays flat.
MAX_IN_FLIGHT = 256
_MAX_NOTED_ERRORS = 8


class Launch:
    __slots__ = ("_error_buffer", "errors", "event", "plan")

    def __init__(self, plan: Plan, event: Event, error_buffer: Buffer | None) -> None:
        self.plan, self.event, self._error_buffer = plan, event, error_buffer
        self.errors: list[BaseException] = []

    def finish(self, prints: Buffer | None = None) -> bool:
        """Read the error buffer of a kernel that has ended. Returns whether there are errors."""
        if buffer := self._error_buffer:
            self._error_buffer = None
            if buffer.is_written():
                self.errors.insert(0, reports.read_failure(self.plan.program, buffer, prints))
            reports.give_back(self.plan.runtime, buffer)
        return bool(self.errors)

    def abandon(self, error: DeviceError) -> None:
        """The device is lost, so the error buffer means nothing."""
        self._error_buffer, self.errors = None, [error]


class _Token:
    """Lives as long as its thread. A thread's number would not do, as it is used again."""


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self._token = _Token()
        self.owner = weakref.ref(self._token)


Owner = weakref.ref[_Token]

in_flight: dict[tuple[Owner, Runtime], deque[Launch]] = {}
_this_thread = _ThisThread()
_lock = threading.RLock()


def add(launch: Launch) -> None:
    key = _this_thread.owner, launch.plan.runtime
    with _lock:
        if (launches := in_flight.get(key)) is None:
            _forget_successes_of_ended_threads()
            launches = in_flight[key] = deque()
        launches.append(launch)


def _forget_successes_of_ended_threads() -> None:
    for (owner, runtime), launches in list(in_flight.items()):
        if owner() is None:
            while launches and _has_ended(launches[0]) and not launches[0].finish():
                launches.popleft()
            if not launches:
                del in_flight[owner, runtime]


def raise_own_errors(runtime: Runtime, wait: bool) -> None:
    """Raise the first error of this thread's launches that have ended, or with `wait` of all."""
    key = _this_thread.owner, runtime
    if not (launches := in_flight.get(key)):
        return
    if wait or len(launches) > MAX_IN_FLIGHT:
        _wait_for(list(launches) if wait else [launches[0]])
    errors: list[BaseException] = []
    with _lock:
        while launches and _has_ended(launches[0]):
            if (launch := launches.popleft()).finish():
                errors += launch.errors
        if not launches:
            in_flight.pop(key, None)
    _raise_first(errors)


def synchronize(queue: Any = None) -> None:
    """Wait for the launches on a queue or stream, or on all. Raises this thread's errors."""
    if not (queue is None or sycl.is_queue(queue) or stream_handle(queue) is not None):
        raise TypeError(
            f"synchronize() takes a dpctl.SyclQueue, a CUDA stream or None, not {queue!r}"
        )
    _synchronize(queue, lambda owner: owner is _this_thread.owner or owner() is None)


def _synchronize(queue: Any, is_ours: Callable[[Owner], bool]) -> None:
    runtimes = [
        runtime
        for runtime in list(OPEN)
        if not runtime.is_forked and (queue is None or runtime.serves(queue))
    ]
    with _lock:
        listed = {key: list(launches) for key, launches in in_flight.items() if key[1] in runtimes}
    for (_, runtime), launches in listed.items():
        if queue is None or runtime.is_blocking:  # A card's launches may be on other streams.
            _wait_for(launches)
    errors: list[BaseException] = []
    for runtime in runtimes:
        try:
            errors += runtime.synchronize(queue)
        except DeviceError as error:
            errors.append(error)
    with _lock:
        for key in [key for key in listed if key in in_flight and is_ours(key[0])]:
            for launch in list(filter(_has_ended, in_flight[key])):
                in_flight[key].remove(launch)
                if launch.finish():
                    errors += launch.errors
            if not in_flight[key]:
                del in_flight[key]
    _raise_first(errors)


def _wait_for(launches: Iterable[Launch]) -> None:
    """They stay listed meanwhile, so that Ctrl-C loses no error."""
    for launch in launches:
        try:
            launch.plan.runtime.wait(launch.event)
        except DeviceError:
            continue  # `_has_ended` meets it again, and gives it to the launch's owner.


def _has_ended(launch: Launch) -> bool:
    try:
        return launch.plan.runtime.has_ended(launch.event)
    except DeviceError as error:
        launch.abandon(error)
        return True


def _raise_first(errors: list[BaseException]) -> None:
    if not errors:
        return
    errors[0].add_note("It comes from an earlier asynchronous launch.")
    for error in errors[1 : 1 + _MAX_NOTED_ERRORS]:
        errors[0].add_note(f"A later one failed too, with {type(error).__name__}: {error}")
    if len(errors) > 1 + _MAX_NOTED_ERRORS:
        errors[0].add_note(f"So did {len(errors) - 1 - _MAX_NOTED_ERRORS} more.")
    raise errors[0]


@atexit.register
def _synchronize_at_exit() -> None:
    try:
        _synchronize(None, lambda owner: True)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        # Python has settled its exit status. So C's `exit` is called again, after all clean-up.
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.exit, 1, None)


def _forget_parent() -> None:
    global _lock
    _lock = threading.RLock()
    in_flight.clear()


os.register_at_fork(after_in_child=_forget_parent)
