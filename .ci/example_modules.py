"""Run the examples, and write the SPIR-V of their kernels into the current directory."""

import runpy
from pathlib import Path

import numpy as np

import numba_ext as nx

EXAMPLES = Path(__file__).parents[1] / "examples"


def kernels_of(example: Path) -> dict[str, nx.KernelDispatcher]:
    if example.stem == "dask_chunks":  # Its main() would compile in other processes.
        names = runpy.run_path(str(example))
        names["evaluate_chunk"](np.ones(1000, np.float32), (2.0, 0.5))
    else:
        names = runpy.run_path(str(example), run_name="__main__")
    return {name: each for name, each in names.items() if isinstance(each, nx.KernelDispatcher)}


for example in sorted(EXAMPLES.glob("*.py")):
    for name, kernel in kernels_of(example).items():
        modules = kernel.inspect_spirv().values()
        assert modules, f"{example.name} never launches {name}"
        for number, module in enumerate(modules):
            Path(f"{example.stem}.{name}.{number}.spv").write_bytes(module)
