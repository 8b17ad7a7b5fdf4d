"""One compiled variant of a kernel, with the binaries that have been built of it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from numba_ext.analysis.program import Program
from numba_ext.backends.build import build
from numba_ext.backends.interface import Backend, Binary
from numba_ext.dispatcher import compile_time
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.inputs import Input
from numba_ext.target import library
from numba_ext.target.captures import Captures
from numba_ext.target.compiler import Job

# After 4 binaries for a back end, stop specialising on sizes and strides. After 8, assume only what
# all earlier binaries assumed. After 16, build for no new schedule.
_MOST_SPECIALIZED, _MOST_TUNED, _MOST_SCHEDULED = 4, 8, 16

Build = Callable[[Program, Backend, Assumptions], Binary]


def build_binary(program: Program, backend: Backend, assumptions: Assumptions) -> Binary:
    return build(program, backend, assumptions, library.group_algorithm)


class Variant:
    def __init__(
        self, job: Job, program: Program, captures: Captures, build: Build = build_binary
    ) -> None:
        self.job, self.program, self.captures, self.build = job, program, captures, build
        self.last_used = 0
        self.binaries: list[Binary] = []
        self._lock = threading.Lock()

    def binary_for(
        self,
        backend: Backend,
        proven: Assumptions,
        worth_tuning: bool,
        schedule: Callable[[Assumptions], Assumptions] | None = None,
    ) -> Binary:
        """A binary whose assumptions are among those `proven` for this launch.

        If the launch is `worth_tuning`, a binary that uses all of them is built where none exists.
        Later binaries assume less and less, so that new shapes soon stop causing builds.
        `schedule` adds to those of the binary a schedule, and whatever that needs of the launch.
        """
        with self._lock:
            built = [binary for binary in self.binaries if binary.backend == backend]
            wanted = proven if worth_tuning else proven.essential()
            if len(built) >= _MOST_SPECIALIZED:
                wanted = wanted.without_constants()
            if len(built) >= _MOST_TUNED:
                wanted = reduce(Assumptions.__and__, [each.assumptions for each in built], wanted)
            if schedule and (laid_out := schedule(wanted)).schedule:
                is_apart = proven.no_aliasing or laid_out.no_aliasing
                given = replace(proven, schedule=laid_out.schedule, no_aliasing=is_apart)
                if len(built) < _MOST_SCHEDULED or _best(built, laid_out, given):
                    wanted, proven = laid_out, given
            if binary := _best(built, wanted if worth_tuning else Assumptions(), proven):
                return binary
            with compile_time.counting():
                self.binaries.append(binary := self.build(self.program, backend, wanted))
            return binary

    def first_binary(self, kind: type, default: Backend) -> Binary:
        """The first binary for a back end of class `kind`, or else a new one with every check."""
        launched = (binary for binary in self.binaries if isinstance(binary.backend, kind))
        return next(launched, None) or self.build(self.program, default, Assumptions())


def _best(binaries: list[Binary], least: Assumptions, most: Assumptions) -> Binary | None:
    good = (binary for binary in binaries if least <= binary.assumptions <= most)
    return max(good, key=lambda binary: binary.assumptions.count(), default=None)


class Request(NamedTuple):
    """A compile that ended by asking for the values of these parameters, and for these sizes.

    With each size goes whether it is wanted only if it is short.
    """

    wanted: frozenset[str | tuple[Input, bool]]
    captures: Captures


Outcome = Variant | Request
