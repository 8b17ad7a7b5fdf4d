"""Checks and times launches on the card. Every contestant uses CUDA's default stream."""

import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import median

import cupy
import numpy as np

from benchmarks.case import Arrays, Case, Launch, check_outputs
from benchmarks.cuda import from_opencl
from benchmarks.cuda.grids import Grid, grids_for
from benchmarks.timing import SAMPLES_PER_TURN

DELAY_SECONDS = 0.01  # Far longer than any contestant takes to queue a launch.


def to_device(arrays: Arrays) -> list[cupy.ndarray]:
    copies = [cupy.asarray(array) for array in arrays]
    wait()
    return copies


def wait() -> None:
    cupy.cuda.runtime.deviceSynchronize()


def checked(
    who: str,
    launch: Launch,
    arrays: Sequence[cupy.ndarray],
    expected: Arrays,
    may_differ: float = 0,
) -> Launch:
    """Returns `launch`, once it has turned zeroed outputs into the expected ones."""
    outputs = arrays[-len(expected) :]
    for output in outputs:
        output.fill(0)
    wait()
    launch()
    wait()
    check_outputs(who, [cupy.asnumpy(output) for output in outputs], expected, may_differ)
    return launch


def kernel_seconds(launch: Launch) -> float:
    """The card's time for a launch that is already compiled."""
    return median(_between_events(launch) for _ in range(SAMPLES_PER_TURN))


def _between_events(launch: Launch) -> float:
    """The events and the kernel are queued behind a delay, so the host's time does not count.

    Another thread records the second event, since a launch that can fail waits for its kernel.
    """
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    recorder = threading.Timer(DELAY_SECONDS / 2, end.record)
    _delay()((1,), (1,), (np.uint64(DELAY_SECONDS * 1e9),))
    start.record()
    recorder.start()
    launch()
    recorder.join()
    wait()
    return cupy.cuda.get_elapsed_time(start, end) / 1e3


def launch_seconds(launch: Launch, calls: int) -> float:
    """The host's mean time for a launch, in a run of them that ends when the card has caught up."""
    start = time.perf_counter()
    for _ in range(calls):
        launch()
    wait()
    return (time.perf_counter() - start) / calls


def at_best_block_size(
    case: Case, launch_on: Callable[[Grid], Launch], most_threads: int
) -> tuple[Grid, Launch]:
    launches = [(grid, launch_on(grid)) for grid in grids_for(case, most_threads)]
    launches[0][1]()  # The first launch may load the kernel.
    return min(launches, key=lambda pair: kernel_seconds(pair[1]))


def copy_launch(size: int) -> Launch:
    """A copy that reads one half of `size` bytes, and writes the other."""
    source, target = cupy.zeros((2, size // 2), np.uint8)
    return partial(target.data.copy_from_device_async, source.data, source.nbytes)


def cuda_c_launch(case: Case, arrays: Sequence[cupy.ndarray]) -> tuple[Grid, Launch]:
    kernel = _raw_kernel(from_opencl.translate(case.opencl, case.defines))
    return at_best_block_size(
        case, lambda grid: partial(kernel, *grid, tuple(arrays)), kernel.max_threads_per_block
    )


@cache
def _delay() -> cupy.RawKernel:
    return _raw_kernel(from_opencl.DELAY)


def _raw_kernel(source: str) -> cupy.RawKernel:
    cubin, _ = from_opencl.compile_cuda_c(source, f"sm_{cupy.cuda.Device().compute_capability}")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "run.cubin")).write_bytes(cubin)
        kernel = cupy.RawModule(path=str(path)).get_function("run")
        kernel.compile()  # Loads the file while it exists.
    return kernel
