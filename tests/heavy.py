"""Give small launches the passes that only those with much work repay."""

from unittest import mock

from numba_ext.analysis.mapping.hardware import Hardware
from numba_ext.launcher import scheduling


def heavy_launches():
    return mock.patch.object(scheduling, "WORTH_SCHEDULING", 0)


def small_gpu(_is_cpu, _cores, room):
    """As `scheduling.Hardware`, it has any device run the code that a GPU would get."""
    return Hardware(False, 1, min(room, 2**15))
