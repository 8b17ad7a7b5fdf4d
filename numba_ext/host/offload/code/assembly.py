"""Make a new code object from some instructions of an old one, and others."""

from collections import defaultdict
from types import CodeType

from bytecode import Bytecode
from bytecode.instr import Instr, Label, TryBegin, TryEnd

from numba_ext.host.offload.code.flow import Flow


class Assembler:
    """`labels` has one for each position of the old code. `listing` starts with its attributes."""

    def __init__(self, flow: Flow, keeps_handlers: bool) -> None:
        self._flow, self._keeps_handlers = flow, keeps_handlers
        self.listing: Bytecode = flow.listing.copy()
        self.listing.clear()
        self.listing.argnames = list(flow.listing.argnames)
        self.labels: defaultdict[int, Label] = defaultdict(Label)
        self._handler: TryBegin | None = None
        self._open: TryBegin | None = None

    def add(self, position: int, *entries: Instr | Label) -> None:
        """New instructions get the line and the exception handler of the one at `position`."""
        if self._keeps_handlers:
            self._enter(position)
        for entry in entries:
            if isinstance(entry, Instr) and not entry.location:
                entry.lineno = self._flow.line_of(position)
            self.listing.append(entry)

    def copied(self, position: int, label: Label | None = None) -> Instr:
        """If it jumps, then to `label`, or else to its old target."""
        inst = self._flow[position].copy()
        if (target := self._flow.target_of(position)) is not None:
            inst.arg = label or self.labels[target]
        return inst

    def finish(self, extra_stack: int) -> CodeType:
        self._close()
        size = self._flow.code.co_stacksize + extra_stack
        return self.listing.to_code(stacksize=size, compute_exception_stack_depths=False)

    def _enter(self, position: int) -> None:
        if (handler := self._flow.handlers[position]) is self._handler:
            return
        self._close()
        self._handler = handler
        if handler and (target := self._flow.handler_of(position)) is not None:
            self._open = TryBegin(self.labels[target], handler.push_lasti, handler.stack_depth)
            self.listing.append(self._open)

    def _close(self) -> None:
        if self._open:
            self.listing.append(TryEnd(self._open))
        self._open = None
