"""Time rival launches on the user's own arrays, and leave no trace in them."""

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import dpctl
import numpy as np
from dpnp import tensor

from numba_ext.launcher import launch, pending
from numba_ext.launcher.arguments import Leaves
from numba_ext.launcher.plan import Plan

_ROUNDS = 7
# The first run of a kernel is slow. After the second, those this far behind are out.
_HOPELESS = 2.0


class Backup:
    """The contents of some arrays. All are saved before any is written, so aliases agree."""

    def __init__(self, arrays: Iterable[Any]) -> None:
        writable = {id(each): each for each in arrays if each.flags["W"]}
        self._saved = [(each, _copy(each)) for each in map(_without_repeats, writable.values())]

    def restore(self) -> None:
        for array, contents in self._saved:
            array[...] = contents


def _copy(array: Any) -> Any:
    return array.copy() if isinstance(array, np.ndarray) else tensor.copy(array)


def _without_repeats(array: Any) -> Any:
    """Of a broadcast view, each element once."""
    return array[(*(slice(None if step else 1) for step in array.strides), ...)]


def race(
    candidates: Mapping[int, tuple[Plan, Leaves]],
    after: Sequence[dpctl.SyclEvent],
    show: Callable[[str], None],
) -> dict[int, float]:
    """The best time of each. They take turns, so that a busy moment costs all of them alike."""
    if len(candidates) == 1:
        return dict.fromkeys(candidates, 0.0)
    queue = next(iter(candidates.values()))[0].queue
    dpctl.SyclEvent.wait_for(list(after))
    pending.settle([queue], wait=True)
    timed = dpctl.SyclQueue(queue.sycl_context, queue.sycl_device, property="enable_profiling")
    written = (
        leaves[n] for plan, leaves in candidates.values() for n in plan.program.traits.written
    )
    backup = Backup(each for each in written if isinstance(each, tensor.usm_ndarray))
    best, running = dict.fromkeys(candidates, float("inf")), list(candidates)
    for lap in range(_ROUNDS):
        show(f"round {lap + 1} of {_ROUNDS}, {len(running)} in the running")
        for number in running:
            try:
                best[number] = min(best[number], _seconds(*candidates[number], timed))
            finally:
                timed.wait()  # Ctrl-C may have cut the wait short.
                backup.restore()
        if lap:
            running = [each for each in running if best[each] <= _HOPELESS * min(best.values())]
        if len(running) == 1:
            break
    return best


def _seconds(plan: Plan, leaves: Leaves, timed: dpctl.SyclQueue) -> float:
    trial = copy.copy(plan)  # It still waits for what dpnp does on the arrays' own queue.
    trial.queue = timed
    event = launch.run_silently(trial, leaves)
    return (event.profiling_info_end - event.profiling_info_start) * 1e-9


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """One line on a terminal, which is wiped at the end."""

    def write(text: str) -> None:
        if sys.stderr and sys.stderr.isatty():
            print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)

    write(title)
    try:
        yield lambda step: write(f"{title}: {step}")
    finally:
        write("")
