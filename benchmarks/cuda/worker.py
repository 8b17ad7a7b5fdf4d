"""Serves a `Child`: python -m benchmarks.cuda.worker NAME, for a module of `contestants`."""

import importlib
import os
import sys
from functools import partial
from importlib.metadata import version
from types import ModuleType

import numpy as np

from benchmarks.cases import CASES
from benchmarks.children import serve
from benchmarks.cuda.contestants import FACTOR, SMALL
from benchmarks.cuda.device import checked, kernel_seconds, launch_seconds, to_device
from benchmarks.timing import SAMPLES_PER_TURN, Turn

CALLS = 500


class Worker:
    _turn: Turn

    def __init__(self, contestant: ModuleType) -> None:
        self._contestant = contestant

    def versions(self) -> dict[str, str]:
        return {name: version(name) for name in (self._contestant.PACKAGE, "numba", "llvmlite")}

    def load(self, name: str) -> None:
        """Compiles and checks a case. `turn` then gives its time on the card."""
        case = CASES[name]
        host = case.arrays()
        arrays = to_device(host)
        launch = self._contestant.case_launch(case, arrays)
        checked(self._contestant.PACKAGE, launch, arrays, case.reference(*host), case.may_differ)
        self._turn = partial(kernel_seconds, launch)

    def load_triad(self) -> None:
        """Compiles and checks a tiny kernel. `turn` then gives the host's time for its launch."""
        a, b = np.random.default_rng(0).random((2, SMALL), np.float32)
        arrays = to_device([a, b, np.zeros_like(a)])
        launch = self._contestant.triad_launch(*arrays)
        checked(self._contestant.PACKAGE, launch, arrays, [a + FACTOR * b])
        self._turn = lambda: min(launch_seconds(launch, CALLS) for _ in range(SAMPLES_PER_TURN))

    def turn(self) -> float:
        return self._turn()

    def compile(self, source: str) -> float:
        """Seconds from a new function `run(item, a)` to its first result."""
        (array,) = to_device([np.ones(SMALL, np.float32)])
        seconds = launch_seconds(self._contestant.first_launch(source, array), calls=1)
        if (array.get() == 1).any():
            raise AssertionError("the kernel left its array untouched")
        return seconds


if __name__ == "__main__":
    # The driver would otherwise find the machine code of an earlier run's kernels on disk.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    serve(Worker(importlib.import_module(f"benchmarks.cuda.contestants.{sys.argv[1]}")))
