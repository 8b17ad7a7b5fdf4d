"""Emit SPIR-V through the compile helper."""

import sys
from pathlib import Path

from numba_ext.child import Child
from numba_ext.errors import BackendError
from numba_ext.spirv.passes import TRIPLE

TIMEOUT_SECONDS = 300


class Helper(Child):
    def __init__(self) -> None:
        script, search_path = Path(__file__).with_name("worker.py"), map(str, sys.path)
        super().__init__(script, TRIPLE, *search_path, variables={})

    def emit(self, llvm_ir: str) -> bytes:
        """The SPIR-V of a module. Raises BackendError if LLVM fails, aborts or hangs on it."""
        request = llvm_ir, TIMEOUT_SECONDS
        answer: bytes | str = self.ask(request) or self.ask(request) or "the helper keeps dying"
        if isinstance(answer, str):
            raise BackendError(f"LLVM's SPIR-V back end failed: {answer[:1000]}", llvm_ir)
        return answer


helper = Helper()
