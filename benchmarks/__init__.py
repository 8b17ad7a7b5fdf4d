"""Times numba_ext beside OpenCL C, numba-dpex and Numba's parallel loops: python -m benchmarks.

numba-dpex's interpreter imports `cases`, `case`, `device`, `timing` and `worker` too, so these
import nothing but NumPy, Numba and dpnp.
"""

import os

# Taken before numba_ext points the OpenCL loader at its driver, so that children start afresh.
STARTING_ENVIRONMENT = dict(os.environ)
