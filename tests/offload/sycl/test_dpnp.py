import gc
import subprocess
import sys
import time
import weakref

import cloudpickle
import dpctl
import dpnp
import numba
import numpy as np

import numba_ext as nx
from numba_ext.host.sycl import pool


def test_results_stay_on_their_queue_and_in_their_kind_of_memory():
    a = dpnp.ones(3, usm_type="shared")
    b = a.to_device(dpctl.SyclQueue(a.sycl_context, a.sycl_device))
    x, y, z = nx.dpjit(lambda a, b: (a + 1, b + 1, a * dpnp.ones(3)))(a, b)
    assert (x.sycl_queue, y.sycl_queue) == (a.sycl_queue, b.sycl_queue)
    assert (x.usm_type, z.usm_type) == ("shared", "device")


def test_a_constant_of_dpnps_does_not_make_a_host_function_slow():
    scaled = nx.dpjit(lambda a: a.size * dpnp.pi * dpnp.float32(a[0]))
    assert scaled(np.ones(2)) == 2 * np.pi and scaled.signatures


def test_memory_is_used_again_only_once_it_is_free_and_is_then_given_up():
    def address(array):
        return array.get_array()._pointer

    plus, a = nx.dpjit(lambda a, n: a + n), dpnp.zeros(pool.LEAST_BYTES)
    view, dropped = plus(a, 1)[5:], address(plus(a, 2))
    assert address(plus(a, 3)) == dropped and float(view[0]) == 1
    del view
    nx.synchronize(), gc.collect()
    deadline = time.monotonic() + 60
    while pool.lend.__self__._sweeper and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not pool.lend.__self__._idle


def test_a_pickled_function_keeps_its_signature():
    halved = nx.dpjit((numba.typeof(dpnp.ones(2)), numba.float32))(lambda a, x: (a * x, type(x)))
    script = "import pickle, sys, dpnp; print(pickle.load(sys.stdin.buffer)(dpnp.ones(2), 3)[1])"
    done = subprocess.run(
        [sys.executable, "-c", script], input=cloudpickle.dumps(halved), capture_output=True
    )
    assert b"float32" in done.stdout, done.stderr


def test_a_recorded_call_keeps_no_array():
    fill, a = nx.dpjit(lambda a: a.fill(3)), dpnp.zeros(3)
    fill(a)
    nx.synchronize()
    assert a.asnumpy().tolist() == [3, 3, 3]
    kept, a = weakref.ref(a.get_array()), None
    gc.collect()
    assert kept() is None


def test_numpys_arrays_are_made_on_the_host_whatever_gives_their_size():
    counts = nx.dpjit(lambda keys: np.zeros(keys.max() + 1))(dpnp.arange(4))
    assert (type(counts), counts.shape) == (np.ndarray, (4,))
