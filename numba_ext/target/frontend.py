"""Numba's front end reads a function's bytecode; its IR becomes a routine."""

import operator
from collections.abc import Iterator
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

from numba.core import bytecode, errors, interpreter, ir, utils
from numba.core.unsafe import eh

from numba_ext.forms.sites import Location
from numba_ext.target.diagnostics import Place, Refusal
from numba_ext.target.routine import RESULT, Block, Free, Global, Operand, Routine, Step
from numba_ext.target.syntax import Syntax
from numba_ext.target.values import NONE, Constant

_UNREAD = object()
_MAX_TEXT = 120
_REFUSED = {
    "build_list": "a list cannot be made on a device: use a tuple or a private array",
    "build_map": "a dict cannot be made on a device: use a named tuple",
    "build_set": "a set cannot be made on a device: use a tuple",
    "try": "try cannot run on a device: an exception ends the launch",
    "Yield": "a generator cannot run on a device: write a loop",
    "EnterWith": "with cannot run on a device",
    "SetAttr": "an attribute cannot be assigned on a device",
}


class UnreadableError(Exception):
    """Numba's front end does not take a function."""

    def __init__(self, cause: str, place: Place) -> None:
        self.refusal, self.place = Refusal(cause), place


def read(code: CodeType) -> Routine:
    return _read(code, code.co_filename)


@lru_cache(maxsize=512)
def _read(code: CodeType, file: str) -> Routine:
    # The routine names its globals but holds none of their values, so all variants can share it.
    cells = tuple(CellType(_UNREAD) for _ in code.co_freevars)
    namespace = dict.fromkeys(code.co_names, _UNREAD) | {"__name__": __name__}
    identity = bytecode.FunctionIdentity.from_function(FunctionType(code, namespace, closure=cells))
    reader = interpreter.Interpreter(identity)
    try:
        function = reader.interpret(bytecode.ByteCode(identity))
    except (errors.NumbaError, errors.UnsupportedBytecodeError, NotImplementedError) as error:
        raise _unreadable(error, code, reader.loc.line) from None
    return Routine(_Translator(function, code).blocks)


def _unreadable(error: Exception, code: CodeType, line: int) -> UnreadableError:
    cause, _, where = str(error).partition(". Raised from ")
    if "line " in where:
        line = int(where.rpartition("line ")[2].split()[0])
    if "f-string" in cause or "FORMAT_" in cause or "CONVERT_VALUE" in cause:
        cause = "an f-string cannot be made on a device: give print its parts one by one"
    elif code.co_exceptiontable and ("xception" in cause or "RAISE" in cause):
        cause = _REFUSED["try"]
    location = Location(code.co_filename, line, code.co_name)
    return UnreadableError(cause.strip().partition("\n")[0], Place(location, ""))


