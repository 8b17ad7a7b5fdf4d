"""Make kernels of generated source, and launch them as `call_kernel` does."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from numba_ext.dispatcher.declaration import Declaration
from numba_ext.host.offload.code.source import Line, compile_function, define
from numba_ext.ir.sites import Location
from numba_ext.launcher import launch as launcher
from numba_ext.launcher import profiling
from numba_ext.launcher.kernel import KernelDispatcher
from numba_ext.launcher.plan import Plan
from numba_ext.launcher.runtime import FlatArgs
from numba_ext.launcher.specialization import IndexSpace
from numba_ext.target.options import Options


class Source(NamedTuple):
    """A kernel for some lines of a function of the user's. `names` are its globals."""

    function: str
    file: str
    first_line: int
    last_line: int
    parameters: tuple[str, ...]  # Those after `item`.
    lines: tuple[Line, ...]
    names: tuple[tuple[str, Hashable], ...]

    @property
    def location(self) -> Location:
        return Location(self.file, self.first_line, self.function)


def kernel_of(source: Source, options: Options, shown: Sequence[str] = ()) -> KernelDispatcher[...]:
    """Messages call its first parameters by the names `shown`."""
    function, file, first, last, parameters, lines, names = source
    code = compile_function(function, ("item", *parameters), lines, file)
    taken = [f"{name}_" if name in shown else name for name in code.co_varnames]
    code = code.replace(co_varnames=(taken[0], *shown, *taken[1 + len(shown) :]))
    made = define(code, dict(names))
    numbers = first if first == last else f"{first}-{last}"
    made.__name__ = made.__qualname__ = f"{function}:{numbers}"
    return KernelDispatcher(made, Declaration(frozenset(), vars(options), (), cache=False))


def _prepare(
    kernel: KernelDispatcher[...], space: IndexSpace, args: tuple[Any, ...]
) -> tuple[Plan, FlatArgs]:
    return kernel.prepare(space, args, {})


def launch(
    kernel: KernelDispatcher[...],
    space: IndexSpace,
    args: tuple[Any, ...],
    prepare: Callable[..., tuple[Plan, FlatArgs]] = _prepare,
) -> Plan:
    if profiling.open_profiles:
        with profiling.recording(kernel.py_func.__name__) as timed:
            plan, flat = prepare(kernel, space, args)
            _run(timed(plan), flat)
    else:
        plan, flat = prepare(kernel, space, args)
        _run(plan, flat)
    return plan


def _run(plan: Plan, flat: FlatArgs) -> None:
    """An array's library puts its later work after the kernel, unless the array is the host's."""
    if plan.can_fail or plan.prints or plan.has_host_arrays:
        launcher.run(plan, flat)
    else:
        launcher.run_async(plan, flat, ())
