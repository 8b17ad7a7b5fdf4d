"""Make the default device visible, and say what to do when there is none."""

import atexit
import os
import sys
import warnings
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import dpctl

from numba_ext.errors import NoDeviceError

NO_DEVICE = (
    "no SYCL device was found. For the CPU on x86-64, `pip install intel-opencl-rt`; "
    "for a GPU, install its OpenCL or Level Zero driver. Then import numba_ext before making "
    "any dpnp array, and check with `python -m numba_ext`"
)

_DRIVER = "libintelocl.so"


def offer_default_device() -> None:
    """Name the driver in the intel-opencl-rt wheel, whose own ICD file has a wrong path.

    The OpenCL loader reads the variable when a device is first asked for, and loads these
    drivers in addition to the system's. A user's own setting stands.
    """
    # PoCL's default way of running a work-group miscompiles barriers under conditions.
    os.environ.setdefault("POCL_WORK_GROUP_METHOD", "cbs")
    if driver := _wheel_driver():
        os.environ.setdefault("OCL_ICD_FILENAMES", str(driver))
    elif not dpctl.get_num_devices():
        warnings.warn(NO_DEVICE, RuntimeWarning, stacklevel=2)


def require_device() -> None:
    if not dpctl.get_num_devices():
        raise NoDeviceError(NO_DEVICE)


@atexit.register
def _advise_after_crash() -> None:
    """Without a device, a program fails at its first dpnp array, in dpctl's words alone."""
    fatal = getattr(sys, "last_value", None)
    from_dpctl = isinstance(fatal, dpctl.SyclDeviceCreationError | dpctl.SyclQueueCreationError)
    if from_dpctl and not dpctl.get_num_devices():
        print(f"numba_ext: {NO_DEVICE}", file=sys.stderr)


def _wheel_driver() -> Path | None:
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("intel-opencl-rt") or ():
            if file.name == _DRIVER:
                return Path(str(file.locate())).resolve()
    return None
