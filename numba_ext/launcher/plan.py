"""Everything about a launch that later launches with the same key can reuse."""

import math

from numba_ext.dispatcher.variant import Variant
from numba_ext.ir.inputs import InputKind
from numba_ext.kernel_api import NdRange
from numba_ext.launcher import copying, limits
from numba_ext.launcher.runtime import Arguments, FlatArgs, LoadedKernel, Runtime
from numba_ext.launcher.specialization import IndexSpace, Specialization


class Plan:
    """Making a plan checks the launch, proves what it can, and loads the binary for it."""

    def __init__(
        self,
        variant: Variant,
        runtime: Runtime,
        space: IndexSpace,
        arguments: Arguments,
        flat: FlatArgs,
    ) -> None:
        self.variant, self.program, self.runtime = variant, variant.program, runtime
        limits.check_program(self.program, runtime.device)
        limits.check_writable(self.program, arguments)
        fitted, kernel = self._load(space, arguments, flat)
        self.proof, self._alias_test = fitted.proof, fitted.alias_test
        self._were_apart = self._alias_test is not None and self._alias_test.are_apart(flat)
        self._ranges = [(fitted.inputs.reader(x), values) for x, values in fitted.ranges.items()]
        self.written_arrays = {
            n: info for n, info in arguments.arrays.items() if n in self.program.traits.written
        }
        self.write_markers = [
            (mark, n)
            for n, info in self.written_arrays.items()
            if (mark := info.library.mark_written)
        ]
        self.borrows_memory = any(info.is_borrowed for info in arguments.arrays.values())
        self.has_host_arrays = any(info.is_on_host for info in arguments.arrays.values())
        self.submitter = copying.submitter_for(runtime, self.binary, kernel, fitted.inputs)
        kinds = {parameter.source.kind for parameter in self.binary.parameters}
        self.can_fail = InputKind.ERROR_BUFFER in kinds
        self.prints = InputKind.PRINT_BUFFER in kinds

    def _load(
        self, space: IndexSpace, arguments: Arguments, flat: FlatArgs
    ) -> tuple[Specialization, LoadedKernel]:
        """A kernel's own limit on work-groups is known only once it is loaded, so this may loop."""
        program, device = self.program, self.runtime.device
        most_items = device.group_items
        while True:
            fitted = Specialization(program, space, arguments, flat, device, most_items)
            self.binary = fitted.choose_binary(self.variant)
            limits.check_local_memory(self.binary, fitted.inputs, device)
            kernel = self.runtime.load(program, self.binary)
            if math.prod(group := fitted.inputs.group) <= (most_items := kernel.largest_group):
                return fitted, kernel
            if isinstance(space, NdRange):
                raise limits.group_too_large(program, group, most_items, "this kernel's")

    def suits(self, flat: FlatArgs) -> bool:
        """Whether the plan holds for a later launch with its key."""
        return (
            (self.proof.always_holds or self.proof.holds_for(flat))
            and (not self._alias_test or self._alias_test.are_apart(flat) is self._were_apart)
            and (not self._ranges or self._is_in_ranges(flat))
            and not self.variant.captures.changed()
            and not self.runtime.is_forked
        )

    def _is_in_ranges(self, flat: FlatArgs) -> bool:
        for read, values in self._ranges:  # noqa: SIM110 (A generator would slow every launch.)
            if int(read(flat)) not in values:
                return False
        return True
