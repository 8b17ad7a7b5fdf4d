"""Build a binary: the shared passes, with the back end's stages between them."""

from dataclasses import replace
from functools import partial

from numba_ext.analysis.program import Program
from numba_ext.backends.interface import Backend, Binary
from numba_ext.errors import BackendError
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.cloning import clone
from numba_ext.ir.function import Function
from numba_ext.ir.ops import Op
from numba_ext.ir.printer import module_text
from numba_ext.transforms import entry, pipeline
from numba_ext.transforms.link import Library
from numba_ext.transforms.mapping import rows


def tuned(program: Program, backend: Backend, assumptions: Assumptions, has_rows: bool) -> Function:
    """The code of one work-item, for which a schedule is chosen."""
    function = clone(program.function)
    if has_rows:
        pipeline.run(function, rows.name_rows)
    pipeline.apply_assumptions(function, assumptions, program.augmented, program.ndim)
    return pipeline.run(function, backend.tune, assumptions)


def build(program: Program, backend: Backend, assumptions: Assumptions, library: Library) -> Binary:
    _refuse_host_symbols(program.function, backend)
    has_rows = bool(assumptions.schedule and assumptions.schedule.has_rows)
    function, device = tuned(program, backend, assumptions, has_rows), backend.capabilities
    lower = partial(
        pipeline.lower_reports,
        program=program,
        device=device,
        library=library,
        is_heavy=assumptions.heavy,
    )
    function = pipeline.lay_onto_threads(function, assumptions, device.is_cpu, lower)
    if has_rows:  # The later stages see the threads.
        program = replace(program, ndim=2)
    fitted = backend.fitted_to(function, assumptions)
    pipeline.run(function, fitted.legalize, program)
    pipeline.fit_to_launch(function, program, assumptions)

    spilled = entry.spill_numbers(function, device.spill_above)
    unaliased = program.traits.unaliasable if assumptions.no_aliasing else ()
    parameters = entry.make_parameters(function, unaliased, dict(assumptions.multiples))
    if len(parameters) > device.most_parameters:
        raise ValueError(
            f"{program.name}() needs {8 * len(parameters)} bytes of parameters, 8 for each array, "
            f"but a device's limit is {8 * device.most_parameters}"
        )
    llvm_ir = fitted.lower(function, program, assumptions)
    return Binary(backend, assumptions, parameters, spilled, llvm_ir, backend.emit(llvm_ir))


def _refuse_host_symbols(function: Function, backend: Backend) -> None:
    """A user's `@intrinsic` may have been written for the CPU."""
    for inst in function:
        if inst.op is Op.CALL and not backend.defines(inst.attribute):
            callee = inst.attribute
        elif inst.op is Op.OPAQUE and "call" in inst.attribute[0].split():
            callee = "a pointer or a variadic function"
        else:
            continue
        message = f"the kernel calls {callee}, which exists only on the host or on another device"
        raise BackendError(message, module_text(function))
