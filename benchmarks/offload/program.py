"""A program that is written once, for every array library and compiler.

A program's module imports NumPy as `xp`, and `Program.on` makes a copy of the function that sees
another library by that name. Numba's `prange` is `range` in plain Python, so it serves everyone.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

SIZES = ("tiny", "small", "large")
PROGRAMS: dict[str, "Program"] = {}

# How far a result may be from NumPy's, as a share of its size. Sums may be in any order.
TOLERANCES = {"float32": 2e-4, "float64": 1e-9}

Function = Callable[..., Any]
Outcome = dict[str, np.ndarray]
"""What a call returned, and its array arguments afterwards, on the host and by name."""


def undecorated(function: Function) -> Function:
    return function


@dataclass(frozen=True)
class Program:
    function: FunctionType
    make_arguments: Callable[..., tuple[Any, ...]]
    """Takes a random generator, then the numbers of a size."""
    sizes: Mapping[str, tuple[int, ...]]
    style: str
    """"arrays" for NumPy's style, "prange" or "serial" for a loop over elements."""
    in_numpy: Function
    """The same effect, at a speed that can check the large size."""

    @property
    def helpers(self) -> list[str]:
        return _helpers(self.function)

    def arguments(self, size: str) -> tuple[Any, ...]:
        return self.make_arguments(np.random.default_rng(0), *self.sizes[size])

    def on(self, xp: Any, decorate: Function = undecorated) -> Function:
        """The function for the array library `xp`, with `decorate` on it and on its helpers."""
        return _rebound(self.function, xp, decorate)

    def outcome(
        self, function: Function, arguments: tuple[Any, ...], to_host: Function = np.array
    ) -> Outcome:
        returned = function(*arguments)
        results = returned if isinstance(returned, tuple) else [returned] * (returned is not None)
        named = {f"result {position}": each for position, each in enumerate(results)}
        parameters = zip(self.function.__code__.co_varnames, arguments, strict=False)
        named |= {name: each for name, each in parameters if not np.isscalar(each)}
        return {
            name: np.array(each) if np.isscalar(each) else to_host(each)
            for name, each in named.items()
        }


def program(
    make_arguments: Function,
    *,
    style: str = "arrays",
    in_numpy: Function | None = None,
    **sizes: tuple[int, ...],
) -> Function:
    """Adds a function to `PROGRAMS`."""

    def register(function: FunctionType) -> FunctionType:
        entry = Program(function, make_arguments, sizes, style, in_numpy or function)
        PROGRAMS[function.__name__] = entry
        return function

    return register


def copied(arguments: tuple[Any, ...], copy: Function) -> tuple[Any, ...]:
    return tuple(each if np.isscalar(each) else copy(each) for each in arguments)


def check(actual: Outcome, expected: Outcome, dtypes: bool = True) -> None:
    """Raises unless integers are equal, and floats are equal up to rounding."""
    np.testing.assert_equal(list(actual), list(expected))
    for name, wanted in expected.items():
        found = actual[name]
        np.testing.assert_equal(found.shape, wanted.shape, f"the shape of {name}")
        if dtypes:
            np.testing.assert_equal(found.dtype, wanted.dtype, f"the dtype of {name}")
        if not np.array_equal(found, wanted, equal_nan=True):
            tolerance = TOLERANCES.get(wanted.real.dtype.name, 0)
            floor = tolerance * np.abs(wanted).mean()
            np.testing.assert_allclose(found, wanted, tolerance, floor, False, err_msg=name)


def _helpers(function: FunctionType) -> list[str]:
    known = function.__globals__
    return [name for name in function.__code__.co_names if type(known.get(name)) is FunctionType]


def _rebound(function: FunctionType, xp: Any, decorate: Function) -> Function:
    known = function.__globals__
    helpers = {name: _rebound(known[name], xp, decorate) for name in _helpers(function)}
    return decorate(FunctionType(function.__code__, known | helpers | {"xp": xp}))
