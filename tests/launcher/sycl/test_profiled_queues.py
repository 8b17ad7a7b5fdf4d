"""A profile moves kernels to a queue of its own, which must not show."""

import math

import dpctl
import dpnp
import pytest

import numba_ext as nx


@nx.kernel
def slow_update(item, a, rounds):
    x = a[0]
    for _ in range(rounds):
        x = math.sin(x)
    a[0] = 3 * a[0] + (x > 2)


@pytest.mark.parametrize("kind", ["default", "in_order", "enable_profiling"])
def test_launches_stay_in_order_with_their_queues_work(kind):
    queue = dpctl.SyclQueue(property=kind)
    a, after = (dpnp.ones(1, dtype="f4", sycl_queue=queue) for _ in range(2))
    with nx.profile() as launches:
        for _ in range(3):
            a += 1
            _, event = nx.call_kernel_async(slow_update, nx.Range(1), [], a, 10**5)
        queue.memcpy_async(
            after.get_array().usm_data, a.get_array().usm_data, 4, [event][queue.is_in_order :]
        )
        queue.wait()
    assert float(a[0]) == float(after[0]) == 66
    assert [launch.seconds > 0 for launch in launches] == [True] * 3


def test_reading_an_array_waits_for_a_profiled_asynchronous_launch():
    @nx.kernel
    def count_slowly(item, a, steps):
        for _ in range(steps):
            a[0] = (a[0] * 3 + 1) % 1009
        a[1] = 1

    a = dpnp.zeros(2, dtype="i8")
    with nx.profile():
        nx.call_kernel_async(count_slowly, nx.Range(1), [], a, 10**7)
        assert dpnp.asnumpy(a)[1] == 1
