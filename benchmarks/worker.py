"""Serves a `Child`: python -m benchmarks.worker LIBRARY, with numba_ext or numba_dpex."""

import importlib
import sys
from types import ModuleType
from typing import Any

import dpctl
import dpnp
import numba
import numpy as np

from benchmarks.case import python_launch
from benchmarks.cases import CASES
from benchmarks.children import serve
from benchmarks.device import checked, to_device
from benchmarks.timing import Turn, seconds_for, warm_turn
from benchmarks.translate import to_dpex


class Worker:
    _turn: Turn

    def __init__(self, library: ModuleType) -> None:
        self._library, self._items = library, 64

    def versions(self) -> dict[str, str]:
        modules = (self._library, numba, dpctl, dpnp)
        driver = {"driver": dpctl.SyclDevice().driver_version}
        return {module.__name__: module.__version__ for module in modules} | driver

    def load(self, name: str) -> bool:
        """Compiles and checks a case for numba-dpex, for `turn` to time."""
        case = CASES[name]
        host = case.arrays()
        arrays = to_device(host)
        launch = python_launch(self._library, case, arrays, to_dpex.kernel_function(case, host))
        checked(self._library.__name__, launch, arrays, case.reference(*host), case.may_differ)
        self._turn = warm_turn(launch)
        return True

    def turn(self) -> float:
        return self._turn()

    def resize(self, items: int) -> None:
        """Sets the range of the kernels that `compile` launches."""
        self._items = items

    def compile(self, source: str, *scalars: float) -> float:
        """Seconds from a new function `run(item, a, *scalars)` to its first result."""
        namespace: dict[str, Any] = {"nx": self._library, "TABLE": np.ones(64, np.float32)}
        exec(source, namespace)
        (array,) = to_device([np.ones(self._items, np.float32)])
        library = self._library

        def first_launch() -> None:
            kernel = library.kernel(namespace["run"])
            library.call_kernel(kernel, library.Range(array.size), array, *scalars)

        seconds = seconds_for(first_launch)
        if (dpnp.asnumpy(array) == 1).any():
            raise AssertionError("the kernel left its array untouched")
        return seconds


if __name__ == "__main__":
    serve(Worker(importlib.import_module(sys.argv[1])))
