"""Have a driver build a form, without letting it crash or hang the user's process.

The vectoriser of Intel's CPU driver does both on some valid kernels. So a helper process
builds each module first, and what it does not survive is built without vectors.
"""

import logging
from functools import cache
from pathlib import Path
from typing import Any

import dpctl
import dpctl.program

from numba_ext.child import Child
from numba_ext.errors import BackendError
from numba_ext.forms import entry
from numba_ext.forms.form import Form
from numba_ext.launcher import builder, drivers
from numba_ext.spirv import emitter

VECTORIZER_SECONDS = 30

logger = logging.getLogger("numba_ext")
taster = Child(Path(builder.__file__))
taster.variables = drivers.settings


def build(form: Form, queue: dpctl.SyclQueue) -> Any:
    device, spirv = queue.sycl_device, form.spirv
    failure = f"the driver of {device.name.strip()} could not build the kernel"
    if not _is_safe(spirv, device, VECTORIZER_SECONDS):
        logger.debug("%s, and is asked not to vectorise it", failure)
        spirv = emitter.helper.emit(entry.unvectorized(form.llvm_ir))
        if not _is_safe(spirv, device, emitter.TIMEOUT_SECONDS):
            raise BackendError(f"{failure}: it crashes or hangs", form.llvm_ir)
    try:
        return dpctl.program.create_program_from_spirv(queue, spirv)
    except dpctl.program.SyclProgramCompilationError as error:
        # dpctl has dropped the log, and has loaded this library.
        is_opencl = device.backend == dpctl.backend_type.opencl
        log = is_opencl and builder.build("libOpenCL.so.1", device.name.strip(), spirv)
        raise BackendError(f"{failure}\n{log or error}", form.llvm_ir) from None


def _is_safe(spirv: bytes, device: dpctl.SyclDevice, seconds: float) -> bool:
    if not (device.is_cpu and device.sycl_platform.name.startswith("Intel")):
        return True
    return taster.ask((_intel_driver(), device.name.strip(), spirv), seconds) is not None


@cache
def _intel_driver() -> str:
    mappings = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    return next(line[line.index("/") :] for line in mappings if "/libintelocl.so" in line)
