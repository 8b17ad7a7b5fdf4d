"""The benchmark's cases at another scale than the usual."""

import importlib
import os
import sys
from functools import cache
from unittest import mock

from benchmarks import sizes


@cache
def cases_at(scale):
    with mock.patch.dict(os.environ, {sizes.VARIABLE: scale}):
        cases = importlib.import_module("benchmarks.cases").CASES
    for name in [name for name in sys.modules if name.startswith("benchmarks.cases")]:
        del sys.modules[name]
    return cases
