"""Waiting for SYCL events. dpctl's own `wait` returns as if all were well on a lost device."""

import dpctl

from numba_ext.errors import DeviceError

_COMPLETE = dpctl.event_status_type.complete
_POLLS = range(50)  # About 10 µs.
_LONGEST_PAUSE = 63
_LOST = "the device was lost or reset while a kernel ran, and its arrays hold nothing of use"


def has_ended(event: dpctl.SyclEvent) -> bool:
    try:
        return event.execution_status is _COMPLETE
    except ValueError:  # dpctl has swallowed the driver's exception, and has no status to give.
        raise DeviceError(_LOST) from None


def wait(event: dpctl.SyclEvent) -> None:
    event.wait()
    if not has_ended(event):
        raise DeviceError(_LOST)


class Waiter:
    """Waits for the launches of one plan, by polling for as long as they prove to be brief.

    A thread that sleeps in the driver wakes some 20 µs late, which is several times a small
    kernel's time. But on a CPU it also runs work-groups meanwhile, which a longer kernel needs.
    """

    __slots__ = ("_pause", "_until_poll")

    def __init__(self) -> None:
        self._pause = self._until_poll = 0  # In launches.

    def wait(self, event: dpctl.SyclEvent) -> None:
        if self._until_poll > 0:
            self._until_poll -= 1
        else:
            for _ in _POLLS:
                if has_ended(event):
                    self._pause = 0
                    return
            self._until_poll, self._pause = self._pause, min(2 * self._pause + 1, _LONGEST_PAUSE)
        wait(event)
