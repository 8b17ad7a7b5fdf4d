"""Name an unsupported Numba at import, before its internals fail in some obscure way."""

import numba

SUPPORTED_NUMBA = "0.68"

if not numba.__version__.startswith(f"{SUPPORTED_NUMBA}."):
    raise ImportError(
        f"numba_ext needs Numba {SUPPORTED_NUMBA}, but this is Numba {numba.__version__}: "
        f"pip install 'numba=={SUPPORTED_NUMBA}.*'"
    )
