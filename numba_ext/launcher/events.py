"""The events that an asynchronous launch waits for. They may be of any runtime or library."""

from collections.abc import Iterable, Sequence
from typing import Any

from numba_ext.launcher import sycl
from numba_ext.launcher.runtime import Event, OwnEvent, Runtime


def ended() -> Event:
    return sycl.dpctl.SyclEvent() if sycl.IS_INSTALLED else OwnEvent()


def checked(given: Any) -> list[object]:
    is_sequence = hasattr(given, "__iter__") and not hasattr(given, "shape")
    listed = list(given) if is_sequence else [None]
    for event in listed:
        if not (hasattr(event, "wait") or hasattr(event, "synchronize")):
            raise TypeError(
                "the third argument must be a sequence of SYCL or CUDA events, such as []"
            )
    return listed


def wait_on_host(events: Iterable[Any]) -> None:
    for event in events:
        # In CUDA's libraries, `wait` makes a stream wait, and not the host.
        (getattr(event, "synchronize", None) or event.wait)()


def left_to_device(runtime: Runtime, events: Sequence[object]) -> list[Event]:
    """The events that the runtime can wait for. The host has waited for the others."""
    followed = list(filter(runtime.can_follow, events))
    if len(followed) < len(events):
        wait_on_host(event for event in events if not runtime.can_follow(event))
    return followed
