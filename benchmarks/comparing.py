"""Times the cases one by one on any device, and sums their times up."""

from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.cases import CASES
from benchmarks.results import COPY, NJIT, ON_NUMPY, OURS, Figure, KernelTimes, contestants
from benchmarks.timing import Turn, progress, typical_in_turn


class Entries(NamedTuple):
    turns: dict[str, Turn]
    baseline_choice: str
    array_bytes: int


def time_cases(
    names: Sequence[str], baseline: str, entries_for: Callable[[str], Entries], rounds: int
) -> list[KernelTimes]:
    results = []
    for position, name in enumerate(names, 1):
        turns, choice, size = entries_for(name)
        seconds = typical_in_turn(turns, rounds)
        listed = ", ".join(f"{who} {s * 1e3:.3g} ms" for who, s in seconds.items())
        progress(f"[{position}/{len(names)}] {name}: {listed} ({baseline}: {choice})")
        from_data = CASES[name].indices_from_data
        results.append(KernelTimes(name, from_data, seconds, baseline, choice, size))
    return results


def summarise(kernels: Sequence[KernelTimes]) -> Iterator[Figure]:
    if len(kernels) > 1:
        yield from _means_and_worst(kernels)
    for kernel in kernels:
        if COPY in kernel.seconds:
            name = f"Bandwidth over a copy's, {kernel.name}"
            rates = (kernel.array_bytes / kernel.seconds[who] for who in (OURS, COPY))
            yield Figure(name, *rates, unit="B/s")


def _means_and_worst(kernels: Sequence[KernelTimes]) -> Iterator[Figure]:
    baseline = kernels[0].baseline
    for other in contestants(kernels):
        if other not in (OURS, COPY):
            both = [kernel for kernel in kernels if other in kernel.seconds]
            rival = "itself on NumPy arrays" if other == ON_NUMPY else other
            yield _mean(f"numba_ext over {rival}, geometric mean of {len(both)}", both, other)
    # An atomic from every work-item is so slow in C that a few such kernels would rule the mean.
    plain = [kernel for kernel in kernels if not CASES[kernel.name].shared]
    if 0 < len(plain) < len(kernels):
        name = f"numba_ext over {baseline}, geometric mean of the {len(plain)} with no shared `+=`"
        yield _mean(name, plain, baseline)
    for other in (baseline, NJIT):
        if other in kernels[0].seconds:
            worst = max(kernels, key=lambda kernel: kernel.seconds[OURS] / kernel.seconds[other])
            name = f"numba_ext over {other}, at worst ({worst.name})"
            yield Figure(name, worst.seconds[OURS], worst.seconds[other])


def _mean(name: str, kernels: Sequence[KernelTimes], other: str) -> Figure:
    return Figure(name, *(geometric_mean(k.seconds[who] for k in kernels) for who in (OURS, other)))
