"""What a `for` loops over."""

from functools import cached_property
from types import CodeType, FunctionType
from typing import Any

import numba

from numba_ext.host.offload.code import instructions
from numba_ext.host.offload.code.loops import Loop
from numba_ext.host.offload.code.outlining import outline_expression
from numba_ext.host.offload.code.paths import Scope, find_paths


class Iterable:
    def __init__(self, loop: Loop) -> None:
        self.loop, flow = loop, loop.flow
        self._paths = list(find_paths(flow, loop.iterable))
        self._calls = sum(flow[n].name in instructions.CALLS for n in loop.iterable)
        self._is_call = loop.is_for and flow[loop.head - 2].name in instructions.CALLS

    def is_prange(self, scope: Scope) -> bool:
        return self._callee(scope) is numba.prange

    def _callee(self, scope: Scope) -> Any:
        return scope.value_of(self._paths[0]) if self._is_call and self._paths else None

    def length(self, scope: Scope) -> int | None:
        """That of a range, if it can be evaluated once more with no effect."""
        lengths = sum(scope.value_of(path) is len for path in self._paths)
        is_range = self._callee(scope) is range or self.is_prange(scope)
        return len(self.evaluate(scope)) if is_range and self._calls == 1 + lengths else None

    @cached_property
    def _code(self) -> tuple[CodeType, list[str]]:
        return outline_expression(self.loop.flow, self.loop.iterable)

    def evaluate(self, scope: Scope) -> Any:
        code, parameters = self._code
        try:
            values = [scope.variables[name] for name in parameters]
        except KeyError as name:
            raise UnboundLocalError(f"the variable {name} has no value") from None
        return FunctionType(code, scope.namespace)(*values)
