"""Whole programs under `dpjit`, on the device's arrays, against the same function on NumPy's."""

import numpy as np
import pytest

import numba_ext as nx
from benchmarks.offload.program import check, copied
from benchmarks.offload.programs import PROGRAMS
from tests.device import to_host
from tests.offload.compare import library


def in_plain_python(program, function):
    return program.outcome(function, copied(program.arguments("tiny"), np.array))


def check_on_device(program, function):
    """Compares the results, their dtypes and the arguments afterwards."""
    actual = program.outcome(function, copied(program.arguments("tiny"), library().array), to_host)
    check(actual, in_plain_python(program, program.function))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_what_numpy_gives(name):
    program = PROGRAMS[name]
    check_on_device(program, program.on(library(), nx.dpjit))


@pytest.mark.parametrize("name", [name for name, each in PROGRAMS.items() if each.helpers])
def test_helpers_need_no_decorator(name):
    program = PROGRAMS[name]
    check_on_device(program, nx.dpjit(program.on(library())))


@pytest.mark.parametrize(
    "name", [name for name, each in PROGRAMS.items() if each.in_numpy is not each.function]
)
def test_the_reference_for_large_sizes_agrees_with_the_loops(name):
    program = PROGRAMS[name]
    check(in_plain_python(program, program.in_numpy), in_plain_python(program, program.function))
