"""The three-line matrix product under `fastmath`, beside the BLAS of NumPy and of dpnp."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import dpnp
import numpy as np

import numba_ext as nx
from benchmarks.case import checked_on_host, python_launch
from benchmarks.cases import matmul
from benchmarks.device import checked, to_device
from benchmarks.results import OURS, Figure, Settings
from benchmarks.timing import typical_in_turn, warm_turn

SHAPES = (matmul.N, matmul.K, matmul.M), (1021, 1019, 1031)
SPINNING_SECONDS = 0.2  # After a call, OpenBLAS's threads keep the cores busy for less than this.


def matrix_product(settings: Settings) -> Iterator[Figure]:
    for n, k, m in SHAPES:
        times = _times(n, k, m, settings.rounds)
        for library in ("NumPy", "dpnp"):
            name = f"Matrix product {n} x {k} x {m} under fastmath, over {library}'s BLAS"
            yield Figure(name, times[OURS], times[library])


def _times(n: int, k: int, m: int, rounds: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    a, b = rng.random((n, k), np.float32), rng.random((k, m), np.float32)
    host, expected = [a, b, np.zeros((n, m), np.float32)], [a.astype(float) @ b]
    arrays = to_device(host)
    ours = python_launch(nx, replace(matmul.CASE, items=(n, m)), arrays, fastmath=True)

    def by_dpnp() -> None:
        dpnp.matmul(*arrays[:2], out=arrays[2]).sycl_queue.wait()

    by_numpy = warm_turn(checked_on_host("NumPy", partial(np.matmul, *host), host, expected))

    def numpys_turn() -> float:
        seconds = by_numpy()
        time.sleep(SPINNING_SECONDS)
        return seconds

    turns = {
        "NumPy": numpys_turn,
        OURS: warm_turn(checked(OURS, ours, arrays, expected)),
        "dpnp": warm_turn(checked("dpnp", by_dpnp, arrays, expected)),
    }
    return typical_in_turn(turns, rounds)
