"""Tell quickly whether a function does something with its arrays that Numba cannot compile."""

import operator
from collections.abc import Iterable
from types import FunctionType

from numba.core.utils import OPERATORS_TO_BUILTINS

from numba_ext.host.offload.loops.dataflow import READS, Dataflow, is_among
from numba_ext.target.captures import is_users
from numba_ext.target.syntax import Syntax

_ON_ELEMENTS = {*OPERATORS_TO_BUILTINS, operator.matmul, Syntax.ITERABLE, abs, float, int}
_ON_ELEMENTS -= {operator.is_, operator.is_not}
_METHODS = ("sum", "min", "max", "mean", "astype", "reshape", "fill", "item", "dot")


def touches_elements(function: FunctionType, arrays: Iterable[str]) -> bool:
    """`arrays` names parameters. The answer may be no where Numba would still fail."""
    flow, names = Dataflow(function, {}), list(arrays)
    for name in names:
        for step in flow.consumers(name):
            callee = flow.callee(step)
            attribute = flow.value(step.args[1]) if callee is getattr else None
            is_plain_helper = type(callee) is FunctionType and is_users(callee.__module__)
            is_store = callee is operator.setitem and flow.source(step.args[0]) == name
            if (
                is_among(callee, _ON_ELEMENTS)
                or is_store
                or is_plain_helper
                or attribute in _METHODS
            ):
                return True
            is_view = not step.callee or is_among(callee, READS) or attribute == "T"
            if is_view and step.target and step.target not in names:
                names.append(step.target)
    return False
