"""Turns the cases' OpenCL C into CUDA C, and compiles that with NVRTC."""

import re
from collections.abc import Mapping
from typing import Any

from cuda.bindings import nvrtc

from benchmarks.case import c_literal

# Not macros, since CUDA's own headers use some of these words.
_WORDS = {
    "kernel": 'extern "C" __global__',
    "global": "",
    "local": "__shared__",
    "restrict": "__restrict__",
    "uchar": "unsigned char",
    "uint": "unsigned",
    "INDEX": "int",  # As CUDA programmers write it: 64-bit indices are slower on a card.
    "atomic_add": "atomicAdd",
    "atomic_add_double": "atomicAdd",
}
_PRELUDE = """
#define ALONG(v, dimension) int((dimension) == 0 ? v.x : (dimension) == 1 ? v.y : v.z)
#define get_local_id(d) ALONG(threadIdx, d)
#define get_group_id(d) ALONG(blockIdx, d)
#define get_global_id(d) (get_group_id(d) * ALONG(blockDim, d) + get_local_id(d))
#define GUARD(is_beyond) if (is_beyond) return
#define barrier(fence) __syncthreads()
#define INFINITY __int_as_float(0x7f800000)
"""

# Keeps its stream busy, so that the host can queue work behind it.
DELAY = """
__device__ unsigned long long now() {
    unsigned long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

extern "C" __global__ void run(unsigned long long nanoseconds) {
    for (unsigned long long start = now(); now() - start < nanoseconds;) {}
}
"""


def translate(opencl: str, defines: Mapping[str, int | float]) -> str:
    constants = "".join(f"#define {name} {c_literal(value)}\n" for name, value in defines.items())
    return _PRELUDE + constants + re.sub(r"\w+", lambda w: _WORDS.get(w[0], w[0]), opencl)


def compile_cuda_c(source: str, arch: str) -> tuple[bytes, str]:
    """The cubin and the PTX, with NVRTC's defaults. CuPy would have it flush subnormals to zero."""
    (program,) = _results(nvrtc.nvrtcCreateProgram(source.encode(), b"run.cu", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, 1, [f"-arch={arch}".encode()])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = _fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            raise RuntimeError(f"{status.name}: {log[:-1].decode()}")
        cubin = _fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        return cubin, _fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)[:-1].decode()
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _fetch(program: Any, get_size: Any, get_contents: Any) -> bytes:
    (size,) = _results(get_size(program))
    contents = bytearray(size)
    _results(get_contents(program, contents))
    return bytes(contents)


def _results(reply: tuple[Any, ...]) -> list[Any]:
    status, *results = reply
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(status.name)
    return results
