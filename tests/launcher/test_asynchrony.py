import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import dpctl
import dpnp
import pytest

import numba_ext as nx
from numba_ext.launcher import pending


@nx.kernel
def bump(item, a, at):
    a[at] += 1


@nx.kernel
def churn(item, a, rounds):
    x = a[0]
    for _ in range(rounds):
        x = (x * 5 + 1) ^ (x >> 7)
    a[1] = x
    a[2] += 1


ONE = nx.Range(1)


def test_events_order_launches_across_queues():
    first, second = dpctl.SyclQueue(), dpctl.SyclQueue()
    a = dpnp.zeros(3, dtype="i8", sycl_queue=first)
    same_memory = a.get_array().to_device(second)
    host_event, event = nx.call_kernel_async(churn, ONE, (), a, 10**7)
    assert isinstance(host_event, dpctl.SyclEvent) and isinstance(event, dpctl.SyclEvent)
    nx.call_kernel_async(bump, ONE, iter([event]), same_memory, at=2)[1].wait()
    assert event.execution_status == dpctl.event_status_type.complete
    assert int(same_memory[2]) == 2


def test_arguments_live_until_the_kernel_ends_and_no_longer():
    a = dpnp.zeros(3, dtype="i8")
    churn.warmup(ONE, a, 1)
    alive = weakref.ref(a.get_array())
    host_event, event = nx.call_kernel_async(churn, ONE, [], a, 10**8)
    del a
    assert alive() is not None or event.execution_status == dpctl.event_status_type.complete
    host_event.wait()
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("surface", ["synchronize", "synchronize(queue)", "launch", "async"])
def test_an_asynchronous_error_surfaces_once(surface):
    a = dpnp.zeros(2, dtype="i8")
    nx.call_kernel_async(bump, ONE, [], a, 7)[1].wait()
    with pytest.raises(IndexError, match="index 7"):
        {
            "synchronize": nx.synchronize,
            "synchronize(queue)": lambda: nx.synchronize(a.sycl_queue),
            "launch": lambda: nx.call_kernel(bump, ONE, a, 0),
            "async": lambda: nx.call_kernel_async(bump, ONE, [], a, 0),
        }[surface]()
    nx.call_kernel(bump, ONE, a, 1)
    assert dpnp.asnumpy(a).tolist() == [0, 1]


def test_no_error_of_several_is_dropped():
    arrays = [dpnp.zeros(2, dtype="i8", sycl_queue=dpctl.SyclQueue()) for _ in range(2)]
    for a, at in zip(arrays, (5, 6), strict=True):
        nx.call_kernel_async(bump, ONE, [], a, at)
    with pytest.raises(IndexError, match="index 5") as caught:
        nx.synchronize()
    assert "index 6" in "".join(caught.value.__notes__)
    nx.synchronize()


def test_many_asynchronous_launches_stay_bounded():
    a = dpnp.zeros(1, dtype="i8")
    for _ in range(4 * pending.MAX_IN_FLIGHT):
        nx.call_kernel_async(bump, ONE, [], a, 0)
        assert len(pending.in_flight[a.sycl_queue]) <= pending.MAX_IN_FLIGHT + 1
    nx.synchronize()
    assert int(a[0]) == 4 * pending.MAX_IN_FLIGHT and not pending.in_flight


def test_waiting_releases_the_gil():
    @nx.kernel
    def await_signal(item, flags):
        nx.kernel_api.AtomicRef(flags, 0).store(1)
        for _ in range(10**10):
            if nx.kernel_api.AtomicRef(flags, 1).load():
                flags[2] = 1
                break

    flags = dpnp.zeros(3, dtype="i4", usm_type="shared")
    flags.sycl_queue.wait()
    words = memoryview(flags.get_array().usm_data).cast("i")

    def signal():
        while not words[0]:
            pass
        words[1] = 1

    await_signal.warmup(ONE, flags)
    (thread := threading.Thread(target=signal, daemon=True)).start()
    nx.call_kernel(await_signal, ONE, flags)
    thread.join()
    assert words[2] == 1


def test_threads_get_their_own_errors():
    def work(at):
        a = dpnp.zeros(4, dtype="i8")
        for _ in range(50):
            nx.call_kernel(bump, ONE, a, at % 4)
            with pytest.raises(IndexError, match=f"index {at} "):
                nx.call_kernel(bump, ONE, a, at)
        return int(a[at % 4])

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(10, 18))) == [50] * 8
