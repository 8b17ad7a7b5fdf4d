"""Keep the arguments of a running kernel alive, and let them go soon after it ends.

Without this, a library could hand an array's memory to another stream while the kernel uses it.
"""

import bisect
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, suppress
from typing import Protocol

from numba_ext.errors import DeviceError

MAX_LAUNCHES = 256
# While less than this is held, a launch does not spend time on asking what has ended.
_NEGLIGIBLE_BYTES = 2**24
_POLL_SECONDS = 0.01


class Marker(Protocol):
    """An event after a kernel."""

    def has_ended(self) -> bool: ...
    def wait(self) -> None: ...


class _Sequence:
    """The launches of one thread on one stream. They end in order."""

    def __init__(self) -> None:
        self.launches: list[tuple[Marker, object, int]] = []
        self.bytes = 0


class Lifetimes:
    def __init__(self, max_bytes: int, on_card: Callable[[], AbstractContextManager[None]]) -> None:
        """A launch waits for earlier ones, once they hold `max_bytes` or are too many.

        Our own thread lets go of arrays within `on_card`, since a library's destructor may call
        the driver. That needs a context, and must not spoil a graph that is being captured.
        """
        self._max_bytes, self._on_card = max_bytes, on_card
        self._sequences: dict[Hashable, _Sequence] = {}
        self._lock = threading.Lock()
        self._releasing = threading.RLock()  # A destructor may wait for a kernel, and so release.
        self._has_work = threading.Event()
        self._poller: threading.Thread | None = None

    def hold(self, stream: int, event: Marker, objects: object, nbytes: int) -> None:
        key = stream, threading.get_ident()  # One handle stands for each thread's default stream.
        with self._lock:
            if not (sequence := self._sequences.get(key)):
                sequence = self._sequences[key] = _Sequence()
                self._wake_poller()
            sequence.launches.append((event, objects, nbytes))
            sequence.bytes += nbytes
        if sequence.bytes > _NEGLIGIBLE_BYTES or len(sequence.launches) > MAX_LAUNCHES:
            self._release(key)
            while earlier := self._must_end(sequence):
                earlier.wait()
                self._release(key)

    def _must_end(self, sequence: _Sequence) -> Marker | None:
        """Never the newest launch, so that the card has work while the host waits."""
        with self._lock:
            count = len(sequence.launches)
            if count > MAX_LAUNCHES or (count > 1 and sequence.bytes > self._max_bytes):
                return sequence.launches[count // 2 - 1][0]
        return None

    def release_ended(self) -> None:
        """It also waits for another thread that is in the middle of letting go."""
        with self._releasing:
            for key in list(self._sequences):
                self._release(key)

    def _release(self, key: Hashable) -> None:
        with self._lock:
            if not (sequence := self._sequences.get(key)):
                return
            count = bisect.bisect(sequence.launches, False, key=lambda held: _is_running(held[0]))
            ended = sequence.launches[:count]  # Destructors run only after the lock is released.
            del sequence.launches[:count]
            sequence.bytes -= sum(nbytes for _, _, nbytes in ended)
            if not sequence.launches:
                del self._sequences[key]

    def _wake_poller(self) -> None:
        if not self._poller:
            self._poller = threading.Thread(target=self._poll, name="numba_ext", daemon=True)
            self._poller.start()
        self._has_work.set()

    def _poll(self) -> None:
        """Else the last launch's arrays would stay until the next launch."""
        while self._has_work.wait():
            time.sleep(_POLL_SECONDS)
            with suppress(DeviceError), self._on_card():
                self.release_ended()
            with self._lock:
                if not self._sequences:
                    self._has_work.clear()


def _is_running(event: Marker) -> bool:
    with suppress(DeviceError):  # Nothing runs on a lost device. The next launch reports it.
        return not event.has_ended()
    return False
