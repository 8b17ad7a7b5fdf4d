"""PyTorch has rules of its own for dtypes and arguments. A call is fused only where they agree."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from numba_ext.host.offload.arrays.libraries import Unfusable
from numba_ext.host.offload.arrays.values import NUMBERS, Lazy, Masked, Method

ALIASES = {"dim": "axis", "keepdim": "keepdims"}

_verdicts: dict[Hashable, bool] = {}


def require_agreement(
    function: Any, args: Sequence[Any], keywords: Mapping[str, Any], result: Lazy | Masked
) -> None:
    """The library makes the call on tensors of one element, once for each kind of arguments."""
    found = result.values if isinstance(result, Masked) else result
    library = found.buffer.place.library
    if library.follows_numpy:
        return
    torch = library.module
    if isinstance(function, Method):
        function, args = getattr(torch.Tensor, function.name), (function.receiver, *args)

    def kind(value: Any) -> Any:
        if isinstance(value, Masked):
            return _Tensor((library.own_dtype(value.values.dtype), 1))
        if isinstance(value, Lazy):
            return _Tensor((library.own_dtype(value.dtype), len(value.shape)))
        if isinstance(value, torch.Tensor):
            return _Tensor((value.dtype, value.ndim))
        return type(value) if type(value) in NUMBERS else repr(value)

    def sample(value: Any) -> Any:
        own = kind(value)
        return (
            torch.ones([1] * own[1], dtype=own[0], device="cpu") if type(own) is _Tensor else value
        )

    key = function, *map(kind, (*args, *keywords.values())), *keywords, kind(result)
    if key not in _verdicts:
        try:
            with warnings.catch_warnings(action="ignore"):
                made = function(*map(sample, args), **{k: sample(x) for k, x in keywords.items()})
        except (IndexError, RuntimeError, TypeError, ValueError):
            made = None
        _verdicts[key] = kind(made) == kind(result)
    if not _verdicts[key]:
        raise Unfusable("PyTorch gives another type than NumPy")


class _Tensor(tuple[Any, int]):
    """The dtype and the number of dimensions."""
