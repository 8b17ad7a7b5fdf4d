"""`raise` and `print`, and what is refused outright."""

from collections.abc import Callable

from numba_ext.target import reports
from numba_ext.target.codegen import Codegen
from numba_ext.target.diagnostics import Refusal
from numba_ext.target.registry import builtin
from numba_ext.target.syntax import Syntax
from numba_ext.target.values import NONE, Constant, Failure, Tuple, Value, collapse


@builtin(Syntax.RAISE)
def _raise(cg: Codegen, exception: Value) -> Value:
    if isinstance(exception, Failure):
        reports.fail(cg, exception.tag, exception.parts)
    given = getattr(exception, "value", None)
    if isinstance(given, BaseException):
        reports.fail(cg, type(given), map(Constant, given.args))
    if isinstance(given, type) and issubclass(given, BaseException):
        reports.fail(cg, given, ())
    raise Refusal("exceptions must derive from BaseException", TypeError)


@builtin(print)
def _print(
    cg: Codegen, *values: Value, sep: Value = NONE, end: Value = NONE, flush: Value = NONE
) -> Value:
    separator, ending = (cg.known(each, "sep and end") for each in (sep, end))
    numbers: list[Value] = []

    def template(value: Value, show: Callable[[object], str]) -> str:
        if isinstance(value := collapse(value), Constant):
            return _escape(show(value.value))
        if isinstance(value, Tuple):
            shown = [template(part, repr) for part in value.parts]
            return f"({', '.join(shown)}{',' * (len(shown) == 1)})"
        numbers.append(value)
        return "{}"

    line = _escape(" " if separator is None else separator).join(template(v, str) for v in values)
    reports.report(cg, None, line + _escape("\n" if ending is None else ending), numbers)
    return NONE


def _escape(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


@builtin(Syntax.REFUSE)
def _refuse(cg: Codegen, cause: Constant) -> Value:
    raise Refusal(cause.value)
