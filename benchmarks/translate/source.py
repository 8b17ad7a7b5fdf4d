"""The steps that all translations share."""

import ast
import inspect
import linecache
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks.case import Case

Rule = Callable[[ast.AST], str | None]
"""The source that replaces an expression or a statement, or None to keep it."""

text = ast.unparse


def parse(source: str) -> ast.FunctionDef:
    (function,) = ast.parse(textwrap.dedent(source)).body
    return function


def rewrite(function: ast.FunctionDef, rule: Rule) -> None:
    """Applies `rule` to every node, innermost first."""

    class Rewriter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if (source := rule(self.generic_visit(node))) is None:
                return node
            statements = ast.parse(source).body
            return statements[0].value if isinstance(node, ast.expr) else statements

    Rewriter().visit(function)


def specialised(
    case: Case, arrays: Sequence[Any], real: str = "np.{dtype}({value})"
) -> ast.FunctionDef:
    """The kernel with its sizes and constants written out, and each float spelled as `real`."""
    function = parse(inspect.getsource(case.kernel))
    shapes = {name: array.shape for name, array in named(function, arrays).items()}
    names, dtype = case.kernel.__globals__, float_type(arrays)

    def constants(node: ast.AST) -> str | None:
        match node:
            case ast.Attribute(ast.Name(array), "shape"):
                return repr(shapes[array])
            case ast.Subscript(ast.Tuple(extents), ast.Constant(axis)):
                return text(extents[axis])
            case ast.Call(ast.Name("len"), [ast.Name(array)]):
                return repr(shapes[array][0])
            case ast.Attribute(ast.Name("math"), "inf"):
                return text(ast.Constant(math.inf))
            case ast.Name(name) if name.isupper():
                return repr(names[name])
        return None

    def floats(node: ast.AST) -> str | None:
        is_float = isinstance(node, ast.Constant) and isinstance(node.value, float)
        return real.format(dtype=dtype, value=text(node)) if is_float else None

    rewrite(function, constants)
    rewrite(function, floats)
    return function


def named(function: ast.FunctionDef, arrays: Sequence[Any]) -> dict[str, Any]:
    """The arrays by their parameters' names. Local memory follows them, and is left out."""
    return {p.arg: array for p, array in zip(function.args.args[1:], arrays, strict=False)}


def float_type(arrays: Sequence[Any]) -> str:
    return "float64" if any(array.dtype == np.float64 for array in arrays) else "float32"


def make_atomic(function: ast.FunctionDef, shared: str | None, spelling: str) -> None:
    """`spelling` is a format with the fields `array`, `index` and `value`."""

    def update(node: ast.AST) -> str | None:
        match node:
            case ast.AugAssign(ast.Subscript(ast.Name(array), index), ast.Add(), value):
                if array == shared:
                    return spelling.format(array=array, index=text(index), value=text(value))
        return None

    rewrite(function, update)


def expand_updates(function: ast.FunctionDef) -> None:
    """Spells `a[k] += x` as a load and a store, for peers that would make it atomic."""

    def load_and_store(node: ast.AST) -> str | None:
        match node:
            case ast.AugAssign(ast.Subscript() as element, operator, value):
                return f"{text(element)} = {text(ast.BinOp(element, operator, value))}"
        return None

    rewrite(function, load_and_store)


def name_ids(function: ast.FunctionDef) -> None:
    """Drops the item. Its ids become the variables `id_0`, `id_1` and `id_2`."""

    def variable(node: ast.AST) -> str | None:
        match node:
            case ast.Call(ast.Attribute(_, "get_id"), [ast.Constant(dimension)]):
                return f"id_{dimension}"
        return None

    rewrite(function, variable)
    del function.args.args[0]


def wrap_in_loop(function: ast.FunctionDef, header: str) -> None:
    (loop,) = ast.parse(f"{header}: pass").body
    loop.body, function.body = function.body, [loop]


def define(function: ast.FunctionDef, names: Mapping[str, Any]) -> Callable[..., None]:
    source = text(function) + "\n"
    # Warp and Taichi read a function's source.
    file = f"translated_{function.name}_{abs(hash(source))}.py"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    namespace = {"__name__": __name__, "math": math, "np": np, **names}
    exec(compile(source, file, "exec"), namespace)
    return namespace[function.name]
