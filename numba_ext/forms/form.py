"""A form: a program's SPIR-V for the launches of which certain claims hold."""

from dataclasses import dataclass

from numba_ext.errors import BackendError
from numba_ext.forms import (
    checks,
    convergence,
    entry,
    loops,
    markers,
    precision,
    records,
    simplify,
    tuning,
    vectorizer,
)
from numba_ext.forms.entry import Parameter
from numba_ext.forms.meetings import collective_scope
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
    unvectorized = not program.has_groups and loops.chases_indices(function)
    checks.expand(function, claims)
    tuning.apply_pins(function, claims)
    if tuning.UNROLLED in claims:
        function = loops.unroll_nests(function)
    function = _report_to_host(function, program.ndim)
    vectorizer.avoid_faults(function, program.ndim)
    if program.allows_padding:
        entry.skip_padding(function, program.ndim)
    entry.read_ids(function, program.ndim, with_offsets=tuning.IN_ONE_PIECE not in claims)
    legalize(function)
    precision.allow_contraction(function)
    function.sort_blocks()
    simplify.drop_unused(function)
    spilled = entry.spill_numbers(function)
    parameters = entry.take_parameters(function, program.name)
    unaliased = program.traits.unaliasable if tuning.APART in claims else frozenset()
    llvm_ir = function.module_text(entry.header(parameters, unaliased))
    if unvectorized:
        llvm_ir = entry.unvectorized(llvm_ir)
    _refuse_host_symbols(function, llvm_ir)
    return Form(claims, parameters, llvm_ir, helper.emit(llvm_ir), spilled)


def _report_to_host(function: Function, ndim: int) -> Function:
    can_fail = any(each.detail == markers.FAIL for each in function)
    if can_fail and any(map(collective_scope, function)):
        simplify.compute_early(function)
    rerouted = convergence.leave_together(function, ndim)
    records.write_failures(function, ndim)
    records.write_prints(function)
    if rerouted:
        function = passes.repair_dominance(function)
        simplify.define_undefined(function)
    return function


def _refuse_host_symbols(function: Function, llvm_ir: str) -> None:
    for each in function:
        if each.op == "call" and not (each.detail.startswith("llvm.") or demangle(each.detail)):
            raise BackendError(
                f"the kernel calls {each.detail or 'a pointer'}, which exists only on the host",
                llvm_ir,
            )
