"""Prepares launches on the default device: of Python kernels, and of OpenCL C."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import dpctl.program
import dpnp
import numpy as np

from benchmarks.case import Arrays, Case, check_outputs

Launch = Callable[[], object]


def to_device(arrays: Arrays) -> list[dpnp.ndarray]:
    copies = [dpnp.asarray(array) for array in arrays]
    copies[0].sycl_queue.wait()
    return copies


def checked(who: str, launch: Launch, arrays: Sequence[dpnp.ndarray], expected: Arrays) -> Launch:
    """Returns `launch`, once it has turned zeroed outputs into the expected ones."""
    outputs = arrays[-len(expected) :]
    for output in outputs:
        output[...] = 0
    outputs[0].sycl_queue.wait()
    launch()
    check_outputs(who, [dpnp.asnumpy(output) for output in outputs], expected)
    return launch


def python_launch(library: ModuleType, case: Case, arrays: Sequence[dpnp.ndarray]) -> Launch:
    """The launch of a case's kernel by `library`, which is numba_ext or numba_dpex."""
    kapi = library.kernel_api
    # numba-dpex computes in double precision wherever a Python float appears.
    real = np.float32 if library.__name__ == "numba_dpex" else float
    kernel = library.kernel(case.make_kernel(kapi, real))
    if case.local_size:
        space = kapi.NdRange(case.global_size, case.local_size)
    else:
        space = kapi.Range(*case.global_size)
    accessors = [kapi.LocalAccessor(shape, dtype) for shape, dtype in case.local_arrays]
    return partial(library.call_kernel, kernel, space, *arrays, *accessors)


def opencl_launch(
    source: str,
    defines: Mapping[str, int | float],
    arrays: Sequence[dpnp.ndarray],
    global_size: Sequence[int],
    local_size: Sequence[int] | None = None,
) -> Launch:
    """A bare `SyclQueue.submit`, with ready-made arguments, of the kernel `run` in `source`."""
    queue = arrays[0].sycl_queue
    options = " ".join(f"-D{name}={_c_literal(value)}" for name, value in defines.items())
    program = dpctl.program.create_program_from_source(queue, source, options)
    memory = [array.get_array().usm_data for array in arrays]
    sizes = [list(size) for size in (global_size, local_size) if size]
    return partial(queue.submit, program.get_sycl_kernel("run"), memory, *sizes)


def _c_literal(value: Any) -> str:
    return f"{value!r}f" if isinstance(value, float) else str(value)
