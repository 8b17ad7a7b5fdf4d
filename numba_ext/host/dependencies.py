"""Numba cannot type a list that stays empty, so `[]` for a launch's dependencies becomes `()`."""

from typing import Any

from numba.core import ir, ir_utils
from numba.core.rewrites import Rewrite, register_rewrite

from numba_ext.launcher.kernel import call_kernel_async


@register_rewrite("before-inference")
class _NoDependencies(Rewrite):
    """It matches only calls of `call_kernel_async`, and leaves all other code as it is."""

    def match(self, function: ir.FunctionIR, block: ir.Block, *_: Any) -> bool:
        calls = block.find_exprs("call")
        found = (ir_utils.guard(_empty_dependencies, function, each) for each in calls)
        self.block, self.lists = block, [each for each in found if each is not None]
        return bool(self.lists)

    def apply(self) -> ir.Block:
        for each in self.lists:
            each.op = "build_tuple"
        return self.block


def _empty_dependencies(function: ir.FunctionIR, call: ir.Expr) -> ir.Expr | None:
    if len(call.args) < 3 or not call.args[2].is_temp:
        return None
    given = ir_utils.get_definition(function, call.args[2])
    is_empty = isinstance(given, ir.Expr) and given.op == "build_list" and not given.items
    return given if is_empty and _callee(function, call.func) is call_kernel_async else None


def _callee(function: ir.FunctionIR, variable: ir.Var) -> object:
    found = ir_utils.get_definition(function, variable)
    if isinstance(found, ir.Expr) and found.op == "getattr":
        return getattr(_callee(function, found.value), found.attr, None)
    return found.value if isinstance(found, ir.Global | ir.FreeVar) else None
