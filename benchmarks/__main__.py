"""Times numba_ext beside C and other compilers, and checks every result against NumPy."""

import argparse
import importlib
from pathlib import Path
from types import ModuleType

from benchmarks import report, sizes
from benchmarks.results import Settings
from benchmarks.timing import progress

# Each defines `SECTIONS`, `measure` and `describe`, and imports its array library.
SUITES = {"sycl": "benchmarks.suite", "cuda": "benchmarks.cuda.suite"}


def parse_arguments() -> tuple[ModuleType, argparse.Namespace]:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, add_help=False, allow_abbrev=False
    )
    parser.add_argument("--device", choices=list(SUITES), default="sycl", help="(default: sycl)")
    parser.add_argument("--small", action="store_true", help="kernels of about a thousand items")
    early, _ = parser.parse_known_args()
    device = early.device
    sizes.choose("small" if early.small else "card" if device == "cuda" else "usual")
    from benchmarks.cases import CASES

    try:
        suite = importlib.import_module(SUITES[device])
    except ModuleNotFoundError as error:
        parser.error(f"--device {device} needs {error.name}, which is not installed")

    # Added only now, so that the help lists this device's sections.
    parser.add_argument("-h", "--help", action="help", help="show this message and exit")
    parser.add_argument(
        "--peer",
        metavar="INTERPRETER",
        help="a Python that has numba-dpex, or for a card numba-cuda and CuPy",
    )
    parser.add_argument("--peers", metavar="INTERPRETER", help="a Python with Warp and Taichi")
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="NAME",
        choices=["kernels", *suite.SECTIONS, *CASES],
        default=["kernels", *suite.SECTIONS],
        help="sections or single kernels: %(choices)s",
    )
    parser.add_argument("--only-c", action="store_true", help="leave out njit, NumPy and copies")
    parser.add_argument("--rounds", type=int, default=15, help="turns per contestant (default: 15)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every measurement")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the kernels' ratios")
    arguments = parser.parse_args()
    arguments.cases = [name for name in CASES if {name, "kernels"} & set(arguments.only)]
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if device == "cuda" and (arguments.peers or arguments.small):
        parser.error("--peers and --small are for the CPU")
    if arguments.chart and not arguments.cases:
        parser.error("--chart needs at least one kernel in --only")
    return suite, arguments


def main() -> None:
    suite, arguments = parse_arguments()
    from benchmarks.comparing import summarise  # It imports the cases, so the sizes come first.

    settings = Settings(arguments.peer, arguments.rounds, arguments.only_c, arguments.peers)

    times = suite.measure(arguments.cases, settings) if arguments.cases else []
    figures = list(summarise(times))
    for name, section in suite.SECTIONS.items():
        if name in arguments.only:
            progress(name)
            for figure in section(settings):
                progress(f"  {figure.name}: {figure.ratio:.2f}")
                figures.append(figure)

    if times:
        report.print_kernels(times)
    if figures:
        report.print_figures(figures)
    if arguments.json:
        report.write_json(arguments.json, suite.describe(settings), settings, times, figures)
    if arguments.chart:
        from benchmarks import chart  # Only the chart needs matplotlib.

        chart.draw(arguments.chart, times)


if __name__ == "__main__":
    main()
