"""What a launch costs, apart from its kernel's arithmetic."""

import math
import warnings
from collections.abc import Iterator
from functools import partial

import dpctl
import dpnp
import numpy as np

import numba_ext as nx
from benchmarks import opencl
from benchmarks.case import Arrays, Launch, checked_on_host
from benchmarks.device import checked, to_device
from benchmarks.results import ON_NUMPY, OPENCL, OURS, Figure, Settings
from benchmarks.timing import progress, turn_of, typical_in_turn

SMALL = (64,)
FACTOR = 3
CALLS = 500
VARIANTS = 500
COMPLETE = dpctl.event_status_type.complete

TRIAD_IN_C = """
kernel void run(global const float *restrict a, global const float *restrict b,
                global float *restrict c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + FACTOR * b[i];
}
"""


@nx.kernel
def triad(item, a, b, c, factor: nx.constexpr):
    i = item.get_id(0)
    c[i] = a[i] + factor * b[i]


@nx.kernel
def triad_2d(item, a, b, c, factor: nx.constexpr):
    i, j = item.get_id(0), item.get_id(1)
    c[i, j] = a[i, j] + factor * b[i, j]


def launch_repeatedly(a, b, c):
    for _ in range(CALLS):
        nx.call_kernel(triad, nx.Range(a.shape[0]), a, b, c, FACTOR)


def awkward_ranges(settings: Settings) -> Iterator[Figure]:
    for name, kernel, awkward, neighbour in (
        ("Prime range 1,048,573 over 1,048,576", triad, (1_048_573,), (1_048_576,)),
        ("Range 1009 x 1013 over 1008 x 1024", triad_2d, (1009, 1013), (1008, 1024)),
    ):
        launches = (_triad_launch(kernel, shape) for shape in (awkward, neighbour))
        first, second = _time_pair(*launches, settings, calls=10)
        scaled = second * math.prod(awkward) / math.prod(neighbour)
        yield Figure(f"{name}, item for item", first, scaled)


def warm_launch(settings: Settings) -> Iterator[Figure]:
    arrays, expected = _triad_data(SMALL)
    kernel = opencl.build(TRIAD_IN_C, {"FACTOR": FACTOR}, arrays[0].sycl_queue)
    bare = opencl.bare_launch(kernel, arrays, SMALL)
    start = partial(arrays[0].sycl_queue.submit_async, *bare.args)

    def polled() -> None:
        event = start()
        while event.execution_status is not COMPLETE:
            pass

    host = [dpnp.asnumpy(array) for array in arrays]
    on_numpy = partial(nx.call_kernel, triad, nx.Range(*SMALL), *host, FACTOR)
    launches = {
        OURS: _triad_launch(triad, SMALL),
        ON_NUMPY: checked_on_host(ON_NUMPY, on_numpy, host, expected),
        OPENCL: checked(OPENCL, bare, arrays, expected),
        "polled": checked(OPENCL, polled, arrays, expected),
    }
    turns = {who: turn_of(launch, CALLS) for who, launch in launches.items()}
    times = typical_in_turn(turns, settings.rounds)
    yield Figure("Warm call_kernel over a bare SyclQueue.submit", times[OURS], times[OPENCL])
    yield Figure("The same on NumPy arrays", times[ON_NUMPY], times[OPENCL])
    yield Figure("Warm call_kernel over a bare submission, polled", times[OURS], times["polled"])


def many_variants(settings: Settings) -> Iterator[Figure]:
    crowded, alone = nx.kernel(triad.py_func), nx.kernel(triad.py_func)
    arrays, _ = _triad_data(SMALL)
    warnings.simplefilter("ignore", nx.RecompileWarning)
    # The timed variant is neither the first nor the last to be compiled.
    for done, offset in enumerate(range(-VARIANTS // 2, VARIANTS // 2), 1):
        nx.call_kernel(crowded, nx.Range(*SMALL), *arrays, FACTOR + offset)
        if done % 100 == 0:
            progress(f"  compiled {len(crowded.signatures)} of {VARIANTS}")
    times = _time_pair(_triad_launch(crowded, SMALL), _triad_launch(alone, SMALL), settings, CALLS)
    yield Figure(f"Launch with {VARIANTS} variants cached over with one", *times)


def compiled_loop(settings: Settings) -> Iterator[Figure]:
    arrays, expected = _triad_data(SMALL)
    compiled, interpreted = (
        checked(OURS, partial(loop, *arrays), arrays, expected)
        for loop in (nx.dpjit(launch_repeatedly), launch_repeatedly)
    )
    first, second = _time_pair(compiled, interpreted, settings, calls=1)
    name = "Launch from a dpjit loop over one from Python"
    yield Figure(name, first / CALLS, second / CALLS)


def _triad_data(shape: tuple[int, ...]) -> tuple[list[dpnp.ndarray], Arrays]:
    a, b = np.random.default_rng(0).random((2, *shape), np.float32)
    return to_device([a, b, np.zeros_like(a)]), [a + FACTOR * b]


def _triad_launch(kernel: object, shape: tuple[int, ...]) -> Launch:
    arrays, expected = _triad_data(shape)
    launch = partial(nx.call_kernel, kernel, nx.Range(*shape), *arrays, FACTOR)
    return checked(OURS, launch, arrays, expected)


def _time_pair(a: Launch, b: Launch, settings: Settings, calls: int) -> tuple[float, float]:
    times = typical_in_turn({"a": turn_of(a, calls), "b": turn_of(b, calls)}, settings.rounds)
    return times["a"], times["b"]
