"""Draws each kernel's time over that of the same kernel in C."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks.results import NJIT, NUMBA_CUDA, OURS, PEER, TAICHI, WARP, KernelTimes, contestants

OUR_COLOUR = "#0072b2"
MARKERS = {
    PEER: ("D", "#e69f00"),
    NUMBA_CUDA: ("D", "#e69f00"),
    NJIT: ("o", "#777777"),
    WARP: ("^", "#009e73"),
    TAICHI: ("s", "#cc79a7"),
}


def _label(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


def draw(path: Path, kernels: Sequence[KernelTimes]) -> None:
    """Ours are bars, in the order of their lengths, and the others' are marks."""
    kernels = sorted(kernels, key=lambda kernel: kernel.over_c(OURS))
    ours = [kernel.over_c(OURS) for kernel in kernels]
    ours.append(geometric_mean(ours))
    rows = range(len(ours))

    figure = Figure(figsize=(8, 1.2 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    # Bars grow from 1, since a logarithmic axis has no zero.
    axes.barh(rows, [ratio - 1 for ratio in ours], 0.7, left=1, color=OUR_COLOUR, label=OURS)
    others = [name for name in contestants(kernels) if name in MARKERS]
    for name in others:
        ratios = {row: k.over_c(name) for row, k in enumerate(kernels) if name in k.seconds}
        if len(ratios) == len(kernels):
            ratios[rows[-1]] = geometric_mean(ratios.values())
        marker, colour = MARKERS[name]
        style = {"marker": marker, "edgecolors": "white", "linewidths": 0.4}
        axes.scatter(ratios.values(), ratios.keys(), 24, colour, label=name, **style)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}")
    axes.use_sticky_edges = False
    axes.margins(x=0.04, y=0.01)
    axes.set_xlabel(
        f"Time over {kernels[0].baseline}'s; left is faster.  * Indices come from data."
    )
    names = [kernel.name + " *" * kernel.indices_from_data for kernel in kernels]
    axes.set_yticks(rows, [*names, "geometric mean"])
    axes.secondary_yaxis("right").set_yticks(rows, list(map(_label, ours)), color=OUR_COLOUR)
    axes.grid(axis="y", linewidth=0.3)
    axes.set_axisbelow(True)
    axes.invert_yaxis()
    axes.spines["top"].set_visible(False)
    figure.legend(loc="outside upper center", ncols=1 + len(others), frameon=False)
    figure.savefig(path, dpi=150)
