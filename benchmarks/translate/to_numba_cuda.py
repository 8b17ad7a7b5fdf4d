"""A kernel in numba-cuda's terms, so that it pays for no layer of ours."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from benchmarks.case import Case, LocalArray
from benchmarks.translate import source
from benchmarks.translate.source import text


def kernel_function(case: Case, arrays: Sequence[Any], cuda: ModuleType) -> Callable[..., None]:
    """`cuda` is `numba.cuda`."""
    function = source.specialised(case, arrays)
    source.make_atomic(function, case.shared, "cuda.atomic.add({array}, {index}, {value})")
    if not case.local_size:  # The grid is rounded up to whole blocks.
        beyond = " or ".join(f"item.get_id({d}) >= {count}" for d, count in enumerate(case.items))
        function.body[:0] = ast.parse(f"if {beyond}: return").body
    translate(function, case.id_order, case.local_arrays)
    return source.define(function, {"cuda": cuda})


def translate(
    function: ast.FunctionDef, id_order: Sequence[int], local_arrays: Sequence[LocalArray] = ()
) -> None:
    """The item goes, and the last parameters, which are local memory, become shared arrays."""
    parameters = function.args.args
    first_local = len(parameters) - len(local_arrays)
    for parameter, (shape, dtype) in zip(parameters[first_local:], local_arrays, strict=True):
        line = f"{parameter.arg} = cuda.shared.array({shape}, np.{dtype.__name__})"
        function.body[:0] = ast.parse(line).body
    function.args.args = parameters[1:first_local]
    source.rewrite(function, partial(_call_in_cuda, id_order[::-1]))


def _call_in_cuda(axes: Sequence[int], node: ast.AST) -> str | None:
    """`axes` has the dimensions that are CUDA's x, y and z."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return None
    match node.func.attr, node.args:
        case "get_id" | "get_global_id", [ast.Constant(d)]:
            ids = f"cuda.grid({len(axes)})"
            return ids if len(axes) == 1 else f"{ids}[{axes.index(d)}]"
        case "get_local_id", [ast.Constant(d)]:
            return f"cuda.threadIdx.{'xyz'[axes.index(d)]}"
        case "get_group_id", [ast.Constant(d)]:
            return f"cuda.blockIdx.{'xyz'[axes.index(d)]}"
        case "get_group", []:
            return "None"  # CUDA's calls take no group.
        case "group_barrier", _:
            return "cuda.syncthreads()"
        case "PrivateArray", args:
            return f"cuda.local.array({', '.join(map(text, args))})"
        case "fetch_add", args:  # Of `AtomicRef(array, index, ...)`.
            return f"cuda.atomic.add({', '.join(map(text, node.func.value.args + args))})"
    return None
