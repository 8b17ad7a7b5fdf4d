"""Define a function from generated lines, which tracebacks show as lines of the user's."""

import ast
from collections.abc import Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple


class Line(NamedTuple):
    text: str  # Without the indentation of the function's body.
    number: int


def compile_function(
    name: str, parameters: Sequence[str], lines: Sequence[Line], file: str
) -> CodeType:
    """Text of the user's, such as `name`, never becomes part of the source."""
    header = Line(f"def function({', '.join(parameters)}):", lines[0].number)
    tree = ast.parse("\n ".join(line.text for line in (header, *lines)))
    numbers = [line.number for line in (header, *lines)]
    for node in ast.walk(tree):
        if isinstance(node, ast.expr | ast.stmt | ast.arg | ast.keyword):
            node.lineno = node.end_lineno = numbers[node.lineno - 1]
            node.col_offset = node.end_col_offset = -1
    (code,) = (x for x in compile(tree, file, "exec").co_consts if isinstance(x, CodeType))
    return code.replace(co_name=name, co_qualname=name)


def define(code: CodeType, namespace: dict[str, Any]) -> FunctionType:
    return FunctionType(code, {"__name__": __name__, **namespace})
