"""Serves a `Child`: python -m benchmarks.features.worker LIBRARY."""

import importlib
import os
import sys
from types import ModuleType

import numpy as np

from benchmarks.children import serve
from benchmarks.features.programs import PROGRAMS
from benchmarks.timing import warm_turn


class Worker:
    def __init__(self, kernels: ModuleType) -> None:
        self._kernels = kernels

    def load(self, name: str, spelling: str, size: int) -> bool:
        """Compiles and checks a program, for `turn` to time. False if this library lacks it."""
        if not (kernel := getattr(self._kernels, name + spelling, None)):
            return False
        program = PROGRAMS[name]
        self._arrays = program.arrays(np.random.default_rng(0), size)
        expected = program.expected(*self._arrays)
        launch = self._kernels.prepare(kernel, self._arrays)
        launch()
        actual, wanted = (
            x.view("f4") if x.dtype.names else x for x in (self._arrays[-1], expected)
        )
        scale = np.abs(wanted, dtype=float).mean()
        np.testing.assert_allclose(actual, wanted, program.tolerance, 1e-3 * scale)
        np.testing.assert_allclose(np.abs(actual, dtype=float).mean(), scale, 0.05)
        self._turn = warm_turn(launch)
        return True

    def turn(self) -> float:
        return self._turn()


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Warp and Taichi print as they start and compile.
    serve(Worker(importlib.import_module(f"benchmarks.features.with_{sys.argv[1]}")), replies)
