"""Kernels and helpers pickle as functions do: by name, or by value where cloudpickle would."""

import copyreg
import operator
import sys
from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any, SupportsIndex


class Decorated:
    """What a decorator makes of a function, and has taken that function's name.

    Only the pickler knows whether a module's contents go by name: for `__main__`, pickle says yes
    and cloudpickle no. So we hand it functions that live where we do, and let it decide for those.
    """

    __qualname__: str

    def _arguments(self) -> tuple[Any, ...]:
        """Those with which `__init__` makes a copy that has not run."""
        raise NotImplementedError

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if _look_up(self.__module__, self.__qualname__) is not self:
            return copyreg.__newobj__, (type(self),), self._arguments()  # type: ignore[attr-defined]
        if operator.index(protocol) < 4:  # It has no dotted names.
            return self.__qualname__
        # The label comes first and holds nothing, because a helper's code may lead back to it.
        self._parcel.__defaults__ = self._arguments()
        return _find_or_allocate, (type(self), self._label), self._parcel

    def __setstate__(self, state: tuple[Any, ...] | FunctionType) -> None:
        if not vars(self):
            arguments: Any = getattr(state, "__defaults__", state)
            type(self).__init__(self, *arguments)

    @cached_property
    def _label(self) -> Callable[[], None]:
        return self._member_function("_label")

    @cached_property
    def _parcel(self) -> Callable[[], None]:
        return self._member_function("_parcel")

    def _member_function(self, name: str) -> Callable[[], None]:
        def member() -> None:
            pass

        member.__module__, member.__qualname__ = self.__module__, f"{self.__qualname__}.{name}"
        return member


def _find_or_allocate(cls: type[Decorated], label: FunctionType) -> Decorated:
    owner = _look_up(label.__module__, label.__qualname__.rpartition(".")[0])
    return owner if isinstance(owner, cls) and owner._label is label else cls.__new__(cls)


def _look_up(module: str, qualified_name: str) -> Any:
    try:
        return operator.attrgetter(qualified_name)(sys.modules[module])
    except (KeyError, AttributeError):
        return None
