"""Where the values of an outlined loop come from and go to, as the kernel compiler reads it."""

import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from numba.core.utils import INPLACE_BINOPS_TO_OPERATORS

from numba_ext.host.offload.code.paths import MISSING, Scope
from numba_ext.target import frontend
from numba_ext.target.routine import Free, Global, Operand, Step
from numba_ext.target.syntax import Syntax
from numba_ext.target.values import Constant

READS = (operator.getitem, Syntax.GET_TO_UPDATE)
_IN_PLACE = frozenset(INPLACE_BINOPS_TO_OPERATORS.values())
# What a kernel can ask of an array without reading an element.
_DESCRIPTIONS = ("shape", "size", "ndim", "dtype", "itemsize")


class Dataflow:
    """`known` has the values of parameters, by which a callee may be found."""

    def __init__(self, function: FunctionType, known: Mapping[str, Any]) -> None:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        variables = {name: value for name, value in known.items() if callable(value)}
        variables |= {name: cell.cell_contents for name, cell in cells}
        self._scope = Scope(variables, function.__globals__)
        self.routine = frontend.read(function.__code__)
        self.steps = [step for block in self.routine.blocks.values() for step in block.steps]
        self._definitions: defaultdict[str | None, list[Step]] = defaultdict(list)
        self._readers: defaultdict[str, list[Step]] = defaultdict(list)
        for step in self.steps:
            self._definitions[step.target].append(step)
            for name in step.reads:
                self._readers[name].append(step)

    def source(self, operand: Operand) -> Operand | Step:
        """The variable or constant that a temporary holds, or the call that gave it."""
        first, *others = self.sources(operand) or [operand]
        return first if all(is_same(x, first) for x in others) else operand

    def sources(self, operand: Operand) -> list[Operand | Step]:
        """The same for each path that leads to it."""
        found: list[Operand | Step] = []
        pending = [operand]
        for each in pending:
            if not (isinstance(each, str) and _is_temporary(each)):
                found.append(each)
                continue
            for step in self._definitions[each]:
                if step.callee:
                    found.append(step)
                elif not (type(step.args[0]) is str and step.args[0] in pending):
                    pending.append(step.args[0])
        return found

    def choices(self, step: Step) -> list[Step]:
        """For an assignment of `x if c else y`, the step on each path that gives the value."""
        (operand,) = step.args
        if not (isinstance(operand, str) and _is_temporary(operand)):
            return [step]
        if any(each.callee for each in self._definitions[operand]):
            return [step]
        found = [choice for each in self._definitions[operand] for choice in self.choices(each)]
        return found if len(found) > 1 else [step]

    def consumers(self, name: str) -> list[Step]:
        """The calls and assignments that take a value, once for each place in which they do."""
        found, names = [], [name]
        for each in names:
            for step in self._readers[each]:
                if step.callee or not _is_temporary(step.target):
                    found.append(step)
                elif step.target and step.target not in names:
                    names.append(step.target)
        return found

    def assignments(self, name: str) -> list[Step]:
        return [x for x in self._definitions[name] if x.args != (f"$arg.{name}",)]

    def value(self, operand: Operand | None) -> Any:
        """MISSING unless it is a constant, a global, a known parameter, or an attribute of one."""
        found = operand if operand is None else self.source(operand)
        if isinstance(found, Step):
            if self.value(found.callee) is not getattr:
                return MISSING
            owner, name = map(self.value, found.args)
            return (
                MISSING if owner is MISSING else getattr(owner, "__dict__", {}).get(name, MISSING)
            )
        if isinstance(found, Constant):
            return found.value
        if isinstance(found, Global):
            return self._scope.global_named(found.name)
        name = found.name if isinstance(found, Free) else found
        return (
            MISSING
            if name is None or self.assignments(name)
            else self._scope.variables.get(name, MISSING)
        )

    def members(self, operand: Operand) -> Sequence[Operand]:
        """Those of a tuple that the loop builds, or else the operand itself."""
        source = self.source(operand)
        is_tuple = isinstance(source, Step) and source.is_call_of(Syntax.BUILD_TUPLE)
        return source.args if is_tuple and isinstance(source, Step) else [operand]

    def call_of(self, function: Any, operand: Operand | None) -> Step | None:
        """The call that gave a value, if it is one of this function."""
        source = None if operand is None else self.source(operand)
        return source if isinstance(source, Step) and self.callee(source) is function else None

    def method_name(self, step: Step) -> str | None:
        """If its callee is an attribute, that one's name."""
        found = self.call_of(getattr, step.callee)
        return str(self.value(found.args[1])) if found else None

    def callee(self, step: Step) -> Any:
        return self.value(step.callee)

    def is_description(self, step: Step) -> bool:
        callee = self.callee(step)
        return callee is len or (callee is getattr and self.value(step.args[1]) in _DESCRIPTIONS)

    def is_updated_in_place(self, name: str) -> bool:
        """Whether all its assignments are such as `name += x`."""
        return all(self.copied_from(step) == name for step in self.assignments(name))

    def copied_from(self, assignment: Step) -> Operand | Step:
        """The source of an assignment, seen through `+=` and its like."""
        found = self.source(assignment.args[0])
        is_in_place = isinstance(found, Step) and is_among(self.callee(found), _IN_PLACE)
        return self.source(found.args[0]) if is_in_place and isinstance(found, Step) else found


def _is_temporary(name: str | None) -> bool:
    return name is not None and name.startswith("$") and not name.startswith("$arg.")


def is_same(source: Any, other: Any) -> bool:
    """For what `Dataflow.source` gives."""
    return source is other or (isinstance(source, str) and source == other)


def is_among(value: Any, functions: Any) -> bool:
    """The value may be an array, or have no hash."""
    return any(value is each for each in functions)
