"""Emit SPIR-V through the compile helper, and look after that process."""

import atexit
import os
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from numba_ext.errors import BackendError
from numba_ext.spirv.passes import TRIPLE

TIMEOUT_SECONDS = 300


class Helper:
    """The client of one `worker.py` process, which ends when its socket closes."""

    def __init__(self) -> None:
        self.pid: int | None = None
        self._socket: Connection | None = None
        self._lock = threading.RLock()

    def start(self) -> Connection:
        """Start the process unless it runs, without waiting until it is ready."""
        with self._lock:
            if self._socket is None:
                ours, theirs = Pipe()
                script = str(Path(__file__).with_name("worker.py"))
                with theirs:
                    # `subprocess` would fork, which the driver's threads make unsafe.
                    self.pid = os.posix_spawn(
                        sys.executable,
                        [sys.executable, "-I", "-S", script, TRIPLE, *map(str, sys.path)],
                        os.environ,
                        file_actions=[
                            (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                        ],
                        setpgroup=0,  # Ctrl-C at the terminal is for the user's process alone.
                    )
                self._socket = ours
            return self._socket

    def stop(self) -> None:
        socket, pid = self._socket, self.pid
        self._socket = self.pid = None
        if socket is not None and pid is not None:
            socket.close()
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)

    def emit(self, llvm_ir: str) -> bytes:
        """The SPIR-V of a module. Raises BackendError if LLVM fails, aborts or hangs on it."""
        with self._lock:
            answer = self._ask(llvm_ir) or self._ask(llvm_ir) or "the compile helper keeps dying"
        if isinstance(answer, str):
            raise BackendError(f"LLVM's SPIR-V back end failed: {answer[:1000]}", llvm_ir)
        return answer

    def _ask(self, llvm_ir: str) -> bytes | str | None:
        answer: bytes | str | None = None
        try:
            socket = self.start()
            with suppress(EOFError, ConnectionError):
                socket.send((llvm_ir, TIMEOUT_SECONDS))
                answer = socket.recv()
        finally:
            if answer is None:  # It died, or Ctrl-C left an answer that no one will read.
                self.stop()
        return answer

    def _disown(self) -> None:
        """After a fork: the process and the lock are the parent's."""
        self._socket = self.pid = None
        self._lock = threading.RLock()


helper = Helper()
atexit.register(helper.stop)
os.register_at_fork(after_in_child=helper._disown)
