"""Times numba_ext beside OpenCL C, numba-dpex and Numba's parallel loops, and checks results."""

import argparse
from pathlib import Path

from benchmarks import report
from benchmarks.cases import CASES
from benchmarks.results import Settings
from benchmarks.sections import compiling, constants, kernels, launching
from benchmarks.timing import progress

SECTIONS = {
    "ranges": launching.awkward_ranges,
    "launch": launching.warm_launch,
    "variants": launching.many_variants,
    "dpjit": launching.compiled_loop,
    "compile": compiling.one_more_kernel,
    "startup": compiling.first_result,
    "scaling": compiling.scaling,
    "literals": constants.literals,
    "autotune": constants.autotuning,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--peer", metavar="INTERPRETER", help="a Python that has numba-dpex")
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="NAME",
        choices=["kernels", *SECTIONS, *CASES],
        default=["kernels", *SECTIONS],
        help="sections or single kernels: %(choices)s",
    )
    parser.add_argument("--rounds", type=int, default=15, help="turns per contestant (default: 15)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every measurement")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the kernels' ratios")
    arguments = parser.parse_args()
    arguments.cases = [name for name in CASES if {name, "kernels"} & set(arguments.only)]
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.chart and not arguments.cases:
        parser.error("--chart needs at least one kernel in --only")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(arguments.peer, arguments.rounds)

    times = kernels.measure(arguments.cases, settings) if arguments.cases else []
    figures = list(kernels.summarise(times))
    for name, section in SECTIONS.items():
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
        report.write_json(arguments.json, settings, times, figures)
    if arguments.chart:
        from benchmarks import chart  # Only the chart needs matplotlib.

        chart.draw(arguments.chart, times)


if __name__ == "__main__":
    main()
