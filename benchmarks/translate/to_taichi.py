"""A kernel for Taichi on the CPU, with its defaults: fast maths, and no bounds checks."""

import ast
from functools import partial

import taichi as ti

from benchmarks.case import Arrays, Case, Launch
from benchmarks.translate import source
from benchmarks.translate.source import text

ti.init(arch=ti.cpu)


def launch_of(case: Case, arrays: Arrays) -> Launch:
    function = source.specialised(case, arrays, real="ti.{dtype}({value})")
    by_name = source.named(function, arrays)
    source.make_atomic(function, case.shared, "ti.atomic_add({array}[{index}], {value})")
    source.name_ids(function)
    source.expand_updates(function)
    source.rewrite(function, partial(_in_taichi, by_name))
    ids = ", ".join(f"id_{dimension}" for dimension in case.id_order)
    source.wrap_in_loop(function, f"for {ids} in ti.ndrange{case.ordered_items}")
    for parameter in function.args.args:
        parameter.annotation = ast.parse("ti.types.ndarray()", mode="eval").body
    kernel = ti.kernel(source.define(function, {"ti": ti}))
    return partial(kernel, *(array.T if _is_fortran(array) else array for array in arrays))


def _is_fortran(array) -> bool:
    """Taichi would copy such an array at each launch, so it gets the transpose."""
    return not array.flags.c_contiguous


def _in_taichi(arrays: dict, node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(ast.Name("math"), name):
            return f"ti.{name}"
        case ast.Subscript(ast.Name(array), ast.Tuple(indices)) if _is_fortran(arrays[array]):
            return f"{array}[{text(ast.Tuple(indices[::-1]))}]"
        case ast.For(ast.Name(name), ast.Call(_, [start, stop, step])) if text(step) == "-1":
            node.iter = ast.parse(f"range(-({text(start)}), -({text(stop)}))", mode="eval").body
            node.target = ast.Name(f"minus_{name}")
            node.body[:0] = ast.parse(f"{name} = -minus_{name}").body
    return None
