"""Programs as users write them. Importing a module adds its programs to `PROGRAMS`.

In each module, `np` makes arguments on the host, and `xp` is the library that a program runs on.
"""

from benchmarks.offload.program import PROGRAMS
from benchmarks.offload.programs import (  # noqa: F401
    graphs,
    learning,
    linear_algebra,
    simulations,
    solvers,
    statistics,
    stencils,
)

__all__ = ["PROGRAMS"]
