"""Times `dpjit` beside the plain array library, other compilers and hand-written kernels.

A program with a loop over elements also runs at the tiny size, along with the small one. Only there
is it timed in the plain library, which launches a kernel for each operation on an element.
Numba needs SciPy for matrix products.
"""

import argparse
import importlib
import sys
from contextlib import ExitStack, closing, suppress
from typing import Any

import numba_ext as nx
from benchmarks.children import Child
from benchmarks.offload.by_hand import BY_HAND
from benchmarks.offload.program import SIZES
from benchmarks.offload.programs import PROGRAMS
from benchmarks.offload.table import OURS, Row, print_results
from benchmarks.offload.worker import Worker
from benchmarks.report import quantity
from benchmarks.timing import progress, typical_in_turn

LIBRARIES = {"sycl": "dpnp", "cuda": "cupy"}


class Remote:
    """A `Worker` in another process, which is started again after a crash or a hang."""

    def __init__(self, interpreter: str, compiler: str) -> None:
        self._command = interpreter, compiler, "benchmarks.offload.worker"
        self._stack = ExitStack()
        self._child: Child | None = None
        self._failed: set[str] = set()

    def load(self, name: str, size: str) -> str | None:
        if name in self._failed:  # A refusal takes seconds, and no cache remembers it.
            return "it failed at a smaller size"
        self._child = self._child or self._stack.enter_context(Child(*self._command))
        if problem := self._ask("load", name, size, otherwise="it crashed or hung"):
            self._failed.add(name)
        return problem

    def turn(self) -> float:
        return self._ask("turn", otherwise=0.0)

    @property
    def is_alive(self) -> bool:
        return self._child is not None

    def close(self) -> None:
        self._child = None
        with suppress(BrokenPipeError):
            self._stack.close()

    def _ask(self, *request: str, otherwise: object) -> Any:
        try:
            return self._child.call(*request) if self._child else otherwise
        except (ChildProcessError, BrokenPipeError):
            self.close()
            return otherwise


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.offload", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=list(PROGRAMS), default=list(PROGRAMS), metavar="NAME")
    add("--sizes", nargs="+", choices=SIZES, default=["small", "large"])
    add("--peer", metavar="INTERPRETER", help="a Python with numba-dpex")
    add("--device", choices=list(LIBRARIES), default="sycl")
    add("--without", nargs="+", choices=["njit", "library", "kernel"], default=[])
    add("--rounds", type=int, default=5, help="turns per contestant (default: 5)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.peer and options.device == "cuda":
        parser.error("numba-dpex does not run on NVIDIA cards")
    return options


def contestants(options: argparse.Namespace, stack: ExitStack) -> dict[str, Worker | Remote]:
    xp = importlib.import_module(LIBRARIES[options.device])
    workers: dict[str, Worker | Remote] = {}
    workers[OURS] = Worker(xp, lambda program: program.on(xp, nx.dpjit), dtypes=True)
    if "library" not in options.without:
        workers[xp.__name__] = Worker(xp, lambda program: program.on(xp), dtypes=False)
    if "njit" not in options.without:
        workers["njit(parallel=True)"] = stack.enter_context(
            closing(Remote(sys.executable, "njit"))
        )
    if options.peer:
        workers["numba-dpex"] = stack.enter_context(closing(Remote(options.peer, "numba_dpex")))
    if "kernel" not in options.without:
        workers["kernel"] = Worker(xp, lambda program: BY_HAND[program.function.__name__], True)
    return workers


def sizes_of(name: str, chosen: list[str]) -> list[str]:
    adds_tiny = "small" in chosen and PROGRAMS[name].style != "arrays"
    return [size for size in SIZES if size in chosen or (size == "tiny" and adds_tiny)]


def takes_part(who: str, name: str, size: str) -> bool:
    if who in LIBRARIES.values():
        return size == "tiny" or PROGRAMS[name].style == "arrays"
    return who == OURS or (size != "tiny" and (who != "kernel" or name in BY_HAND))


def measure(name: str, size: str, workers: dict[str, Worker | Remote], rounds: int) -> Row:
    progress(f"{name}, {size}")
    turns = {}
    for who, worker in workers.items():
        if not takes_part(who, name, size):
            continue
        if problem := worker.load(name, size):
            progress(f"  {who}: {problem}")
        else:
            turns[who] = worker.turn
    seconds = typical_in_turn(turns, rounds)
    for who in turns:
        if isinstance(worker := workers[who], Remote) and not worker.is_alive:
            progress(f"  {who}: it crashed or hung")
            del seconds[who]
    progress("  " + ", ".join(f"{who} {quantity(each, 's')}" for who, each in seconds.items()))
    return Row(name, size, seconds)


def main() -> None:
    options = parse_options()
    with ExitStack() as stack:
        workers = contestants(options, stack)
        rows = [
            measure(name, size, workers, options.rounds)
            for name in options.only
            for size in sizes_of(name, options.sizes)
        ]
    print_results(rows, [who for who in workers if who != OURS])
    if failed := {row.name: None for row in rows if OURS not in row.seconds}:
        sys.exit(f"{OURS} failed on {', '.join(failed)}")


if __name__ == "__main__":
    main()
