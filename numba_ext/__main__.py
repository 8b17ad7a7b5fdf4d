"""`python -m numba_ext`: list versions and devices, and run a kernel on each device."""

import platform
import sys
from typing import Any

import dpctl
import dpnp
import llvmlite
import numba
import numpy as np

import numba_ext as nx
from numba_ext.launcher import limits
from numba_ext.launcher.discovery import NO_DEVICE


@nx.kernel
def _scaled_ids(item: nx.kernel_api.Item, out: Any, factor: int) -> None:
    i = item.get_id(0)
    out[i] = i * numba.literally(factor)


def _trial(device: dpctl.SyclDevice) -> str | None:
    """What went wrong, if anything."""
    try:
        out = dpnp.empty(100, dtype="int32", device=device)
        nx.call_kernel(_scaled_ids, nx.Range(out.size), out, 3)
    except Exception as error:  # Whatever one driver does, go on to the next.
        return f"{type(error).__name__}: {error}"
    return None if np.array_equal(dpnp.asnumpy(out), 3 * np.arange(100)) else "wrong results"


def _report(device: dpctl.SyclDevice) -> bool:
    failure, sizes = _trial(device), device.sub_group_sizes
    facts = {
        "driver": f"{device.sycl_platform.name}, {device.driver_version}",
        "compute units": device.max_compute_units,
        "work-group": f"{device.max_work_group_size} items",
        "sub-group sizes": f"{min(sizes)} to {max(sizes)}" if sizes else "none",
        "global memory": f"{device.global_mem_size / 2**30:.1f} GiB",
        "local memory": f"{device.local_mem_size // 2**10} KiB",
        "private memory": f"{limits.PRIVATE_BYTES_PER_ITEM // 2**10} KiB",
        "float64": "yes" if device.has_aspect_fp64 else "no",
        "test kernel": f"FAILED: {failure}" if failure else "ok",
    }
    print(f"\n{device.name.strip()} ({device.filter_string})")
    for label, fact in facts.items():
        print(f"  {label:16} {fact}")
    return failure is None


def main() -> int:
    print(f"{'python':10} {platform.python_version()}")
    for module in (nx, numba, llvmlite, np, dpctl, dpnp):
        print(f"{module.__name__:10} {module.__version__}")
    if not (devices := dpctl.get_devices()):
        print(f"\n{NO_DEVICE}", file=sys.stderr)
        return 1
    return list(map(_report, devices)).count(False)


if __name__ == "__main__":
    sys.exit(main())
