"""What `dpjit` adds to Numba's pipeline."""

from typing import Any

from numba.core import compiler, ir, ir_utils, typed_passes
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.untyped_passes import IRProcessing

from numba_ext.host.unwinding import UnwindingLower, UnwindingParforLower
from numba_ext.launcher.kernel import call_kernel_async


@register_pass(mutates_CFG=False, analysis_only=False)
class _NoDependencies(FunctionPass):
    """Numba cannot type a list that stays empty, so `[]` for the dependencies becomes `()`."""

    _name = "numba_ext_no_dependencies"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function, is_changed = state.func_ir, False
        for block in function.blocks.values():
            for call in block.find_exprs("call"):
                if (found := ir_utils.guard(_empty_dependencies, function, call)) is not None:
                    found.op, is_changed = "build_tuple", True
        return is_changed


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


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "numba_ext_lowering"
    lowering_class = UnwindingLower


@register_pass(mutates_CFG=True, analysis_only=False)
class _ParforLowering(typed_passes.NativeParforLowering):
    _name = "numba_ext_parfor_lowering"
    lowering_class = UnwindingParforLower


_OURS = {typed_passes.NativeLowering: _Lowering, typed_passes.NativeParforLowering: _ParforLowering}


class HostCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [(_OURS.get(each, each), purpose) for each, purpose in manager.passes]
        manager.add_pass_after(_NoDependencies, IRProcessing)
        manager.finalize()
        return [manager]
