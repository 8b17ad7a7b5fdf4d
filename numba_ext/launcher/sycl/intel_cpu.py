"""Compile for Intel's CPU driver in a helper process, which sends the machine code back.

The driver miscompiles valid kernels unless some of its passes are turned off, and it reads such
options only once, when a process first uses it. Its vectoriser also crashes or hangs on some loops.
A process of our own has the right options whatever the user's has done, and may die.
"""

import logging
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import cast

import dpctl

from numba_ext.analysis.program import Program
from numba_ext.backends import emitter
from numba_ext.backends.interface import Binary
from numba_ext.backends.spirv import SpirvBackend
from numba_ext.child import Child
from numba_ext.dispatcher.variant import build_binary
from numba_ext.launcher.sycl import opencl

# The driver of intel-opencl-rt 2026.2, whose vectoriser we have fuzzed.
KNOWN_RELEASE = "2026.22."
OPTIONS = (
    "-vplan-enable-masked-variant=false",  # Masked inner loops lose the value that they leave.
    "-disable-x86-scalar-to-vector",  # Integers kept in vector registers get mixed up.
    "-unswitch-threshold=0",  # Unswitching makes long branches, whose joins it then misses.
    "-disable-auto-vec-dir-insert",  # A loop in scalar code has its float sums reordered.
    "-vplan-enable-soa-phis=false",  # A choice of two private addresses gives lanes the same one.
    # A memset of a private array fills only some lanes. The third pass is right but slow: it makes
    # each conversion between a float and an int64 a call, for one lane at a time.
    "-opt-disable=memcpyopt,loop-idiom,sycl-kernel-inst-to-func-call",
)
# The register allocator crashes on a few long kernels, unless it splits no range by regions.
LAST_RESORT = "-grow-region-complexity-budget=0"
VECTORIZER_SECONDS = 30

logger = logging.getLogger("numba_ext")


class Compiler:
    def __init__(self, device: dpctl.SyclDevice) -> None:
        self._name = device.name.strip()
        self._is_known = device.driver_version.startswith(KNOWN_RELEASE)
        options = OPTIONS if self._is_known else list(filter(self._accepts, OPTIONS))
        self._helper = self._start(*options)
        if not self._is_known:
            warnings.warn(
                f"Intel's CPU driver {device.driver_version} is a release whose faults numba_ext "
                "does not know, so kernels are not vectorised. For full speed, use the driver "
                "that is installed with numba_ext",
                RuntimeWarning,
                stacklevel=1,
            )

    def compile(self, program: Program, binary: Binary) -> tuple[bytes, str]:
        """The machine code, or else nothing and the reason."""
        if self._is_known:
            if answer := self._helper.ask(binary.code, VECTORIZER_SECONDS):
                return answer
            logger.debug("%s: the driver failed, and is asked not to vectorise it", program.name)
        scalar = replace(cast(SpirvBackend, binary.backend), vectorize=False)
        code = build_binary(program, scalar, binary.assumptions).code
        if not (answer := self._helper.ask(code, emitter.TIMEOUT_SECONDS)) and self._is_known:
            answer = self._ask_once(code, *OPTIONS, LAST_RESORT)
        return answer or (b"", "It crashes or hangs.")

    def _accepts(self, option: str) -> bool:
        """The driver exits on an option that it does not know."""
        return bool(self._ask_once(opencl.EMPTY_MODULE, option))

    def _ask_once(self, code: bytes, *options: str) -> tuple[bytes, str] | None:
        helper = self._start(*options)
        answer: tuple[bytes, str] | None = helper.ask(code, emitter.TIMEOUT_SECONDS)
        helper.stop()
        return answer

    def _start(self, *options: str) -> Child:
        mappings = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
        library = next(line[line.index("/") :] for line in mappings if "/libintelocl.so" in line)
        variables = {
            "CL_CONFIG_LLVM_OPTIONS": " ".join(options),
            "CL_CONFIG_USE_FAST_RELAXED_MATH": "False",
        }
        helper = Child(Path(opencl.__file__), library, self._name, variables=variables)
        helper.start()
        return helper


compiler_for = cache(Compiler)
