import gc
import threading
import weakref
from contextlib import nullcontext

import dpctl
import dpnp
import pytest
from dpctl.utils import SequentialOrderManager

import numba_ext as nx
from numba_ext.launcher.sycl import backlog, events, runtime
from numba_ext.launcher.sycl.buffers import CopiedBuffer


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


@nx.kernel
def await_signal(item, flags):
    nx.kernel_api.AtomicRef(flags, 0).store(1)
    for _ in range(10**10):
        if nx.kernel_api.AtomicRef(flags, 1).load():
            flags[2] = 1
            break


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


@pytest.mark.parametrize("at", [2, 7], ids=["succeeds", "fails"])
def test_arguments_go_though_nobody_waits_or_launches_again(at):
    a, gone = dpnp.zeros(3, dtype="i8"), threading.Event()
    weakref.finalize(a.get_array(), gone.set)
    nx.call_kernel_async(bump, ONE, [], a, at)
    del a
    assert gone.wait(60)
    with pytest.raises(IndexError) if at == 7 else nullcontext():
        nx.synchronize()


def test_a_long_chain_stays_in_order_with_dpnp_and_keeps_its_temporaries():
    @nx.kernel
    def mix(item, a, b):
        i = item.get_id(0)
        for _ in range(20):
            a[i] = (3 * a[i] + b[i]) & 0xFFFF

    a, expected = dpnp.zeros(20_011, dtype="i8"), 0
    for step in range(600):
        # Freed memory would be filled for a later step, while this one still reads it.
        nx.call_kernel_async(mix, nx.Range(a.size), [], a, dpnp.full(a.size, step))
        for _ in range(20):
            expected = (3 * expected + step) & 0xFFFF
        if step % 100 == 99:
            a += 1
            expected += 1
    assert set(dpnp.asnumpy(a).tolist()) == {expected}


def test_launches_queue_up_behind_one_that_waits_for_the_host():
    flags = dpnp.zeros(3, dtype="i4", usm_type="shared")
    flags.sycl_queue.wait()
    words = memoryview(flags.get_array().usm_data).cast("i")
    bump.warmup(ONE, flags, 2)
    nx.call_kernel_async(await_signal, ONE, [], flags)
    for _ in range(3 * backlog.LONG):
        host_event, _ = nx.call_kernel_async(bump, ONE, [], flags, 2)
    assert words[2] == 0
    words[1] = 1
    dpctl.SyclEvent.wait_for([host_event])
    assert words[2] == 1 + 3 * backlog.LONG


def test_a_wait_polls_only_while_the_launches_are_brief():
    class Launch:
        def __init__(self, is_brief):
            self.is_done, self.looks = is_brief, 0

        def wait(self):
            assert not self.is_done
            self.is_done = True

        @property
        def execution_status(self):
            self.looks += 1
            statuses = dpctl.event_status_type
            return statuses.complete if self.is_done else statuses.running

    waiter, brief, long = events.Waiter(), Launch(True), [Launch(False) for _ in range(200)]
    for launch in (brief, *long):
        waiter.wait(launch)
        assert launch.is_done
    assert 0 < sum(launch.looks > 1 for launch in long) <= 10


def test_no_error_of_several_is_dropped():
    arrays = [dpnp.zeros(2, dtype="i8", sycl_queue=dpctl.SyclQueue()) for _ in range(2)]
    for a, at in zip(arrays, (5, 6), strict=True):
        nx.call_kernel_async(bump, ONE, [], a, at)
    with pytest.raises(IndexError, match="index 5") as caught:
        nx.synchronize()
    assert "index 6" in "".join(caught.value.__notes__)
    nx.synchronize()


def test_waiting_releases_the_gil():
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


def test_synchronize_with_a_queue_raises_that_queues_error_alone():
    first, second = (dpnp.zeros(2, dtype="i8", sycl_queue=dpctl.SyclQueue()) for _ in range(2))
    nx.call_kernel_async(bump, ONE, [], second, 7)
    nx.synchronize(first.sycl_queue)
    with pytest.raises(IndexError, match="index 7"):
        nx.synchronize(second.sycl_queue)


def test_a_plan_follows_dpctl_to_a_new_order_manager():
    a = dpnp.zeros(3, dtype="i8")
    churn[1](a, 1)
    bump[1](a, 2)
    SequentialOrderManager.clear()
    _, slow = nx.call_kernel_async(churn, ONE, [], a, 10**8)
    assert SequentialOrderManager[a.sycl_queue].num_submitted_events == 1
    SequentialOrderManager.clear()
    _, slow = nx.call_kernel_async(churn, ONE, [], a.to_device(dpctl.SyclQueue()), 10**8)
    SequentialOrderManager[a.sycl_queue].add_event_pair(slow, slow)  # As dpnp would.
    bump[1](a, 2)
    assert slow.execution_status == dpctl.event_status_type.complete
    nx.synchronize()


def test_a_status_that_dpctl_cannot_tell_means_a_lost_device():
    class Swallowed:
        """An event as dpctl presents it once it has swallowed the driver's exception."""

        def wait(self):
            pass

        @property
        def execution_status(self):
            raise ValueError("Unknown event status.")

    with pytest.raises(nx.DeviceError, match="lost"):
        events.wait(Swallowed())


def test_errors_and_prints_arrive_through_the_buffers_of_a_gpu(monkeypatch, capsys):
    @nx.kernel
    def show(item, a, at):
        if a[at] >= 0:
            print(a[at])

    monkeypatch.setattr(runtime, "SharedBuffer", CopiedBuffer)
    a = dpnp.array([-1, 5, 6], sycl_queue=dpctl.SyclQueue())
    for at in (1, 7, 0, 8, 2):
        with pytest.raises(IndexError, match=f"index {at}") if at > 2 else nullcontext():
            show[1](a, at)
    assert capsys.readouterr().out == "5\n6\n"
    spare = runtime.runtime_for(a.sycl_queue).spare_buffers.values()
    assert [buffer.memory.get_usm_type() for (buffer,) in spare] == ["device"] * 2
