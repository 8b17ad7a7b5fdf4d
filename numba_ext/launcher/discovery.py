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
from numba_ext.launcher import drivers

NO_DEVICE = (
    "no SYCL device was found. For the CPU on x86-64, `pip install intel-opencl-rt`; "
    "for a GPU, install its OpenCL or Level Zero driver. Then import numba_ext before making "
    "any dpnp array, and check with `python -m numba_ext`"
)

_WHEEL, _DRIVER = "intel-opencl-rt", "libintelocl.so"


def offer_default_device() -> None:
    """Name the driver in the intel-opencl-rt wheel, whose own ICD file has a wrong path.

    The OpenCL loader reads the variable when a device is first asked for, and loads these
    drivers in addition to the system's. A user's own setting stands.
    """
    drivers.correct_pocl()
    if driver := _wheel_driver():
        offered = os.environ.setdefault("OCL_ICD_FILENAMES", str(driver)).split(os.pathsep)
        is_offered = any(Path(each).resolve() == driver for each in offered)
        if is_offered and metadata.version(_WHEEL).startswith(drivers.INTEL_RELEASE):
            drivers.correct_intel(driver)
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
        for file in metadata.files(_WHEEL) or ():
            if file.name == _DRIVER:
                return Path(str(file.locate())).resolve()
    return None
