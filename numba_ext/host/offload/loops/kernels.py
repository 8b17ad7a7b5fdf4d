"""What the kernels of both kinds of loop share."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from numba_ext.host.offload import launching
from numba_ext.host.offload.code.loops import Loop
from numba_ext.host.offload.code.source import Line
from numba_ext.host.offload.loops.binding import Binding, Uncompilable, Unsuited
from numba_ext.ir.sites import Location
from numba_ext.launcher import arguments, libraries
from numba_ext.launcher.kernel import KernelDispatcher
from numba_ext.launcher.plan import Plan
from numba_ext.launcher.runtime import FlatArgs
from numba_ext.launcher.specialization import IndexSpace
from numba_ext.target.diagnostics import CompileError
from numba_ext.target.options import Options

# The number of the exit that a loop took, and the new values of variables.
Outcome = tuple[int, dict[str, Any]]


def location_of(loop: Loop) -> Location:
    return Location(loop.flow.code.co_filename, loop.line, loop.flow.code.co_name)


def parameters_for(binding: Binding) -> dict[str, str]:
    """What generated source calls each of a binding's arguments."""
    return {name: f"given{n}" for n, name in enumerate(binding.arguments)}


def make_kernel(
    binding: Binding,
    parameters: Sequence[str],
    texts: Sequence[str],
    names: Mapping[str, Hashable],
    options: Options,
) -> KernelDispatcher[...]:
    """It takes the binding's arguments, and then `parameters`."""
    file, line, function = location_of(binding.loop)
    given, lines = parameters_for(binding), tuple(Line(text, line) for text in texts)
    listed = (*given.values(), *parameters)
    source = launching.Source(function, file, line, line, listed, lines, (*names.items(),))
    options = dataclasses.replace(options, inlines_any_function=True)
    return launching.kernel_of(source, options, tuple(given))


def prepare(
    kernel: KernelDispatcher[...], space: IndexSpace, args: tuple[Any, ...]
) -> tuple[Plan, FlatArgs]:
    """Nothing has run if this raises."""
    try:
        return kernel.prepare(space, args, {})
    except (CompileError, OverflowError, TypeError, ValueError) as error:
        cause, *places = str(error).splitlines()
        where = places[0].split(", ")[-2:-1] if places else []
        is_final = isinstance(error, CompileError) and not isinstance(error, NameError)
        text = " in ".join(["it cannot be a kernel", *where]) + f": {cause}"
        raise (Uncompilable if is_final else Unsuited)(text) from None


def launch(kernel: KernelDispatcher[...], space: IndexSpace, args: tuple[Any, ...]) -> Plan:
    return launching.launch(kernel, space, args, prepare)


def is_on_cpu(binding: Binding) -> bool:
    """Whether a kernel with its arguments runs on a CPU."""
    for array in binding.device_arrays:
        if (found := libraries.find(array)) and (runtime := found[0].runtime(found[1])):
            return runtime.device.is_cpu
    return arguments.runtime_for_host_arrays().device.is_cpu
