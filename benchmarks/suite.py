"""numba_ext on a SYCL device, beside OpenCL C, Numba's parallel loops and other compilers."""

from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

import dpctl

from benchmarks.results import Settings
from benchmarks.sections import blas, chains, compiling, constants, launching
from benchmarks.sections.kernels import measure, start_peers

__all__ = ["SECTIONS", "describe", "measure"]

SECTIONS = {
    "blas": blas.matrix_product,
    "ranges": launching.awkward_ranges,
    "launch": launching.warm_launch,
    "async": chains.asynchronous_launches,
    "heat": chains.heat_solver,
    "variants": launching.many_variants,
    "dpjit": launching.compiled_loop,
    "compile": compiling.one_more_kernel,
    "startup": compiling.first_result,
    "scaling": compiling.scaling,
    "unrolling": compiling.unrolled_branches,
    "literals": constants.literals,
    "autotune": constants.autotuning,
}


def describe(settings: Settings) -> dict[str, Any]:
    device = dpctl.SyclDevice()
    description = {
        "hardware": {
            "device": device.name.strip(),
            "driver": device.driver_version,
            "compute_units": device.max_compute_units,
        },
        "versions": {name: version(name) for name in ("dpctl", "dpnp")},
    }
    with ExitStack() as stack:
        for peer in start_peers(settings, stack).values():
            description.setdefault("peer_versions", {}).update(peer.call("versions"))
    return description
