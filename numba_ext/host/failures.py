"""Carrying a Python exception out through compiled frames.

Those frames, and their `except` clauses, know only exceptions that are fixed when compiling.
So the real one is set aside, and a stand-in raises it when Numba returns to Python.
"""

import sys
import threading
from types import TracebackType
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from numba_ext.host.boxing import Boxer

# By thread. A `threading.local` would not do: Numba's workers get a new one with every call.
_set_aside: dict[int, BaseException] = {}


class _StandIn(Exception):  # noqa: N818
    def __init__(self) -> None:
        error = _set_aside.pop(threading.get_ident())
        if sys._getframe().f_back is None:  # A worker of a prange, whose errors Numba drops.
            sys.excepthook(type(error), error, error.__traceback__)
        try:
            raise error
        finally:
            del error  # Its traceback has this frame, and a cycle would delay freeing arrays.


def _keep(_: type, error: BaseException, traceback: TracebackType | None = None) -> None:
    _set_aside[threading.get_ident()] = error.with_traceback(traceback)


def _raise() -> None:
    raise _StandIn


def set_aside(boxer: Boxer) -> None:
    """Take Python's pending exception, while the GIL is held."""
    api, builder = boxer.api, boxer.builder
    in_try = boxer.context.call_conv.check_try_status(builder).in_try
    with builder.if_else(in_try) as (is_caught, is_raised):
        with is_caught:
            api.err_clear()
        with is_raised:
            slots = [api.alloca_obj() for _ in range(3)]
            api.err_fetch(*slots)
            signature = ir.FunctionType(ir.VoidType(), [each.type for each in slots])
            name = "PyErr_NormalizeException"
            builder.call(cgutils.get_or_insert_function(builder.module, signature, name), slots)
            # A null traceback ends the list of arguments.
            api.decref(boxer.call(_keep, [builder.load(each) for each in slots]))


def propagate(context: Any, builder: ir.IRBuilder) -> None:
    """Leave the function, or in a `try` go on to its `except`."""
    context.compile_internal(builder, _raise, types.none(), [])
