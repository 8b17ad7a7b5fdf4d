"""The few stock LLVM passes that we run.

The driver optimises and vectorises the module itself. LLVM's `instcombine` and `-O2` would only
add what the SPIR-V back end cannot take, such as `i65` and `llvm.sadd.with.overflow`.
"""

from collections.abc import Mapping

from llvmlite import binding as llvm

from numba_ext.spirv.ssa import Function, Instruction

TRIPLE = "spirv64v1.4-unknown-unknown"
DATA_LAYOUT = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024"


def tidy(module: str) -> Function:
    """Fold constants and branches, and inline the functions that an `@intrinsic` defined."""
    return _run(
        module,
        "always_inliner",
        "global_dead_code_eliminate",
        "sroa",
        "simplify_cfg",
        "lower_switch",
    )


def simplify_loops(function: Function) -> Function:
    """Give each loop one jump that enters it, and one that repeats it. Neither is a branch."""
    function = function.copy()
    for head, body in function.loops().items():
        latches = sorted(label for label in body if head in function.blocks[label][-1].labels)
        # LLVM might make two nested loops of it, whose rounds a group does not take together.
        if len(latches) > 1:
            function.funnel(latches, head, f"{head}.again")
    return _run(function.module_text(), "loop_simplify", "break_critical_edges")


def unroll(function: Function, latches: Mapping[str, bool]) -> Function:
    """Unroll in full the loops whose last blocks map to True, and leave the others whole."""
    for label, wanted in latches.items():
        jump = function.blocks[label].pop()
        function.blocks[label].append(Instruction(f"{jump.text}, !llvm.loop !{int(wanted)}"))
    hints = (
        f'!{n} = distinct !{{!{n}, !{{!"llvm.loop.unroll.{hint}"}}}}\n'
        for n, hint in enumerate(("disable", "full"))
    )
    return _run(function.module_text() + "".join(hints), "loop_unroll")


def repair_dominance(function: Function) -> Function:
    """Add the phis that are missing after new edges have bypassed some definitions."""
    return _run(function.module_text(), "register_to_memory", "sroa")


def _run(text: str, *passes: str) -> Function:
    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    context = llvm.create_context()
    # The parser takes the alignment of loads and stores from the layout.
    text = f'target datalayout = "{DATA_LAYOUT}"\n' + text.replace('target datalayout = ""', "")
    with llvm.parse_assembly(text, context) as module:
        manager = llvm.create_new_module_pass_manager()
        for name in (*passes, "instruction_namer"):
            getattr(manager, f"add_{name}_pass")()
        with manager, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(0)) as builder:
            manager.run(module, builder)
        return Function.parse(str(module))
