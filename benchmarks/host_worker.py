"""Serves a `Child` with a peer that runs on NumPy arrays: python -m benchmarks.host_worker warp."""

import importlib
import os
import sys
from importlib.metadata import packages_distributions, version

from benchmarks.case import checked_on_host
from benchmarks.cases import CASES
from benchmarks.children import serve
from benchmarks.timing import Turn, warm_turn

# What a kernel's source may name, and each peer lacks.
_MISSING = {"warp": {"kapi"}, "taichi": {"kapi", "erf"}}


class Worker:
    _turn: Turn

    def __init__(self, library: str) -> None:
        self._library = library
        self._translator = importlib.import_module(f"benchmarks.translate.to_{library}")

    def versions(self) -> dict[str, str]:
        return {name: version(name) for name in packages_distributions()[self._library]}

    def load(self, name: str) -> bool:
        """Compiles and checks a case, for `turn` to time. False if the peer cannot express it."""
        case = CASES[name]
        lacking = _MISSING[self._library].intersection(case.kernel.__code__.co_names)
        if lacking or self._library in case.not_for:
            return False
        self._arrays = arrays = case.arrays()
        expected = case.reference(*arrays)
        launch = self._translator.launch_of(case, arrays)
        checked_on_host(self._library, launch, arrays, expected, case.may_differ)
        self._turn = warm_turn(launch)
        return True

    def turn(self) -> float:
        return self._turn()


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Warp and Taichi print as they start and compile.
    serve(Worker(sys.argv[1]), replies)
