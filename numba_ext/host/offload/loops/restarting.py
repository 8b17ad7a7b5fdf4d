"""Launch a loop on one work-item, and undo it if it turns out that only Python can run it."""

import weakref
from collections.abc import Callable
from typing import Any

from numba_ext.backends.interface import Binary
from numba_ext.host.offload import launching
from numba_ext.host.offload.loops import kernels
from numba_ext.host.offload.loops.binding import Uncompilable, Unsuited
from numba_ext.ir.cloning import clone
from numba_ext.ir.intrinsics import Intrinsic
from numba_ext.ir.sites import Site
from numba_ext.kernel_api import Range
from numba_ext.launcher import host_arrays
from numba_ext.launcher.kernel import KernelDispatcher
from numba_ext.launcher.plan import Plan
from numba_ext.launcher.runtime import FlatArgs
from numba_ext.target.builtins.arrays import overlap, views
from numba_ext.target.strict import BeyondKernelError
from numba_ext.transforms.checks import remove_impossible_failures

# What a kernel raises for lack of memory, where NumPy would make a temporary array.
_NO_ROOM = (overlap.MESSAGE,), (views.NOT_CONTIGUOUS,)
_TOO_LARGE = BeyondKernelError, OverflowError
# Numbers so seldom outgrow a kernel that no larger arrays are saved for that alone.
_MOST_SAVED_FOR_NUMBERS = 2**24

_sites: weakref.WeakKeyDictionary[Binary, list[Site]] = weakref.WeakKeyDictionary()


def launch(kernel: KernelDispatcher[...], args: tuple[Any, ...], is_watched: bool) -> None:
    """If a handler `is_watched`, Python must run the loop again to raise any exception."""
    restorers: list[Callable[[], None]] | None = None

    def prepare(*launch: Any) -> tuple[Plan, FlatArgs]:
        nonlocal restorers
        plan, flat = kernels.prepare(*launch)
        if plan.can_fail and (is_watched or _may_restart(plan)):
            if plan.prints:
                raise Uncompilable("it prints, and might have to start again")
            restorers = [_save(plan, flat, number) for number in plan.written_arrays]
        return plan, flat

    try:
        launching.launch(kernel, Range(1), args, prepare)
    except Exception as error:
        lacks_room = isinstance(error, ValueError) and error.args in _NO_ROOM
        if restorers is None or not (is_watched or lacks_room or type(error) in _TOO_LARGE):
            raise
        for restore in restorers:
            restore()
        if lacks_room:
            raise Uncompilable("it needs a temporary array") from None
        raise Unsuited(f"its kernel raised {type(error).__name__}: {error}") from None


def _may_restart(plan: Plan) -> bool:
    if plan.binary not in _sites:
        function = clone(plan.program.function)
        remove_impossible_failures(function, plan.binary.assumptions.facts)
        failures = (inst for inst in function if inst.op is Intrinsic.FAIL)
        _sites[plan.binary] = [plan.program.sites[inst.attribute] for inst in failures]
    is_small = sum(len(x.span) for x in plan.written_arrays.values()) <= _MOST_SAVED_FOR_NUMBERS
    return any(
        site.arguments in _NO_ROOM or (is_small and site.exception in _TOO_LARGE)
        for site in _sites[plan.binary]
    )


def _save(plan: Plan, flat: FlatArgs, number: int) -> Callable[[], None]:
    if (info := plan.written_arrays[number]).is_on_host:
        return host_arrays.save(flat[number], info)
    return plan.submitter.save(flat, number)
