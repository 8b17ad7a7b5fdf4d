"""The sizes of the problems. A card needs enough work-items to fill it, and more than its cache.

A case's sizes are constants of its module, so the scale is chosen before the cases are imported.
"""

import os

from benchmarks import STARTING_ENVIRONMENT

VARIABLE = "NUMBA_EXT_BENCHMARK_SCALE"


def choose(scale: str) -> None:
    """For this process and its workers: "usual", "small" or "card"."""
    os.environ[VARIABLE] = STARTING_ENVIRONMENT[VARIABLE] = scale


def size(usual: int, *, small: int, card: int) -> int:
    return {"usual": usual, "small": small, "card": card}[os.environ.get(VARIABLE, "usual")]
