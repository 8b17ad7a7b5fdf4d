"""The launches for a batch of statements, worked out once for each set of shapes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from numba_ext.host.offload import launching
from numba_ext.host.offload.arrays.fusion import Fusion
from numba_ext.host.offload.arrays.generation import KernelWriter
from numba_ext.host.offload.arrays.layouts import Storage
from numba_ext.host.offload.arrays.libraries import Place
from numba_ext.host.offload.arrays.statements import Access, Batch, Reduction, Statement
from numba_ext.host.offload.report import Note
from numba_ext.kernel_api import Range
from numba_ext.launcher.kernel import KernelDispatcher
from numba_ext.target.options import Options


class _Launch(NamedTuple):
    kernel: KernelDispatcher[...]
    space: Range
    buffers: list[int]
    scalars: list[int]
    sizes: list[int]
    allocated: dict[int, Storage]  # The buffers that it is the first to use.
    released: list[int]  # The temporary ones that it is the last to use.


class Launches(NamedTuple):
    kernels: list[_Launch]
    notes: list[Note]

    def run(self, arrays: dict[int, Any], scalars: Sequence[Any], place: Place) -> None:
        """It adds the arrays that it makes, and that are still needed, to `arrays`."""
        for kernel, space, buffers, numbers, sizes, allocated, released in self.kernels:
            for buffer, storage in allocated.items():
                arrays[buffer] = place.allocate(storage)
            args = (*[arrays[n] for n in buffers], *[scalars[n] for n in numbers], *sizes)
            launching.launch(kernel, space, args)
            for buffer in released:
                del arrays[buffer]


_kernel_of = lru_cache(maxsize=512)(launching.kernel_of)


@lru_cache(maxsize=2048)
def launches_for(batch: Batch, options: Options) -> Launches:
    fusion = Fusion(batch)
    kernels = [KernelWriter(group, fusion.inlined) for group in fusion.groups]
    accesses = (x for each in batch.statements for x in (each.target, *each.operands))
    storages = {x.buffer: x.layout.storage for x in accesses if isinstance(x, Access)}
    last_users = {buffer: kernel for kernel in kernels for buffer in kernel.buffers}
    present, launches, notes = set(batch.existing), [], []
    for kernel in kernels:
        source = kernel.source()
        allocated = {n: storages[n] for n in kernel.buffers if n not in present}
        present.update(allocated)
        released = [n for n in kernel.buffers if last_users[n] is kernel and n not in batch.needed]
        arguments = kernel.buffers, kernel.scalars, kernel.sizes
        dispatcher = _kernel_of(source, options)
        launches.append(_Launch(dispatcher, kernel.space, *arguments, allocated, released))
        notes.append(Note(source.location, "fused", _summary(kernel.statements), source.last_line))
    notes += [
        Note(statement.location, "temporary", f"an array is kept in memory, since {reason}")
        for statement, reason in fusion.reasons.items()
        if statement.target.buffer in last_users
    ]
    return Launches(launches, notes)


def _summary(statements: list[Statement]) -> str:
    functions = (each.function for each in dict.fromkeys(statements) if each.function)
    names = [
        f"{x.function.__name__}.reduce" if isinstance(x, Reduction) else x.__name__
        for x in functions
    ]
    return f"one kernel for {', '.join(sorted(set(names))) or 'a copy'}"
