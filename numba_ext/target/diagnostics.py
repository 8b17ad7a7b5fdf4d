"""Errors in a kernel's code."""

import linecache
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, cast

from numba.core.errors import TypingError

from numba_ext.ir.sites import Location, chain_of_calls


class CompileError(TypingError):
    """A kernel cannot be compiled. The message gives the cause, then the line."""

    def __init__(self, message: str) -> None:
        super().__init__(message, highlighting=False)
        self.cause = message  # Numba adds to the message when the error passes through it.

    def __reduce__(self) -> tuple[object, ...]:
        return compile_error, (str(self), getattr(type(self), "python_kind", None))


@cache
def _error_class(kind: Any) -> type[CompileError]:
    return type(CompileError.__name__, (CompileError, kind), {"python_kind": kind})


def compile_error(message: str, kind: type[Exception] | None = None) -> CompileError:
    """A CompileError that is also of the `kind` that Python would raise, if there is one."""
    return (_error_class(cast(Any, kind)) if kind else CompileError)(message)


class Place(NamedTuple):
    """An expression that is being compiled."""

    location: Location
    expression: str

    def __str__(self) -> str:
        has_source = linecache.getline(self.location.file, self.location.line)
        if has_source or not self.expression:
            return str(self.location)
        return f"{self.location}\n    {self.expression}"


class Refusal(Exception):  # noqa: N818
    """Raised where a cause is found. The walk over the kernel adds the place."""

    def __init__(self, cause: str, kind: type[Exception] | None = None) -> None:
        super().__init__(cause)
        self.cause, self.kind = cause, kind

    def at(self, stack: Sequence[Place]) -> CompileError:
        """The error, with the innermost place first and the kernel's own line last."""
        places = stack[::-1]
        chain = chain_of_calls([each.location for each in places], list(map(str, places)))
        return compile_error(f"{self.cause}\n{chain}" if chain else self.cause, self.kind)


class WalkEnds(Exception):  # noqa: N818
    """An error has been noted after which there may be too many paths left to try."""


class PathEnds(Exception):  # noqa: N818
    """No work-item goes on from here: it has raised, or an error or request has been noted."""
