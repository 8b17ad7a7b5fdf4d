"""A kernel for numba-dpex, whose language lacks only the atomic `+=`."""

from collections.abc import Callable

from benchmarks.case import Arrays, Case
from benchmarks.translate import source

_ATOMIC_ADD = "kapi.AtomicRef({array}, {index}).fetch_add({array}.dtype.type({value}))"


def kernel_function(case: Case, arrays: Arrays) -> Callable[..., None]:
    function = source.specialised(case, arrays)
    source.make_atomic(function, case.shared, _ATOMIC_ADD)
    return source.define(function, {})
