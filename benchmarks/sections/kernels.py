"""Kernel times: ours, OpenCL C's, a parallel loop's, the peers' and a plain copy's."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np

import numba_ext as nx
from benchmarks import opencl
from benchmarks.case import Case, Launch, checked_on_host, python_launch
from benchmarks.cases import CASES
from benchmarks.children import Child
from benchmarks.comparing import Entries, time_cases
from benchmarks.device import checked, to_device
from benchmarks.results import (
    COPY,
    NJIT,
    ON_NUMPY,
    OPENCL,
    OURS,
    PEER,
    TAICHI,
    WARP,
    KernelTimes,
    Settings,
)
from benchmarks.timing import warm_turn
from benchmarks.translate import to_njit

_COPY_IN_C = """
kernel void run(global const int *restrict a, global int *restrict b) {
    b[get_global_id(0)] = a[get_global_id(0)];
}
"""
_COPY_GROUP = 1024


def measure(names: Sequence[str], settings: Settings) -> list[KernelTimes]:
    with ExitStack() as stack:
        entries = partial(_entries, only_c=settings.only_c, peers=start_peers(settings, stack))
        return time_cases(names, OPENCL, entries, settings.rounds)


def start_peers(settings: Settings, stack: ExitStack) -> dict[str, Child]:
    peers = {
        PEER: (settings.peer, "numba_dpex"),
        WARP: (settings.peers, "warp", "benchmarks.host_worker"),
        TAICHI: (settings.peers, "taichi", "benchmarks.host_worker"),
    }
    return {who: stack.enter_context(Child(*how)) for who, how in peers.items() if how[0]}


def _entries(name: str, only_c: bool, peers: Mapping[str, Child]) -> Entries:
    entries = entries_in_process(CASES[name], only_c)
    for who, peer in peers.items():
        if peer.call("load", name):
            entries.turns[who] = partial(peer.call, "turn")
    return entries


def entries_in_process(case: Case, only_c: bool = False) -> Entries:
    host = case.arrays()
    expected = case.reference(*host)
    arrays = to_device(host)  # Shared, so that where the memory lies favours neither kernel.
    choice, in_c = opencl.best_launch(case, arrays, expected)
    turns, size = {}, sum(array.nbytes for array in host)

    def enter(who, launch, its_arrays, check) -> None:
        turns[who] = warm_turn(launch)  # First, so that the check meets the code that is timed.
        check(who, launch, its_arrays, expected, case.may_differ)

    enter(OURS, python_launch(nx, case, arrays), arrays, checked)
    enter(OPENCL, in_c, arrays, checked)
    if not only_c:
        enter(ON_NUMPY, python_launch(nx, case, host), host, checked_on_host)
        enter(NJIT, partial(to_njit.parallel_loop(case, host), *host), host, checked_on_host)
        if case.streams:
            turns[COPY] = warm_turn(_copy_launch(size))
    return Entries(turns, choice, size)


def _copy_launch(size: int) -> Launch:
    """A copy that reads one half of `size` bytes, and writes the other."""
    groups = -(-size // (2 * 4 * _COPY_GROUP))
    source = np.arange(groups * _COPY_GROUP, dtype=np.int32)
    pair = to_device([source, np.zeros_like(source)])
    kernel = opencl.build(_COPY_IN_C, {}, pair[0].sycl_queue)
    launch = opencl.bare_launch(kernel, pair, source.shape, (_COPY_GROUP,))
    return checked(COPY, launch, pair, [source])
