"""What a back end provides, and what it makes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from numba_ext.analysis.program import Program
from numba_ext.ir.assumptions import Assumptions
from numba_ext.ir.function import Function
from numba_ext.ir.inputs import Parameter
from numba_ext.ir.printer import ENTRY_POINT as ENTRY_POINT
from numba_ext.transforms.pipeline import Capabilities


class Backend(ABC):
    """Turns neutral IR into the code for one kind of device. It imports no driver.

    A back end is a frozen dataclass, and so is its own key: equal ones build equal binaries.
    """

    @property
    @abstractmethod
    def capabilities(self) -> Capabilities:
        """What the shared passes need to know of the device."""

    @abstractmethod
    def defines(self, symbol: str) -> bool:
        """Whether a user's `@intrinsic` may call this function on the device."""

    def tune(self, function: Function, assumptions: Assumptions) -> Function:
        """Run the passes that make code faster on this device. The checks are branches by now."""
        return function

    def fitted_to(self, function: Function, assumptions: Assumptions) -> "Backend":
        """The back end that is to legalise and lower this function."""
        return self

    def legalize(self, function: Function, program: Program) -> None:  # noqa: B027
        """Rewrite what LLVM or the driver gets wrong. This may still read inputs of the launch."""

    @abstractmethod
    def lower(self, function: Function, program: Program, assumptions: Assumptions) -> str:
        """Replace our intrinsics and address spaces, and give the module with its entry point."""

    @abstractmethod
    def emit(self, llvm_ir: str) -> bytes:
        """What the driver loads."""


@dataclass(frozen=True, eq=False)
class Binary:
    """A program's code for one back end, and for the launches of which `assumptions` hold."""

    backend: Backend
    assumptions: Assumptions
    parameters: tuple[Parameter, ...]  # Of `ENTRY_POINT`, in order.
    spilled: tuple[Parameter, ...]  # The 8-byte words of the spill buffer, in order.
    llvm_ir: str
    code: bytes
