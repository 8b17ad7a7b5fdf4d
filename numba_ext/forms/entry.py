"""Give a kernel its SPIR-V entry point: its ids, and a parameter for each input that it reads."""

from typing import NamedTuple

from numba_ext.forms import markers
from numba_ext.forms.markers import Input
from numba_ext.spirv.mangling import mangle
from numba_ext.spirv.ssa import Function, Instruction, instructions

ENTRY_POINT = "kernel"

# SPIR-V allows 255 parameters, and every OpenCL device has room for 128.
_MAX_PARAMETERS = 255
_PORTABLE_PARAMETERS = 128
_SPILLABLE = ("offset", "shape", "stride", "value", "real", "imag", "derived")
_GLOBAL = "ptr addrspace(1)"

# A launch that is too large for one submission is made of several, each with its offsets.
_IDS = {
    markers.GLOBAL_ID: ("BuiltInGlobalInvocationId", "global_offset"),
    markers.GROUP_ID: ("BuiltInWorkgroupId", "group_offset"),
    markers.LOCAL_ID: ("BuiltInLocalInvocationId", None),
}


class Parameter(NamedTuple):
    """A parameter of the entry point. `kind` is its LLVM type."""

    source: Input
    kind: str


def skip_padding(function: Function, ndim: int) -> None:
    """Return at once from the work-items that round a range up to whole work-groups."""
    first = function.blocks[function.entry]
    allocations = [each for each in first if each.op == "alloca"]
    first[:] = [each for each in first if each.op != "alloca"]
    lines, inside = [], "true"
    for d in range(ndim):
        lines += [
            f"%padding.id{d} = call i64 @{markers.GLOBAL_ID}(i64 {d})",
            Input("global_size", d).read(f"%padding.size{d}"),
            f"%padding.below{d} = icmp slt i64 %padding.id{d}, %padding.size{d}",
            f"%padding.inside{d} = and i1 {inside}, %padding.below{d}",
        ]
        inside = f"%padding.inside{d}"
    lines.append(f"br i1 {inside}, label {function.entry}, label %padding.skip")
    function.blocks = {
        "%padding": allocations + instructions(*lines),
        **function.blocks,
        "%padding.skip": instructions("ret void"),
    }


def read_ids(function: Function, ndim: int, with_offsets: bool) -> None:
    for body in function.blocks.values():
        body[:] = [new for each in body for new in _read_id(each, ndim, with_offsets)]


def _read_id(each: Instruction, ndim: int, with_offsets: bool) -> list[Instruction]:
    if each.detail not in _IDS:
        return [each]
    builtin, offset = _IDS[each.detail]
    name, dimension = each.name, int(each.operands[0])
    # SYCL's fastest-moving dimension is its last, SPIR-V's its first.
    call = f"call spir_func i64 @{mangle(builtin, ['i32'])}(i32 {ndim - 1 - dimension})"
    if offset is None or not with_offsets:
        return instructions(f"{name} = {call}")
    return instructions(
        f"{name}.own = {call}",
        Input(offset, dimension).read(f"{name}.offset"),
        f"{name} = add nsw i64 {name}.own, {name}.offset",
    )


def spill_numbers(function: Function) -> tuple[Parameter, ...]:
    """Where parameters are too many, read the arguments' numbers from words in memory instead."""
    read = {
        Parameter(source, each.type): None for each in function if (source := Input.read_by(each))
    }
    if len(read) <= _PORTABLE_PARAMETERS:
        return ()
    spilled = [each for each in read if each.source.kind in _SPILLABLE]
    words = {each.source: word for word, each in enumerate(spilled)}

    def reload(each: Instruction) -> list[Instruction]:
        if (source := Input.read_by(each)) is None or source not in words:
            return [each]
        return instructions(
            Input("spill").read(f"{each.name}.words", _GLOBAL),
            f"{each.name}.at = getelementptr i64, {_GLOBAL} {each.name}.words, i64 {words[source]}",
            f"{each.name} = load {each.type}, {_GLOBAL} {each.name}.at",
        )

    for body in function.blocks.values():
        body[:] = [new for each in body for new in reload(each)]
    return tuple(spilled)


def take_parameters(function: Function, kernel: str) -> tuple[Parameter, ...]:
    """Replace every read of an input by a parameter."""
    names: dict[Parameter, str] = {}
    substitutes = {}
    for each in function:
        if source := Input.read_by(each):
            parameter = Parameter(source, each.type)
            substitutes[each.name] = names.setdefault(parameter, _name(parameter))
    if len(names) > _MAX_PARAMETERS:
        raise ValueError(
            f"{kernel}() needs {8 * len(names)} bytes of parameters, 8 for each array, "
            f"but a device's limit is {8 * _MAX_PARAMETERS}"
        )
    function.substitute(substitutes)
    return tuple(names)


def header(parameters: tuple[Parameter, ...], unaliased: frozenset[Input]) -> str:
    declared = ", ".join(
        f"{each.kind}{' noalias' * (each.source in unaliased)} {_name(each)}" for each in parameters
    )
    return f"define spir_kernel void @{ENTRY_POINT}({declared})"


def unvectorized(llvm_ir: str) -> str:
    """Told that a kernel is written in vectors, Intel's CPU driver does not vectorise it again."""
    return llvm_ir.replace(") {\n", ") !vec_type_hint !{<4 x float> undef, i32 0} {\n", 1)


def _name(parameter: Parameter) -> str:
    return f"%{parameter.source.callee}"
