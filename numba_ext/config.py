"""The environment variables that numba_ext reads."""

import os
from pathlib import Path

SIMULATOR = os.environ.get("NUMBA_EXT_SIMULATOR", "") not in ("", "0")


def cache_directory() -> Path:
    """Where `cache=True` keeps compiled kernels."""
    if chosen := os.environ.get("NUMBA_EXT_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "numba_ext"
