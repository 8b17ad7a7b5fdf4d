"""Presents results as Markdown tables and as JSON."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.results import COPY, Figure, KernelTimes, Settings, contestants

PACKAGES = ("numba_ext", "numba", "llvmlite", "numpy")


def print_kernels(kernels: Sequence[KernelTimes]) -> None:
    baseline = kernels[0].baseline
    others = [name for name in contestants(kernels) if name not in (baseline, COPY)]
    rows = [
        [
            kernel.name + " *" * kernel.indices_from_data,
            quantity(kernel.seconds[baseline], "s"),
            *(f"{kernel.over_c(name):.2f}" if name in kernel.seconds else "" for name in others),
        ]
        for kernel in kernels
    ]
    print_table(["Kernel", baseline, *others], rows)
    print(f"\nRatios are times over {baseline}'s. * marks indices that come from data.")


def print_figures(figures: Sequence[Figure]) -> None:
    rows = [
        [
            figure.name,
            quantity(figure.value, figure.unit),
            quantity(figure.baseline, figure.unit),
            f"{figure.ratio:.2f}",
        ]
        for figure in figures
    ]
    print_table(["Figure", "Measured", "Baseline", "Ratio"], rows)


def write_json(
    path: Path,
    device: dict[str, Any],
    settings: Settings,
    kernels: Sequence[KernelTimes],
    figures: Sequence[Figure],
) -> None:
    """`device` is a suite's description of its hardware and of its own packages."""
    host = {"host_cores": os.cpu_count(), "system": f"{platform.system()} {platform.machine()}"}
    versions = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    document = device | {
        "hardware": device["hardware"] | host,
        "versions": versions | device["versions"],
        "rounds": settings.rounds,
        "kernels": [asdict(kernel) for kernel in kernels],
        "figures": [asdict(figure) | {"ratio": figure.ratio} for figure in figures],
    }
    path.write_text(json.dumps(document, indent=2) + "\n")


def quantity(value: float, unit: str) -> str:
    for scale, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "µ")):
        if value >= scale:
            return f"{value / scale:.3g} {prefix}{unit}"
    return f"{value * 1e9:.3g} n{unit}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print()
    for first, *rest in (header, ["-" * width for width in widths], *rows):
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")
