"""Presents the times as ratios, for each program and for each kind of program."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.offload.program import SIZES
from benchmarks.offload.programs import PROGRAMS
from benchmarks.report import print_table, quantity

OURS = "dpjit"


@dataclass(frozen=True)
class Row:
    name: str
    size: str
    seconds: dict[str, float]
    """Of the contestants that gave the right answer."""

    @property
    def style(self) -> str:
        return PROGRAMS[self.name].style

    def ratio(self, other: str) -> float | None:
        if OURS in self.seconds and other in self.seconds:
            return self.seconds[OURS] / self.seconds[other]
        return None


def print_results(rows: Sequence[Row], others: Sequence[str]) -> None:
    print_table(["Program", "Style", "Size", OURS, *others], [_cells(row, others) for row in rows])
    print(f"\nA ratio is {OURS}'s time over the other's, so less is better.")
    groups = {
        f"{style}, {size}": [row for row in rows if (row.style, row.size) == (style, size)]
        for style in sorted({row.style for row in rows})
        for size in SIZES
    }
    groups |= {f"all, {size}": [row for row in rows if row.size == size] for size in SIZES[1:]}
    print_table(
        ["Programs", "Over", "Count", "Geometric mean", "Worst", "Worst program"],
        [
            [label, other, *cells]
            for other in others
            for label, group in groups.items()
            if (cells := _summary(group, other))
        ],
    )


def _cells(row: Row, others: Sequence[str]) -> list[str]:
    ours = quantity(row.seconds[OURS], "s") if OURS in row.seconds else "FAILED"
    ratios = (f"{ratio:.3g}" if (ratio := row.ratio(other)) else "" for other in others)
    return [row.name, row.style, row.size, ours, *ratios]


def _summary(rows: Sequence[Row], other: str) -> list[str]:
    ratios = [(ratio, row.name) for row in rows if (ratio := row.ratio(other))]
    if not ratios:
        return []
    worst, name = max(ratios)
    mean = geometric_mean(ratio for ratio, _ in ratios)
    return [str(len(ratios)), f"{mean:.3g}", f"{worst:.3g}", name]