class _Translator:
    def __init__(self, function: ir.FunctionIR, code: CodeType) -> None:
        self.code = code
        self.texts: dict[str, str] = {}
        self.definitions: dict[str, list[Any]] = {}
        for block in function.blocks.values():
            for each in block.find_insts(ir.Assign):
                self.definitions.setdefault(each.target.name, []).append(each.value)
        self.blocks: dict[int, Block] = {}
        self.spare_label = max(function.blocks) + 1
        for label, block in function.blocks.items():
            self.translate_block(label, block)

    def translate_block(self, label: int, source: ir.Block) -> None:
        *statements, last = source.body
        block = self.blocks[label] = Block(source.body[0].loc.line)
        for statement in statements:
            block.steps += self.translate(statement)
        if isinstance(last, ir.Return):
            block.steps.append(Step(RESULT, None, (self.name(last.value),), last.loc.line))
        elif isinstance(last, ir.Jump | ir.Branch):
            block.targets = tuple(last.get_targets())
            block.condition = self.name(last.cond) if isinstance(last, ir.Branch) else None
        else:
            block.steps += self.translate(last)
        if advance := next(source.find_exprs("iternext"), None):
            self.open_loop(block, self.iterable_behind(advance.value.name))

    def open_loop(self, head: Block, iterable: str) -> None:
        """Test first, and fetch an item only on the way into the body."""
        position = next(n for n, step in enumerate(head.steps) if step.callee is _FETCH)
        fetch, *rest = head.steps[position:]
        line, state = fetch.line, (iterable, f"{iterable}.cursor")
        entering = [
            Step(fetch.target, Constant(Syntax.ITEM), state, line),
            Step(state[1], Constant(Syntax.NEXT), state, line),
        ]
        leaving = [Step(fetch.target, None, (NONE,), line)]
        head.steps[position:] = [Step(head.condition, Constant(Syntax.HAS_ITEM), state, line)]
        body, after = self.spare_label, self.spare_label + 1
        self.blocks[body] = Block(line, entering + rest, head.targets[:1])
        self.blocks[after] = Block(line, leaving + rest, head.targets[1:])
        head.targets, head.iterable = (body, after), iterable
        self.spare_label += 2

    def iterable_behind(self, name: str) -> str:
        """The variable that a loop's iterator was first stored in, before any copies."""
        names = [name]
        for each in names:
            for value in self.definitions[each]:
                if isinstance(value, ir.Expr) and value.op == "getiter":
                    return each
                if isinstance(value, ir.Var) and value.name not in names:
                    names.append(value.name)
        # A comprehension is handed its iterator, and is refused before it gets to the loop.
        return name

    def name(self, variable: ir.Var) -> str:
        shared = variable.unversioned_name in (*self.code.co_cellvars, *self.code.co_freevars)
        return str(variable.unversioned_name if shared else variable.name)

    def text(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return self.texts.get(operand, "") if operand[0] == "$" else operand.partition(".")[0]
        return repr(operand.value) if isinstance(operand, Constant) else operand.name

    def translate(self, statement: ir.Inst) -> Iterator[Step]:
        line = statement.loc.line
        if isinstance(statement, ir.Assign):
            target = self.name(statement.target)
            if step := self.assignment(target, statement.value, line):
                self.texts[target] = step.text[:_MAX_TEXT]
                yield step._replace(target=target, line=line, text=self.texts[target])
            if step and step.callee is _ITERABLE:
                yield Step(f"{target}.cursor", Constant(Syntax.FIRST), (target,), line)
        elif isinstance(statement, ir.SetItem):
            operands = statement.target, statement.index, statement.value
            yield self.call(operator.setitem, "{0}[{1}]", *operands)._replace(line=line)
        elif isinstance(statement, ir.Raise) and statement.exception:
            yield self.call(Syntax.RAISE, "raise {0}", statement.exception)._replace(line=line)
        elif not isinstance(statement, ir.Del | ir.PopBlock):
            yield _refusal(type(statement).__name__)._replace(line=line)

    def assignment(self, target: str, value: Any, line: int) -> Step | None:
        operand: Operand
        if isinstance(value, ir.Expr):
            return self.expression(value)
        if isinstance(value, ir.Var):
            operand = self.name(value)
        elif isinstance(value, ir.Arg):
            operand = f"$arg.{value.name}"
        elif isinstance(value, ir.FreeVar):
            operand = Free(value.name)
        elif isinstance(value, ir.Global) and (value.value is _UNREAD or value.name == "__name__"):
            operand = Global(value.name)
        elif isinstance(value, ir.Global | ir.Const):
            if value.value is eh.mark_try_block:
                return _refusal("try")
            operand = Constant(value.value)
        else:
            return _refusal(type(value).__name__)
        return Step(target, None, (operand,), line, self.text(operand))

    def expression(self, expr: ir.Expr) -> Step | None:
        match expr.op:
            case "binop" | "inplace_binop":
                symbol = utils.OPERATORS_TO_BUILTINS[expr.fn]
                form = "{1} in {0}" if expr.fn is operator.contains else f"{{0}} {symbol} {{1}}"
                return self.call(expr.fn, form, expr.lhs, expr.rhs)
            case "unary":
                return self.call(expr.fn, utils.OPERATORS_TO_BUILTINS[expr.fn] + " {0}", expr.value)
            case "getattr":
                return self.call(getattr, f"{{0}}.{expr.attr}", expr.value, Constant(expr.attr))
            case "getitem":
                return self.call(operator.getitem, "{0}[{1}]", expr.value, expr.index)
            case "static_getitem":
                return self.call(operator.getitem, "{0}[{1}]", expr.value, Constant(expr.index))
            case "build_tuple":
                form = ", ".join(["{}"] * len(expr.items))
                return self.call(Syntax.BUILD_TUPLE, form, *expr.items)
            case "exhaust_iter":
                return self.call(Syntax.UNPACK, "{0}", expr.value, Constant(expr.count))
            case "getiter":
                return self.call(Syntax.ITERABLE, "{0}", expr.value)._replace(callee=_ITERABLE)
            case "pair_first":
                return Step(None, _FETCH, (), 0)
            case "iternext" | "pair_second" | "undef":
                return None
            case "cast":
                return Step(None, None, (self.name(expr.value),), 0)
            case "make_function":
                return self.definition(expr)
            case "call" if not expr.varkwarg:
                return self.call_expression(expr)
        return _refusal(expr.op)

    def definition(self, expr: ir.Expr) -> Step:
        defaults = expr.defaults or ()
        if isinstance(defaults, tuple):
            return self.call(Syntax.DEFINE, expr.code.co_name, Constant(expr.code), NONE, *defaults)
        return self.call(Syntax.DEFINE, expr.code.co_name, Constant(expr.code), defaults)

    def call_expression(self, expr: ir.Expr) -> Step:
        callee, args = self.name(expr.func), tuple(map(self.name, expr.args))
        keywords = tuple((key, self.name(value)) for key, value in expr.kws)
        star = self.name(expr.vararg) if expr.vararg else None
        shown = [*map(self.text, args), *(f"{key}={self.text(each)}" for key, each in keywords)]
        shown += [f"*{self.text(star)}"] if star else []
        text = f"{self.text(callee)}({', '.join(shown)})"
        return Step(None, callee, args, 0, text, keywords, star)

    def call(self, callee: Any, form: str, *operands: ir.Var | Constant) -> Step:
        args = tuple(self.name(each) if isinstance(each, ir.Var) else each for each in operands)
        return Step(None, Constant(callee), args, 0, form.format(*map(self.text, args)))


_FETCH = Constant(Syntax.ITEM)
_ITERABLE = Constant(Syntax.ITERABLE)


def _refusal(construct: str) -> Step:
    cause = _REFUSED.get(construct, f"this statement ({construct}) cannot run on a device")
    return Step(None, Constant(Syntax.REFUSE), (Constant(cause),), 0)
