"""Times contestants in turn, so that a busy moment on the machine favours none of them."""

import sys
import time
from collections.abc import Callable, Mapping

Turn = Callable[[], float]

SAMPLES_PER_TURN = 3  # The first one refills the caches that the previous contestant emptied.
PAUSE_SECONDS = 0.02  # Lets the previous contestant's threads stop spinning.


def seconds_for(action: Callable[[], object], calls: int = 1) -> float:
    """The mean time of a call."""
    start = time.perf_counter()
    for _ in range(calls):
        action()
    return (time.perf_counter() - start) / calls


def turn_of(action: Callable[[], object], calls: int = 1) -> Turn:
    return lambda: min(seconds_for(action, calls) for _ in range(SAMPLES_PER_TURN))


def best_in_turn(turns: Mapping[str, Turn], rounds: int) -> dict[str, float]:
    best = dict.fromkeys(turns, float("inf"))
    for _ in range(rounds):
        for name, turn in turns.items():
            time.sleep(PAUSE_SECONDS)
            best[name] = min(best[name], turn())
    return best


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
