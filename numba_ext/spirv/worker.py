"""The compile helper: a script that forks once for each module that it is sent.

The back end corrupts the second module that one process emits, and aborts on IR that it cannot
take. A fork contains both, and keeps LLVM's process-wide options away from the user's Numba.
This file imports nothing of numba_ext, so that it starts quickly.
"""

import os
import resource
import signal
import sys
import tempfile
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn

EXTENSIONS = "+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float_min_max"


def serve(client: Connection, triple: str) -> None:
    """Answer each `(LLVM IR, seconds allowed)` with the module's bytes, or with an error text."""
    from llvmlite import binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.set_option("numba_ext", f"--spirv-ext={EXTENSIONS}")
    machine = llvm.Target.from_triple(triple).create_target_machine(opt=0)

    def emit(text: str, results: Connection, log: int) -> NoReturn:
        try:
            client.close()
            os.dup2(log, 2)
            module = llvm.parse_assembly(text)
            module.triple, module.data_layout = triple, str(machine.target_data)
            module.verify()
            results.send_bytes(machine.emit_object(module))
        except RuntimeError as error:
            os.write(2, str(error).encode())
        finally:
            os._exit(0)

    while True:
        text, seconds = client.recv()
        results, sink = Pipe(duplex=False)
        with results, sink, tempfile.TemporaryFile() as log:
            if (child := os.fork()) == 0:
                emit(text, sink, log.fileno())
            sink.close()
            try:
                # The client becomes readable only by closing: it has died or given up.
                ready = wait([results, client], seconds)
                client.send(results.recv_bytes() if results in ready else f"over {seconds} s")
            except EOFError:
                log.seek(0)
                client.send(log.read().decode(errors="replace").strip() or "it crashed")
            finally:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # Else the user's pipes would stay open.
    sys.path[:] = sys.argv[2:]
    try:
        serve(Connection(0), sys.argv[1])
    except (EOFError, ConnectionError):
        os._exit(0)
