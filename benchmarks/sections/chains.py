"""A thousand steps of a heat solver, each a launch, through every interface."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import dpnp
import numba
import numpy as np

import numba_ext as nx
from benchmarks.case import check_outputs
from benchmarks.device import to_device
from benchmarks.results import Figure, Settings
from benchmarks.timing import turn_of, typical_in_turn

STEPS, RATE = 1000, 0.2
SMALL, LARGE = 64, 401


@nx.kernel
def step(item, u, v):
    i, j = item.get_id(0) + 1, item.get_id(1) + 1
    v[i, j] = u[i, j] + RATE * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j])


def blocking(u, v):
    interior = nx.Range(u.shape[0] - 2, u.shape[1] - 2)
    for _ in range(STEPS):
        nx.call_kernel(step, interior, u, v)
        u, v = v, u


def asynchronous(u, v):
    interior = nx.Range(u.shape[0] - 2, u.shape[1] - 2)
    for _ in range(STEPS):
        nx.call_kernel_async(step, interior, (), u, v)
        u, v = v, u
    nx.synchronize()


def with_prange(u, v):
    for _ in range(STEPS):
        for i in nx.prange(1, u.shape[0] - 1):
            for j in nx.prange(1, u.shape[1] - 1):
                around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                v[i, j] = u[i, j] + RATE * (around - 4 * u[i, j])
        u, v = v, u


def with_slices(u, v):
    for _ in range(STEPS):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        v[1:-1, 1:-1] = u[1:-1, 1:-1] + RATE * (around - 4 * u[1:-1, 1:-1])
        u, v = v, u


def asynchronous_launches(settings: Settings) -> Iterator[Figure]:
    for edge in (SMALL, LARGE):
        times = _step_times(edge, {"async": asynchronous, "blocking": blocking}, {}, settings)
        name = f"Asynchronous launch over a blocking one, {edge} x {edge} heat step"
        yield Figure(name, times["async"], times["blocking"])


def heat_solver(settings: Settings) -> Iterator[Figure]:
    launches, in_loops = nx.dpjit(blocking), numba.njit(with_prange)
    on_host = {"launches on NumPy's arrays": launches}
    on_device = {
        "launches": launches,
        "prange": nx.dpjit(with_prange),
        "slices": nx.dpjit(with_slices),
    }
    for edge in (SMALL, LARGE):
        times = _step_times(edge, on_device, on_host | {"njit": in_loops}, settings)
        for way in on_device | on_host:
            name = f"{edge} x {edge} heat step from dpjit with {way}, over njit's"
            yield Figure(name, times[way], times["njit"])


def _step_times(
    edge: int,
    on_device: Mapping[str, Callable[..., None]],
    on_host: Mapping[str, Callable[..., None]],
    settings: Settings,
) -> dict[str, float]:
    start = np.random.default_rng(0).random((edge, edge))
    expected, turns = _solved_by_numpy(start), {}
    for who, solver in {**on_device, **on_host}.items():
        pair = [start.copy(), start.copy()]
        solve = partial(solver, *(to_device(pair) if who in on_device else pair))
        solve()
        check_outputs(who, [dpnp.asnumpy(solve.args[0])], [expected])
        turns[who] = turn_of(partial(_to_the_end, solve))
    return {who: s / STEPS for who, s in typical_in_turn(turns, settings.rounds).items()}


def _to_the_end(solve: Callable[[], None]) -> None:
    solve()
    nx.synchronize()


def _solved_by_numpy(start: np.ndarray) -> np.ndarray:
    u = start.copy()
    for _ in range(STEPS):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u[1:-1, 1:-1] += RATE * (around - 4 * u[1:-1, 1:-1])
    return u
