"""What compiling costs. Each measurement runs in a child, unaffected by earlier sections."""

import itertools
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial

import psutil

from benchmarks.children import Child
from benchmarks.results import OURS, PEER, Figure, Settings
from benchmarks.timing import progress, typical_in_turn

Program = tuple[str, *tuple[float, ...]]
"""The source of `run(item, a, ...)`, and the scalars that follow the array."""

SAMPLING_SECONDS = 0.01
MEMORY_RESOLUTION = 2**20
SCALING_REPEATS = 3
UNROLLED_COUNTS = 64, 256, 1024
PATIENCE_SECONDS = 20
MANY_ITEMS = 4099  # Enough for a launch to be worth tuning.

_unused_constants = itertools.count(2)  # No cache, not even the driver's, has seen the kernel.


def one_more_kernel(settings: Settings) -> Iterator[Figure]:
    if not settings.peer:
        progress("  skipped: needs --peer")
        return
    with Child(sys.executable, "numba_ext") as ours, Child(settings.peer, "numba_dpex") as peer:
        times = time_one_more_kernel(ours, peer, settings.rounds)
    name = "One more small kernel, to its first result, over numba-dpex's"
    yield Figure(name, *times)


def time_one_more_kernel(ours: Child, peer: Child, rounds: int) -> tuple[float, float]:
    turns = {OURS: partial(_compile_small, ours), PEER: partial(_compile_small, peer)}
    for first_kernel in turns.values():
        first_kernel()
    times = typical_in_turn(turns, rounds)
    return times[OURS], times[PEER]


def first_result(settings: Settings) -> Iterator[Figure]:
    if not settings.peer:
        progress("  skipped: needs --peer")
        return
    turns = {
        OURS: partial(_seconds_to_first_result, sys.executable, "numba_ext"),
        PEER: partial(_seconds_to_first_result, settings.peer, "numba_dpex"),
    }
    times = typical_in_turn(turns, settings.rounds)
    name = "Process start to first result, over numba-dpex's"
    yield Figure(name, times[OURS], times[PEER])


def scaling(settings: Settings) -> Iterator[Figure]:
    for what, program, count in (
        ("statements", _with_statements, 200),
        ("arguments", _with_arguments, 100),
        ("unrolled iterations", _with_unrolling, 200),
    ):
        repeats = range(min(settings.rounds, SCALING_REPEATS))
        costs = [(*_cost(program(10 * count)), *_cost(program(count))) for _ in repeats]
        seconds, memory, base_seconds, base_memory = map(min, zip(*costs, strict=True))
        name = f"{10 * count} {what} over {count}"
        yield Figure(f"Compile time, {name}", seconds, base_seconds)
        yield Figure(f"Compile memory, {name}", memory, base_memory, unit="B")


def unrolled_branches(settings: Settings) -> Iterator[Figure]:
    costs = {}
    for count in UNROLLED_COUNTS:
        costs[count] = seconds, _ = _cost(_with_branches(count), MANY_ITEMS)
        if seconds > PATIENCE_SECONDS:
            progress(f"  {count} took {seconds:.0f} s, so any larger count is skipped")
            break
    for fewer, more in itertools.pairwise(costs):
        name = f"{more} unrolled branches and gathers over {fewer}"
        yield Figure(f"Compile time, {name}", costs[more][0], costs[fewer][0])
        yield Figure(f"Compile memory, {name}", costs[more][1], costs[fewer][1], unit="B")


def _program(body: list[str], parameters: list[str] | None = None) -> Program:
    parameters = parameters or []
    lines = ["i = item.get_id(0)", "x = a[i]", *body, "a[i] = x"]
    header = f"def run({', '.join(['item', 'a', *parameters])}):"
    return "\n    ".join([header, *lines]), *[0.5] * len(parameters)


def _with_statements(count: int) -> Program:
    return _program([f"x = x * 0.5 + {k}" for k in range(count)])


def _with_arguments(count: int) -> Program:
    names = [f"s{k}" for k in range(count)]
    return _program([f"x += {name}" for name in names], names)


def _with_unrolling(count: int) -> Program:
    return _program([f"for k in nx.static_range({count}):", "    x = x * 0.5 + k"])


def _with_branches(count: int) -> Program:
    body = ["if x > k % 3:", "    x = x * 0.5 + TABLE[int(x) + k % 7]"]
    return _program([f"for k in nx.static_range({count}):", *(f"    {line}" for line in body)])


def _compile_small(child: Child) -> float:
    return float(child.call("compile", *_program([f"x = x * {next(_unused_constants)} + 1"])))


def _seconds_to_first_result(interpreter: str, library: str) -> float:
    start = time.perf_counter()
    with Child(interpreter, library, "benchmarks.first_result") as child:
        result = child.receive()
        seconds = time.perf_counter() - start
    if result != 3:
        raise AssertionError(f"{library} computed 1 + 2 as {result}")
    return seconds


def _cost(program: Program, items: int = 64) -> tuple[float, int]:
    """Seconds, and peak growth in bytes, for a process's second kernel, its helpers included."""
    with Child(sys.executable, "numba_ext") as child, ThreadPoolExecutor(1) as pool:
        child.call("resize", items)
        _compile_small(child)
        before = peak = _resident_bytes(child.pid)
        seconds = pool.submit(child.call, "compile", *program)
        while not seconds.done():
            wait([seconds], SAMPLING_SECONDS)
            peak = max(peak, _resident_bytes(child.pid))
        return seconds.result(), max(peak - before, MEMORY_RESOLUTION)


def _resident_bytes(pid: int) -> int:
    root = psutil.Process(pid)
    total = 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss  # A fork shares most of its pages.
    return total
