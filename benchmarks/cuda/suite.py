"""numba_ext beside CUDA C, numba-cuda and Triton."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import cupy
from cuda.bindings import nvrtc

from benchmarks.cases import CASES
from benchmarks.children import Child
from benchmarks.comparing import Entries, time_cases
from benchmarks.cuda.contestants.numba_ext import case_launch
from benchmarks.cuda.device import checked, copy_launch, cuda_c_launch, kernel_seconds, to_device
from benchmarks.results import COPY, CUDA_C, NUMBA_CUDA, OURS, TRITON, Figure, KernelTimes, Settings
from benchmarks.sections.compiling import time_one_more_kernel
from benchmarks.timing import Turn, progress, typical_in_turn


def _worker(interpreter: str, contestant: str) -> Child:
    return Child(interpreter, contestant, "benchmarks.cuda.worker")


def measure(names: Sequence[str], settings: Settings) -> list[KernelTimes]:
    with _worker(settings.peer, "numba_cuda") if settings.peer else nullcontext() as peer:
        return time_cases(names, CUDA_C, partial(_entries, peer=peer), settings.rounds)


def _entries(name: str, peer: Child | None) -> Entries:
    case = CASES[name]
    host = case.arrays()
    expected = case.reference(*host)
    arrays = to_device(host)  # Shared, so that where the memory lies favours neither kernel.
    grid, in_c = cuda_c_launch(case, arrays)
    turns: dict[str, Turn] = {
        who: partial(kernel_seconds, checked(who, launch, arrays, expected, case.may_differ))
        for who, launch in ((OURS, case_launch(case, arrays)), (CUDA_C, in_c))
    }
    size = sum(array.nbytes for array in host)
    if case.streams:
        turns[COPY] = partial(kernel_seconds, copy_launch(size))
    if peer:
        peer.call("load", name)
        turns[NUMBA_CUDA] = partial(peer.call, "turn")
    return Entries(turns, "int, " + " x ".join(map(str, grid.threads[::-1])), size)


def warm_launch(settings: Settings) -> Iterator[Figure]:
    entries = {OURS: (sys.executable, "numba_ext")}
    if settings.peer:
        entries[NUMBA_CUDA] = settings.peer, "numba_cuda"
    else:
        progress("  numba-cuda skipped: needs --peer")
    if find_spec("triton") and find_spec("torch"):
        entries[TRITON] = sys.executable, "triton"
    else:
        progress("  Triton skipped: needs triton and torch")
    with ExitStack() as stack:
        workers = {who: stack.enter_context(_worker(*entry)) for who, entry in entries.items()}
        for worker in workers.values():
            worker.call("load_triad")
        turns = {who: partial(worker.call, "turn") for who, worker in workers.items()}
        times = typical_in_turn(turns, settings.rounds)
    progress("  " + ", ".join(f"{who} {seconds * 1e6:.1f} µs" for who, seconds in times.items()))
    for other in (NUMBA_CUDA, TRITON):
        if other in times:
            yield Figure(f"Warm launch over {other}'s", times[OURS], times[other])


def one_more_kernel(settings: Settings) -> Iterator[Figure]:
    if not settings.peer:
        progress("  skipped: needs --peer")
        return
    with _worker(sys.executable, "numba_ext") as ours, _worker(settings.peer, "numba_cuda") as peer:
        times = time_one_more_kernel(ours, peer, settings.rounds)
    name = "One more small kernel, to its first result, over numba-cuda's"
    yield Figure(name, *times)


def describe(settings: Settings) -> dict[str, Any]:
    runtime = cupy.cuda.runtime
    card = runtime.getDeviceProperties(runtime.getDevice())
    description = {
        "hardware": {
            "device": card["name"].decode(),
            "driver": runtime.driverGetVersion(),
            "compute_units": card["multiProcessorCount"],
        },
        "versions": {"cupy": cupy.__version__, "nvrtc": "{1}.{2}".format(*nvrtc.nvrtcVersion())},
    }
    if settings.peer:
        with _worker(settings.peer, "numba_cuda") as peer:
            description["peer_versions"] = peer.call("versions")
    if find_spec("triton"):
        description["versions"]["triton"] = version("triton")
    return description


SECTIONS = {"launch": warm_launch, "compile": one_more_kernel}
