"""Times contestants in turn, so that a busy moment on the machine favours none of them."""

import sys
import time
from collections.abc import Callable, Mapping
from statistics import median, median_low
from typing import TypeVar

Turn = Callable[[], float]
Key = TypeVar("Key")

SAMPLES_PER_TURN = 3
# After a pause, cores and caches take some 20 ms to come back to their steady speed.
TURN_SECONDS = 0.04
LONG_TURN_SECONDS = 0.2  # It may then have fewer samples.
PAUSE_SECONDS = 0.02  # Lets the previous contestant's threads stop spinning.
SAMPLE_SECONDS = 0.001  # A shorter launch is repeated.
FINALISTS = 4


def seconds_for(action: Callable[[], object], calls: int = 1) -> float:
    """The mean time of a call."""
    start = time.perf_counter()
    for _ in range(calls):
        action()
    return (time.perf_counter() - start) / calls


def best_of_turn(sample: Callable[[], float]) -> float:
    start, samples = time.perf_counter(), [sample()]
    while time.perf_counter() - start < (
        LONG_TURN_SECONDS if len(samples) < SAMPLES_PER_TURN else TURN_SECONDS
    ):
        samples.append(sample())
    return min(samples)


def turn_of(action: Callable[[], object], calls: int = 1) -> Turn:
    return lambda: best_of_turn(lambda: seconds_for(action, calls))


def warm_turn(launch: Callable[[], object]) -> Turn:
    """A turn for a launch of any length."""
    seconds = turn_of(launch)()
    return turn_of(launch, max(1, int(SAMPLE_SECONDS / seconds)))


def ranked(launches: Mapping[Key, Callable[[], object]], samples: int = 2) -> list[Key]:
    """The fastest first. One that takes twice as long as the best so far gets no second sample."""
    times: dict[Key, list[float]] = {key: [] for key in launches}
    left = list(launches)
    for _ in range(samples):
        for key in left:
            calls = max(1, int(SAMPLE_SECONDS / min(times[key], default=1)))
            times[key].append(seconds_for(launches[key], calls))
        limit = max(2 * min(map(min, times.values())), SAMPLE_SECONDS)
        left = [key for key in left if min(times[key]) < limit]
    return sorted(times, key=lambda key: median_low(times[key]))


def fastest(launches: Mapping[Key, Callable[[], object]]) -> Key:
    finalists = ranked(launches)[:FINALISTS]
    return ranked({key: launches[key] for key in finalists}, samples=5)[0]


def typical_in_turn(turns: Mapping[str, Turn], rounds: int) -> dict[str, float]:
    """The median turn of each. The best is luck: the driver has rare spells of double speed."""
    times: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(rounds):
        for name, turn in turns.items():
            time.sleep(PAUSE_SECONDS)
            times[name].append(turn())
    return {name: median(each) for name, each in times.items()}


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
