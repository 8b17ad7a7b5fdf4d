"""Give a comprehension's variable a name of its own, where its function has one of that name.

From Python 3.12 a comprehension is inlined. It saves the function's variable, uses it, and puts it
back. That would look as if the function's own value were overwritten, and so not needed.
"""

from collections.abc import Container, Iterable
from types import CodeType

from bytecode.instr import CellVar, FreeVar, Instr

from numba_ext.host.offload.code.instructions import variable_of


def apart_from_free_variables(code: CodeType) -> CodeType:
    """The bytecode library takes a local and a free variable of one name for the same."""
    for name in set(code.co_freevars).intersection(code.co_varnames):
        new = unused(name, code, ())
        code = code.replace(
            co_varnames=_replaced(code.co_varnames, name, new),
            co_cellvars=_replaced(code.co_cellvars, name, new),
        )
    return code


def name_in(inst: Instr) -> str | None:
    """That of the variable which it reads or writes."""
    is_cell = isinstance(inst.arg, CellVar | FreeVar) and inst.name != "MAKE_CELL"
    return variable_of(inst) if is_cell or "_FAST" in inst.name or "_DEREF" in inst.name else None


def unused(name: str, code: CodeType, taken: Container[str | None]) -> str:
    while name in taken or name in (*code.co_varnames, *code.co_freevars, *code.co_names):
        name += "_"
    return name


def rename(inst: Instr, old: str, new: str) -> None:
    """Also in an inner function that it loads."""
    if isinstance(inst.arg, CodeType):
        inst.arg = _with_free_variable(inst.arg, old, new)
    elif (name_in(inst) or inst.name == "MAKE_CELL") and variable_of(inst) == old:
        inst.arg = new if "_FAST" in inst.name else CellVar(new)


def _with_free_variable(code: CodeType, old: str, new: str) -> CodeType:
    if old not in code.co_freevars:
        return code
    constants = (
        _with_free_variable(each, old, new) if isinstance(each, CodeType) else each
        for each in code.co_consts
    )
    names = _replaced(code.co_freevars, old, new)
    return code.replace(co_freevars=names, co_consts=tuple(constants))


def _replaced(names: Iterable[str], old: str, new: str) -> tuple[str, ...]:
    return tuple(new if name == old else name for name in names)
