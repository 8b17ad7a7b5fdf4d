"""A form: a program's SPIR-V for the launches of which certain claims hold."""

from dataclasses import dataclass

from numba_ext.errors import BackendError
from numba_ext.forms import checks, convergence, entry, precision, records, simplify
from numba_ext.forms.entry import Parameter
from numba_ext.forms.program import Program
from numba_ext.forms.prover import Claims
from numba_ext.spirv import passes
from numba_ext.spirv.emitter import helper
from numba_ext.spirv.legalize import legalize
from numba_ext.spirv.mangling import demangle
from numba_ext.spirv.ssa import Function


@dataclass(frozen=True, eq=False)
class Form:
    claims: Claims
    parameters: tuple[Parameter, ...]
    llvm_ir: str
    spirv: bytes
    spilled: tuple[Parameter, ...] = ()  # What the `spill` parameter points to.


def build(program: Program, claims: Claims) -> Form:
    function = program.function()
    checks.expand(function, claims)
    rerouted = convergence.leave_together(function, program.ndim)
    records.write_failures(function, program.ndim)
    records.write_prints(function)
    if rerouted:
        function = passes.repair_dominance(function)
        simplify.define_undefined(function)
    if program.allows_padding:
        entry.skip_padding(function, program.ndim)
    entry.read_ids(function, program.ndim)
    legalize(function)
    precision.allow_contraction(function)
    function.sort_blocks()
    simplify.drop_unused(function)
    spilled = entry.spill_numbers(function)
    parameters = entry.take_parameters(function)
    if len(parameters) > entry.MAX_PARAMETERS:
        raise ValueError(
            f"{program.name}() needs {8 * len(parameters)} bytes of parameters, 8 for each array, "
            f"but a device's limit is {8 * entry.MAX_PARAMETERS}"
        )
    llvm_ir = function.module_text(entry.header(parameters))
    _refuse_host_symbols(function, llvm_ir)
    return Form(claims, parameters, llvm_ir, helper.emit(llvm_ir), spilled)


def _refuse_host_symbols(function: Function, llvm_ir: str) -> None:
    for each in function:
        if each.op == "call" and not (each.detail.startswith("llvm.") or demangle(each.detail)):
            raise BackendError(
                f"the kernel calls {each.detail or 'a pointer'}, which exists only on the host",
                llvm_ir,
            )
