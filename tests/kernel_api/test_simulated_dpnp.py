"""The simulator on arrays that live on a device."""

import types

import dpnp
import numpy as np
import pytest
from dpnp import maximum

from numba_ext.kernel_api import Range, call_kernel


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_views_alias_as_in_numpy(usm_type):
    def k(item, views, whole, scalar, empty):
        i = item.get_id(0)
        views[0][i] += views[1][i, 1] + scalar[()] + empty.size
        whole[-1 - i, 0] = views[0][i] * 2

    def run(a):
        call_kernel(k, Range(3), (a[::-2, 3], a.T[1:]), a, a[2, 2, ...], a[:0])
        return a

    on_device = run(dpnp.arange(24, dtype="f4", usm_type=usm_type).reshape(6, 4) + 1)
    before = np.arange(24, dtype="f4").reshape(6, 4) + 1
    assert np.array_equal(dpnp.asnumpy(on_device), run(before.copy()))
    assert not np.array_equal(dpnp.asnumpy(on_device), before)


def test_any_usm_array_and_dpnp_ufuncs():
    def k(item, a, b):
        i = item.get_id(0)
        b[i] = maximum(dpnp.sqrt(a[i]), dpnp.float32(1.5)) + dpnp.abs(-dpnp.pi)

    a, b = dpnp.arange(4, dtype="f4"), dpnp.zeros(4, dtype="f4")
    foreign = types.SimpleNamespace(__sycl_usm_array_interface__=b.__sycl_usm_array_interface__)
    call_kernel(k, Range(4), a.get_array(), foreign)
    expected = np.maximum(np.sqrt(np.arange(4, dtype="f4")), 1.5) + np.pi
    assert np.array_equal(dpnp.asnumpy(b), expected)


def test_writes_before_an_error_are_kept():
    def k(item, a, frozen):
        a[0] = 5
        frozen[0] = 5

    a, frozen = dpnp.zeros(1, dtype="i4"), dpnp.zeros(1, dtype="i4")
    frozen.flags.writable = False
    with pytest.raises(ValueError, match="read-only"):
        call_kernel(k, Range(1), a, frozen)
    assert (int(a[0]), int(frozen[0])) == (5, 0)
