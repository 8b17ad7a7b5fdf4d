"""Presents results as Markdown tables and as JSON."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dpctl

from benchmarks.children import Child
from benchmarks.results import OPENCL, Figure, KernelTimes, Settings

PACKAGES = ("numba_ext", "numba", "llvmlite", "numpy", "dpctl", "dpnp")


def print_kernels(kernels: Sequence[KernelTimes]) -> None:
    others = [name for name in kernels[0].seconds if name != OPENCL]
    rows = [
        [
            kernel.name + " *" * kernel.indices_from_data,
            _quantity(kernel.seconds[OPENCL], "s"),
            *(f"{kernel.over_opencl(name):.2f}" for name in others),
        ]
        for kernel in kernels
    ]
    _print_table(["Kernel", OPENCL, *others], rows)
    print("\nRatios are times over OpenCL C's. * marks indices that come from data.")


def print_figures(figures: Sequence[Figure]) -> None:
    rows = [
        [
            figure.name,
            _quantity(figure.value, figure.unit),
            _quantity(figure.baseline, figure.unit),
            f"{figure.ratio:.2f}",
            _verdict(figure),
        ]
        for figure in figures
    ]
    _print_table(["Figure", "Measured", "Baseline", "Ratio", "Goal"], rows)


def write_json(
    path: Path, settings: Settings, kernels: Sequence[KernelTimes], figures: Sequence[Figure]
) -> None:
    document = {
        **_describe_machine(settings),
        "rounds": settings.rounds,
        "kernels": [asdict(kernel) for kernel in kernels],
        "figures": [asdict(figure) | {"ratio": figure.ratio} for figure in figures],
    }
    path.write_text(json.dumps(document, indent=2) + "\n")


def _describe_machine(settings: Settings) -> dict[str, Any]:
    device = dpctl.SyclDevice()
    description: dict[str, Any] = {
        "hardware": {
            "device": device.name.strip(),
            "driver": device.driver_version,
            "compute_units": device.max_compute_units,
            "host_cores": os.cpu_count(),
            "system": f"{platform.system()} {platform.machine()}",
        },
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
    }
    if settings.peer:
        with Child(settings.peer, "numba_dpex") as peer:
            description["peer_versions"] = peer.call("versions")
    return description


def _verdict(figure: Figure) -> str:
    if figure.at_most is None:
        return ""
    return f"{'met' if figure.ratio <= figure.at_most else 'MISSED'}: {figure.at_most:g}"


def _quantity(value: float, unit: str) -> str:
    for scale, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "µ")):
        if value >= scale:
            return f"{value / scale:.3g} {prefix}{unit}"
    return f"{value * 1e9:.3g} n{unit}"


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print()
    for first, *rest in (header, ["-" * width for width in widths], *rows):
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")
