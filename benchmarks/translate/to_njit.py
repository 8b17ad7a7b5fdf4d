"""A kernel as a nest of loops under `njit(parallel=True)`, the outermost a `prange`."""

import ast
from collections.abc import Callable

import numba

from benchmarks.case import Arrays, Case, bound
from benchmarks.translate import source


def parallel_loop(case: Case, arrays: Arrays) -> Callable[..., None]:
    function = case.parallel_loop or loop_nest(case, arrays)
    return numba.njit(parallel=True)(bound(function, prange=numba.prange))


def loop_nest(case: Case, arrays: Arrays) -> Callable[..., None]:
    function = source.specialised(case, arrays)
    source.name_ids(function)
    source.rewrite(function, _private_array)
    for depth, dimension in reversed(list(enumerate(case.id_order))):
        counter = "range" if depth else "prange"
        source.wrap_in_loop(function, f"for id_{dimension} in {counter}({case.items[dimension]})")
    return source.define(function, {"prange": range})


def _private_array(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(ast.Name("kapi"), "PrivateArray"):
            return "np.empty"
    return None
