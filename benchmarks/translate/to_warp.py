"""A kernel for Warp, whose CPU device runs on one thread. Its language converts no types itself."""

import ast
from functools import partial

import warp as wp

from benchmarks.case import Arrays, Case, Launch
from benchmarks.translate import source
from benchmarks.translate.source import text


def launch_of(case: Case, arrays: Arrays) -> Launch:
    function = source.specialised(case, arrays, real="wp.{dtype}({value})")
    by_name, real = source.named(function, arrays), source.float_type(arrays)
    source.make_atomic(function, case.shared, "wp.atomic_add({array}, {index}, {value})")
    source.name_ids(function)
    source.expand_updates(function)
    source.rewrite(function, _split_assignment)
    source.rewrite(function, partial(_in_warp, by_name, real))
    ids = ", ".join(f"id_{dimension}" for dimension in case.id_order)
    function.body[:0] = ast.parse(f"{ids} = wp.tid()").body
    for parameter, array in zip(function.args.args, arrays, strict=True):
        kind = f"wp.array(dtype=wp.{array.dtype}, ndim={array.ndim})"
        parameter.annotation = ast.parse(kind, mode="eval").body
    defined = source.define(function, {"wp": wp})
    kernel = wp.kernel(defined, module="unique", enable_backward=False)
    return partial(wp.launch, kernel, case.ordered_items, list(map(_view, arrays)), device="cpu")


def _view(array):
    dtype, address = wp.dtype_from_numpy(array.dtype), array.ctypes.data
    return wp.array(
        ptr=address, dtype=dtype, shape=array.shape, strides=array.strides, device="cpu"
    )


def _split_assignment(node: ast.AST) -> str | None:
    """Warp assigns a tuple only to new variables."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            names = [f"{text(target).partition('[')[0]}_{n}" for n, target in enumerate(targets)]
            pairs = [
                *zip(names, map(text, values), strict=True),
                *zip(map(text, targets), names, strict=True),
            ]
            if all(isinstance(value, ast.Constant | ast.Call) for value in values):
                pairs = zip(map(text, targets), map(text, values), strict=True)
            return "\n".join(f"{target} = {value}" for target, value in pairs)
    return None


def _in_warp(arrays: dict, real: str, node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(ast.Name("math"), name):
            return f"wp.{name}"
        case ast.Assign([ast.Name(name)], ast.Constant(int(value))):  # Else it could not change.
            return f"{name} = int({value})"
        case ast.Assign([ast.Subscript(ast.Name(array)) as element], value):
            return f"{text(element)} = wp.{arrays[array].dtype}({text(value)})"
        case ast.BinOp(value, ast.Pow(), ast.Constant(2)):
            return f"({text(value)}) * ({text(value)})"
        case ast.BinOp(left, ast.Div(), right):
            return f"wp.{real}({text(left)}) / wp.{real}({text(right)})"
        case ast.BinOp(ast.Subscript(ast.Name(array)) as left, operator, right):
            if arrays[array].dtype.kind == "f":
                converted = ast.parse(f"wp.{real}({text(right)})", mode="eval").body
                return text(ast.BinOp(left, operator, converted))
        case ast.Compare(low, [ast.Lt(), ast.Lt()], [middle, high]):
            return f"{text(low)} < {text(middle)} and {text(middle)} < {text(high)}"
    return None
