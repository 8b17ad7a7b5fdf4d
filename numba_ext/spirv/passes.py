"""The few stock LLVM passes that we run.

The driver optimises and vectorises the module itself. LLVM's `instcombine` and `-O2` would only
add what the SPIR-V back end cannot take, such as `i65` and `llvm.sadd.with.overflow`.
"""

from llvmlite import binding as llvm

from numba_ext.spirv.ssa import Function

TRIPLE = "spirv64v1.4-unknown-unknown"
DATA_LAYOUT = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"


def tidy(module: str) -> Function:
    """Fold constants and branches, and inline the functions that an `@intrinsic` defined."""
    return _run(
        module,
        "always_inliner",
        "global_dead_code_eliminate",
        "sroa",
        "sccp",
        "simplify_cfg",
        "lower_switch",
    )


def simplify_loops(function: Function) -> Function:
    """Give each loop one jump that enters it, and one that repeats it. Neither is a branch."""
    return _run(function.module_text(), "loop_simplify", "break_critical_edges")


def repair_dominance(function: Function) -> Function:
    """Add the phis that are missing after new edges have bypassed some definitions."""
    return _run(function.module_text(), "register_to_memory", "sroa")


def _run(text: str, *passes: str) -> Function:
    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    context = llvm.create_context()
    with llvm.parse_assembly(text, context) as module:
        module.data_layout = DATA_LAYOUT
        manager = llvm.create_new_module_pass_manager()
        for name in (*passes, "instruction_namer"):
            getattr(manager, f"add_{name}_pass")()
        with manager, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(0)) as builder:
            manager.run(module, builder)
        return Function.parse(str(module))
