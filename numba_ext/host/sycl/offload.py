"""dpnp as a library whose array statements are fused."""

import math
from typing import Any

import dpnp
import numpy as np

from numba_ext.host.offload.arrays.layouts import Storage
from numba_ext.host.offload.arrays.libraries import ArrayLibrary, order_of
from numba_ext.host.sycl import pool

_USM_TYPES = ("device", "shared", "host")
_MAKE_HOST_ARRAYS = (
    *("array", "asarray", "asanyarray", "ascontiguousarray", "from_dlpack"),
    *("empty", "zeros", "ones", "eye", "identity"),
)


class Dpnp(ArrayLibrary):
    def where(self, array: Any) -> Any:
        return array.sycl_queue

    def default_where(self) -> Any:
        return dpnp.get_normalized_queue_device()

    def memory_of(self, array: Any) -> int:
        return _USM_TYPES.index(array.usm_type)

    def array_of(self, number: Any, beside: Any) -> Any:
        return dpnp.asarray(number, sycl_queue=getattr(beside, "sycl_queue", None))

    def allocate(self, storage: Storage, where: Any) -> Any:
        shape, dtype, _, memory = storage
        is_pooled = not memory and (nbytes := math.prod(shape) * dtype.itemsize) >= pool.LEAST_BYTES
        return dpnp.ndarray(
            shape,
            dtype,
            buffer=pool.lend(nbytes, where) if is_pooled else None,
            order=order_of(storage),
            usm_type=_USM_TYPES[memory],
            sycl_queue=where,
        )

    def counterpart(self, function: Any) -> Any:
        """NumPy's functions refuse dpnp's arrays, where they pass CuPy's on."""
        name = getattr(function, "__name__", "")
        for theirs, ours in ((np, dpnp), (np.linalg, dpnp.linalg)):
            if vars(theirs).get(name) is function and name not in _MAKE_HOST_ARRAYS:
                return getattr(ours, name, function)
        return function
