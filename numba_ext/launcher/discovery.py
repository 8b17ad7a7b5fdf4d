"""Make the default device visible, and say what to do when there is none."""

import os
from contextlib import suppress
from importlib import metadata
from pathlib import Path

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
    if "OCL_ICD_FILENAMES" not in os.environ and (driver := _wheel_driver()):
        os.environ["OCL_ICD_FILENAMES"] = str(driver)


def _wheel_driver() -> Path | None:
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("intel-opencl-rt") or ():
            if file.name == _DRIVER:
                return Path(str(file.locate())).resolve()
    return None
