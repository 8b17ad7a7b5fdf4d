"""Run a function under `dpjit` on the device's arrays, and as plain Python on NumPy's."""

import importlib
import warnings
from types import FunctionType

import numpy as np

import numba_ext as nx
from tests.device import DEVICE, LIBRARIES, to_host
from tests.device import xp as LIBRARY


def library():
    """The module itself, as a user's function would find it among its globals."""
    return importlib.import_module(LIBRARIES[DEVICE])


def offloaded(function):
    """The function sees the device's library as `xp`."""
    namespace = function.__globals__ | {"xp": library()}
    copy = FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return nx.dpjit(copy)


def placed(args, copy=None):
    return [
        (copy or LIBRARY.array)(each) if isinstance(each, np.ndarray) else each for each in args
    ]


def fetched(value):
    if isinstance(value, tuple | list):
        return [fetched(each) for each in value]
    return to_host(value) if isinstance(value, LIBRARY.ndarray) else value


def assert_same(actual, expected, tolerance=1e-6):
    if isinstance(expected, tuple | list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(expected, np.ndarray | np.generic):
        actual = np.asarray(actual)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind in "fc":
            np.testing.assert_allclose(actual, expected, tolerance, tolerance)
        else:
            np.testing.assert_array_equal(actual, expected)
    else:
        assert (type(actual), actual) == (type(expected), expected)


def check(function, *args, tolerance=1e-6):
    """Compares the results and the arguments afterwards. Returns the launches' names."""
    on_host, on_device = placed(args, np.array), placed(args)
    with np.errstate(all="ignore"):
        expected = function(*on_host)
    with nx.profile() as launches, warnings.catch_warnings(action="error", category=RuntimeWarning):
        actual = offloaded(function)(*on_device)
    assert_same(fetched([actual, on_device]), [expected, on_host], tolerance)
    return [launch.name for launch in launches]


def kinds(function, *args):
    return [note.kind for note in offloaded(function).inspect_offload(*placed(args))]
