"""The names that some code loads, with the attributes and constant subscripts that follow them."""

import builtins
from collections.abc import Iterable, Iterator, Mapping
from types import MemberDescriptorType
from typing import Any, NamedTuple

from numba_ext.host.offload.code import instructions
from numba_ext.host.offload.code.flow import Flow

MISSING: Any = object()
_BUILTINS = vars(builtins)


class Selector(NamedTuple):
    key: Any
    is_attribute: bool
    stop: int  # The position after its instructions.
    is_called: bool = False

    def take(self, owner: Any) -> Any:
        """MISSING unless it is plain data, since a property may change between iterations."""
        if not self.is_attribute:
            if type(owner) is dict:
                return owner.get(self.key, MISSING)
            is_there = type(owner) is list and type(self.key) is int and self.key < len(owner)
            return owner[self.key] if is_there and self.key >= 0 else MISSING
        if type(getattr(type(owner), self.key, None)) is MemberDescriptorType:
            return getattr(owner, self.key, MISSING)
        return getattr(owner, "__dict__", {}).get(self.key, MISSING)


class Path(NamedTuple):
    start: int
    root: str
    is_global: bool
    is_called: bool
    steps: tuple[Selector, ...]


class Scope(NamedTuple):
    """Where names are looked up."""

    variables: Mapping[str, Any]
    namespace: dict[str, Any]

    def global_named(self, name: str) -> Any:
        return self.namespace.get(name, _BUILTINS.get(name, MISSING))

    def value_of(self, path: Path) -> Any:
        name = path.root
        value = self.global_named(name) if path.is_global else self.variables.get(name, MISSING)
        for step in path.steps:
            value = step.take(value)
        return value


def find_paths(flow: Flow, positions: Iterable[int]) -> Iterator[Path]:
    joins = set(flow.positions.values())
    for start in sorted(positions):
        inst = flow[start]
        if inst.name == "LOAD_GLOBAL":
            is_called, name = instructions.global_of(inst)
            yield Path(start, name, True, is_called, tuple(_steps(flow, start + 1, joins)))
        elif instructions.loads_cell(inst):
            yield Path(start, instructions.variable_of(inst), False, False, ())
        elif inst.name in instructions.LOADS:
            steps = tuple(_steps(flow, start + 1, joins))
            yield Path(start, instructions.variable_of(inst), False, False, steps)


def _steps(flow: Flow, n: int, joins: set[int]) -> Iterator[Selector]:
    while n not in joins:
        if attribute := instructions.attribute_of(flow[n]):
            yield Selector(attribute[1], True, n := n + 1, attribute[0])
        elif flow[n].name in instructions.LOADS_OF_CONSTANTS and type(flow[n].arg) in (int, str):
            if n + 1 in joins or not instructions.is_subscript(flow[n + 1]):
                return
            yield Selector(flow[n].arg, False, n := n + 2)
        else:
            return
