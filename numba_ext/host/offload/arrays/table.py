"""The functions, methods and operators that are fused, each with what records it."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from numba_ext.host.offload.arrays import creation, elementwise, reductions, subscripts
from numba_ext.host.offload.arrays.libraries import ArrayLibrary, Unfusable
from numba_ext.host.offload.code import regions
from numba_ext.target import registry
from numba_ext.target.builtins.arrays.elementwise import UFUNCS_OF_OPERATORS

# Takes the trace, then the call's arguments.
Recorder = Callable[..., Any]


def _is_compiled(ufunc: Any) -> bool:
    is_simple = isinstance(ufunc, np.ufunc) and ufunc.nout == 1 and not ufunc.signature
    return is_simple and bool(registry.lookup(registry.OnArrays(ufunc)))


_UFUNCS = {name: each for name, each in vars(np).items() if _is_compiled(each)}
_REDUCTIONS: dict[str, Recorder] = {
    "sum": partial(reductions.accumulate, np.add),
    "prod": partial(reductions.accumulate, np.multiply),
    "min": partial(reductions.extreme, np.minimum),
    "max": partial(reductions.extreme, np.maximum),
    "any": partial(reductions.truth, np.logical_or),
    "all": partial(reductions.truth, np.logical_and),
    "argmin": partial(reductions.position, np.argmin),
    "argmax": partial(reductions.position, np.argmax),
    "mean": reductions.mean,
    "var": reductions.variance,
    "std": reductions.deviation,
}
_ALSO_METHODS: dict[str, Recorder] = {
    **_REDUCTIONS,
    "astype": creation.astype,
    "clip": elementwise.clip,
    "round": elementwise.rounded,
    "conj": partial(elementwise.call_ufunc, np.conjugate),
}
_ONLY_PYTORCHS: dict[str, Recorder] = {
    "clamp": elementwise.clip,
    "clone": creation.copy,
    "amin": _REDUCTIONS["min"],
    "amax": _REDUCTIONS["max"],
}
_FILLS = {"zeros": 0, "ones": 1, "empty": None}
_FUNCTIONS: dict[str, Recorder] = {
    **{name: partial(elementwise.call_ufunc, ufunc) for name, ufunc in _UFUNCS.items()},
    **{f"{name}_like": partial(creation.constant_like, value) for name, value in _FILLS.items()},
    **{
        f"{module}{name}": elementwise.like_exp(getattr(math, name))
        for module in ("", "special.", "scipy.special.")
        for name in ("erf", "erfc")
    },
    **_ALSO_METHODS,
    **_ONLY_PYTORCHS,
    "copy": creation.copy,
    "count_nonzero": reductions.count_nonzero,
    "full_like": creation.full_like,
    "outer": elementwise.outer,
    "where": elementwise.where,
}
_METHODS: dict[str, Recorder] = {
    **_ALSO_METHODS,
    "copy": creation.copy_in_c_order,
    "fill": subscripts.fill,
}

OPERATORS: dict[Any, Recorder] = {}
for _function, _ufunc in UFUNCS_OF_OPERATORS.items():
    if _ufunc.nout == 1 and _function is not pow:
        OPERATORS[_function] = partial(elementwise.call_ufunc, _ufunc)
    if _in_place := getattr(operator, f"i{_function.__name__.rstrip('_')}", None):
        OPERATORS[_in_place] = partial(elementwise.update, _ufunc)
STORES = (operator.setitem, regions.set_fixed)
_TAKE_ANY_FLOAT = {*OPERATORS, *STORES} - {operator.pow, operator.ipow}


def takes_any_float(function: Any) -> bool:
    """Whether a float among its operands only becomes an argument of the kernel."""
    return any(function is each for each in _TAKE_ANY_FLOAT)


# What stands for a library's function if it is given only numbers.
ON_NUMBERS: dict[str, Any] = {
    **_UFUNCS,
    "where": lambda *args: np.array(np.where(*args))[()],
    "clip": np.clip,
}


@cache
def recorder_of_ufunc_method(ufunc_name: str, method: str) -> Recorder:
    if method != "outer" or ufunc_name not in _UFUNCS:
        raise Unfusable
    return partial(elementwise.call_outer, _UFUNCS[ufunc_name])


@cache
def methods_of(library: ArrayLibrary) -> dict[str, Recorder]:
    """PyTorch also has a method for each of its functions of elements."""
    known = _METHODS if library.follows_numpy else _FUNCTIONS
    return {
        name: recorder
        for name, recorder in known.items()
        if name not in library.differs and hasattr(library.array_class, name) and name != "where"
    }


@cache
def functions_of(library: ArrayLibrary | None) -> dict[int, tuple[str, Recorder]]:
    """The name and the recorder for the `id` of each function of a library, or of NumPy."""
    known = dict(_FUNCTIONS)
    if library:
        known |= {
            name: partial(creation.constant, value, library) for name, value in _FILLS.items()
        }
        known["full"] = partial(creation.full, library)
    return {
        id(function): (name, known[name])
        for name, function in _members(library.module if library else np, known)
        if not (library and name in library.differs)
    }


def _members(module: Any, names: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Those that it has loaded. To ask for another may import much, or warn."""
    for name in names:
        path = name.split(".")
        if found := reduce(lambda x, part: getattr(x, "__dict__", {}).get(part), path, module):
            yield name, found
