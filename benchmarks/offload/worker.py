"""Checks and times one contestant. As a `Child`: python -m benchmarks.offload.worker COMPILER."""

import importlib
import os
import signal
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from types import ModuleType
from typing import Any

import numba
import numpy as np

from benchmarks.children import serve
from benchmarks.offload.program import Function, Outcome, Program, check, copied
from benchmarks.offload.programs import PROGRAMS
from benchmarks.timing import best_of_turn, seconds_for


class Worker:
    """`build` gives the function to time for a program, on the arrays of `xp`."""

    def __init__(self, xp: ModuleType, build: Callable[[Program], Function], dtypes: bool) -> None:
        self._xp = xp
        self._build = cache(lambda name: build(PROGRAMS[name]))
        self._dtypes = dtypes

    def load(self, name: str, size: str) -> str | None:
        """Compiles and checks a program, for `turn` to time. Returns what went wrong."""
        xp = self._xp
        arguments, expected = _example(name, size)
        self._arguments = copied(arguments, xp.array)
        self._wait = _waiter(xp, self._arguments)
        names = PROGRAMS[name].function.__code__.co_varnames
        self._overwritten = [
            (array, xp.array(start))
            for parameter, start, array in zip(names, arguments, self._arguments, strict=False)
            if parameter in expected and start.tobytes() != expected[parameter].tobytes()
        ]
        try:
            self._function = self._build(name)
            self._wait()
            to_host = getattr(xp, "asnumpy", np.array)
            actual = PROGRAMS[name].outcome(self._function, self._arguments, to_host)
            check(actual, expected, self._dtypes)
        except Exception as error:
            return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        return None

    def turn(self) -> float:
        return best_of_turn(self._sample)

    def _sample(self) -> float:
        """Every call starts from the arguments that were checked."""
        for array, start in self._overwritten:
            array[...] = start
        self._wait()
        return seconds_for(self._call)

    def _call(self) -> None:
        self._function(*self._arguments)
        self._wait()


class ExpendableWorker(Worker):
    """Its process ends if a request hangs."""

    PATIENCE_SECONDS = 60

    def load(self, name: str, size: str) -> str | None:
        return self._in_time(super().load, name, size)

    def turn(self) -> float:
        return self._in_time(super().turn)

    def _in_time(self, method: Function, *args: str) -> Any:
        signal.alarm(self.PATIENCE_SECONDS)
        result = method(*args)
        signal.alarm(0)
        return result


@lru_cache(maxsize=1)
def _example(name: str, size: str) -> tuple[tuple[Any, ...], Outcome]:
    program = PROGRAMS[name]
    arguments = program.arguments(size)
    return arguments, program.outcome(program.in_numpy, copied(arguments, np.array))


def _waiter(xp: ModuleType, arguments: tuple[Any, ...]) -> Callable[[], object]:
    if xp.__name__ == "dpnp":
        return next(each for each in arguments if not np.isscalar(each)).sycl_queue.wait
    return xp.cuda.runtime.deviceSynchronize if xp.__name__ == "cupy" else lambda: None


def _other_compiler(name: str) -> Worker:
    """These widen float32 where it meets a Python float, so their dtypes are not checked."""
    if name == "njit":
        # Unbound threads can wake on one core and spin there, at milliseconds for each loop.
        os.environ.setdefault("OMP_PROC_BIND", "true")
        xp, decorate = np, numba.njit(parallel=True, cache=True)
    else:
        decorate = importlib.import_module("numba_dpex").dpjit
        xp = importlib.import_module("dpnp")
    return ExpendableWorker(xp, lambda program: program.on(xp, decorate), dtypes=False)


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # A driver may print as it fails.
    serve(_other_compiler(sys.argv[1]), replies)
