"""Decides, from a kernel's function alone, whether its first parameter is the work-item."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any

from . import ids
from .annotations import annotated, names_of
from .bytecode import Argument, Attribute, uses_of
from .constants import constexpr
from .items import Item, NdItem

_ITEM_NAME = re.compile(r"_*(it|itm|ndi|nd|wi|(nd|work)?_?item\d*)_*", re.IGNORECASE)
_FREE_FUNCTIONS = {name for name in vars(ids) if name.startswith("get_")}


def declared_as_item(func: Any, name: str) -> bool | None:
    """Return what the annotation of a parameter says, or None if it says nothing."""
    if name in annotated(func, Item, NdItem):
        return True
    return False if name in annotated(func, constexpr, bool, int, float, complex, str) else None


def used_as_item(func: Any, name: str) -> bool | None:
    """Return what the body of `func`, and of its helpers, says of a parameter; None if nothing."""
    verdicts = set(_verdicts(func.__code__, name, names_of(func), set()))
    if verdicts:
        return True in verdicts
    # The parameter is unused, or goes where the bytecode cannot be followed.
    if _ITEM_NAME.fullmatch(name):
        return True
    if name.strip("_") and _FREE_FUNCTIONS.intersection(func.__code__.co_names):
        return False
    return None


def _verdicts(
    code: CodeType, name: str, names: Mapping[str, Any], seen: set[tuple[int, str]]
) -> Iterator[bool]:
    if (id(code), name) in seen:
        return
    seen.add((id(code), name))
    for use in uses_of(name, code, names):
        if isinstance(use, Argument):
            yield from _verdicts_of_callee(use, names, seen)
        elif not isinstance(use, Attribute):
            yield False
        elif use.name != "dimensions":  # which a namedtuple may well have too
            yield use.name.startswith("get_")


def _verdicts_of_callee(
    use: Argument, names: Mapping[str, Any], seen: set[tuple[int, str]]
) -> Iterator[bool]:
    callee = getattr(use.callee, "py_func", use.callee)
    if isinstance(callee, CodeType):
        if parameter := _parameter(callee, use.slot):
            yield from _verdicts(callee, parameter, names, seen)
    elif isinstance(callee, FunctionType) and not _is_built_in(callee):
        callee = inspect.unwrap(callee)
        if parameter := _parameter(callee.__code__, use.slot):
            declared = declared_as_item(callee, parameter)
            if declared is not None:
                yield declared
            yield from _verdicts(callee.__code__, parameter, names_of(callee), seen)
    elif not _takes_anything(callee):
        yield False


def _is_built_in(func: FunctionType) -> bool:
    return (func.__module__ or "").startswith(("numba.", "numpy", f"{__package__}."))


def _takes_anything(callee: Any) -> bool:
    """Whether an item may be an argument: `print`, a namedtuple, an intrinsic or the unknown."""
    is_extension = type(callee).__module__ == "numba.core.extending"
    is_neutral = any(callee is neutral for neutral in (None, print, isinstance))
    return is_neutral or is_extension or hasattr(callee, "_fields")


def _parameter(code: CodeType, slot: int | str) -> str | None:
    if isinstance(slot, str):
        return slot
    return code.co_varnames[slot] if slot < code.co_argcount else None
