"""Which bytes a view covers, and how long a launch's arguments live. Neither needs a card."""

import threading
import weakref
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import numba_ext as nx
from numba_ext.launcher import libraries, lifetimes
from numba_ext.launcher.cuda import regions
from numba_ext.launcher.runtime import ArrayInfo

PATIENCE = 60  # Seconds. Only a failing test waits for that long.


def view_of(shape, strides):
    return ArrayInfo(libraries.NUMPY, np.dtype("i2"), shape, strides)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-30, 30)), max_size=4))
def test_rectangles_cover_the_elements_and_nothing_else(axes):
    view = view_of(tuple(n for n, _ in axes), tuple(step for _, step in axes))
    starts = {2 * int(np.dot(index, view.strides)) for index in np.ndindex(view.shape)}
    covered = {
        view.span.start + part.start + row * part.pitch + byte
        for part in regions.rectangles(view)
        for row in range(part.rows)
        for byte in range(part.width)
    }
    assert covered == starts | {start + 1 for start in starts}
    assert all(part.width <= part.pitch for part in regions.rectangles(view))


@pytest.mark.parametrize(
    ("shape", "strides", "count"),
    [((99, 99), (-1, 99), 1), ((99, 99), (200, 1), 1), ((3, 99), (999, 2), 3), ((3,), (2**31,), 3)],
)
def test_rectangles_are_few_and_within_the_drivers_pitch(shape, strides, count):
    assert len(list(regions.rectangles(view_of(shape, strides)))) == count


class Job:
    """Work that ends when it is waited for, and with it all that came earlier."""

    def __init__(self, earlier=None):
        self.earlier, self.is_over = earlier, False

    def has_ended(self):
        return self.is_over

    def wait(self):
        job = self
        while job:
            job.is_over, job = True, job.earlier


def hold(held, job, nbytes=0, stream=1):
    """Returns an event that is set once the job's argument has been freed."""
    argument, freed = np.zeros(1), threading.Event()
    weakref.finalize(argument, freed.set)
    held.hold(stream, job, argument, nbytes)
    return freed


def test_arguments_live_until_their_own_stream_has_ended():
    held, jobs = lifetimes.Lifetimes(2**30, nullcontext), [Job(), Job()]
    slow, quick = (hold(held, job, stream=n) for n, job in enumerate(jobs))
    jobs[1].wait()
    held.release_ended()
    assert quick.wait(PATIENCE) and not slow.is_set()
    jobs[0].wait()
    assert slow.wait(PATIENCE)


def test_releasing_waits_for_the_thread_that_is_freeing():
    has_started, has_returned, steps = threading.Event(), threading.Event(), []

    def free():
        has_started.set()
        has_returned.wait(0.2)
        steps.append("free")

    held, job, argument = lifetimes.Lifetimes(2**30, nullcontext), Job(), np.zeros(1)
    weakref.finalize(argument, free)
    held.hold(1, job, argument, 8)
    del argument
    job.wait()
    assert has_started.wait(PATIENCE)
    held.release_ended()
    seen = steps.copy()
    has_returned.set()
    assert seen == ["free"]


def test_with_no_further_launch_they_are_freed_in_the_cards_context():
    steps, has_left = [], threading.Event()

    @contextmanager
    def on_card():
        steps.append("enter")
        yield
        steps.append("leave")
        if "free" in steps:
            has_left.set()

    held, job, argument = lifetimes.Lifetimes(2**30, on_card), Job(), np.zeros(1)
    weakref.finalize(argument, steps.append, "free")
    held.hold(1, job, argument, 8)
    del argument
    job.wait()
    assert has_left.wait(PATIENCE) and steps[-3:] == ["enter", "free", "leave"]


@pytest.mark.parametrize(("nbytes", "most"), [(0, lifetimes.MAX_LAUNCHES), (2**28, 4), (2**31, 1)])
def test_a_thread_runs_only_so_far_ahead_and_never_waits_for_its_last_launch(nbytes, most):
    held, job, jobs = lifetimes.Lifetimes(2**30, nullcontext), None, []
    for _ in range(3 * most):
        jobs.append(job := Job(job))
        hold(held, job, nbytes)
        assert not job.is_over and sum(not each.is_over for each in jobs) <= most
    job.wait()


def test_a_lost_device_holds_nothing():
    class Lost(Job):
        def has_ended(self):
            raise nx.DeviceError("lost")

    assert hold(lifetimes.Lifetimes(2**30, nullcontext), Lost()).wait(PATIENCE)
