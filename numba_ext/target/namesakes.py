"""Which of NumPy's functions one of another array library stands for. None is imported here."""

import sys
from typing import Any

import numpy as np

from numba_ext.target import registry

ARRAY_LIBRARIES = ("dpnp", "cupy", "torch")


def library_name(value: Any) -> str | None:
    """The array library of a function, of a class or of an array."""
    package = str(getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]
    return package if package in ARRAY_LIBRARIES else None


def namesake(function: Any) -> Any:
    """Its key in the table of built-ins, or else the function itself."""
    if not (library := library_name(function)):
        return function
    name = str(getattr(function, "name_", None) or getattr(function, "__name__", ""))

    def is_in(module: str) -> bool:
        return getattr(sys.modules.get(module), "__dict__", {}).get(name) is function

    if library == "torch":  # Its other functions differ from NumPy's.
        is_alike = is_in("torch") and name != "equal" and isinstance(vars(np).get(name), np.ufunc)
        return vars(np)[name] if is_alike else function
    if registry.lookup(own := registry.DpnpFunction(name)) and library == "dpnp":
        return own
    for module, theirs in ((library, np), (f"{library}.linalg", np.linalg)):
        if is_in(module):
            return vars(theirs).get(name, function)
    return function
