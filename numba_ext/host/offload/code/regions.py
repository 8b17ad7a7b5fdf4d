"""Find the stretches of code without branches, and read each as a list of calls.

A region becomes a function of `(apply, constants, *inputs)`. It makes each of its calls as
`apply(line, function, *args, **keywords)`, and operators, subscripts and attributes are calls too.
"""

import keyword
import operator
from collections.abc import Container, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple

from bytecode import Instr

from numba_ext.host.offload.code import instructions, source
from numba_ext.host.offload.code.flow import INTROSPECTION, Flow
from numba_ext.host.offload.code.instructions import variable_of

_PREFIX = "_offloaded_"  # Of the function's own variables, which must hide no global.
_BINARY = {
    **{"ADD": "add", "SUBTRACT": "sub", "MULTIPLY": "mul", "TRUE_DIVIDE": "truediv"},
    **{"FLOOR_DIVIDE": "floordiv", "REMAINDER": "mod", "POWER": "pow", "MATRIX_MULTIPLY": "matmul"},
    **{"AND": "and", "OR": "or", "XOR": "xor", "LSHIFT": "lshift", "RSHIFT": "rshift"},
}
_SIZES, _ON_SIZES = ("shape", "size", "ndim"), ("len", "range", "prange")
_UNARY = {
    "UNARY_NEGATIVE": operator.neg,
    "UNARY_POSITIVE": operator.pos,
    "UNARY_INVERT": operator.invert,
    "UNARY_NOT": operator.not_,
    "TO_BOOL": bool,
}


def get_fixed(container: Any, index: Any) -> Any:
    """A subscript whose index is a constant of the code."""
    return container[index]


def set_fixed(container: Any, index: Any, value: Any) -> None:
    container[index] = value


def make_tuple(*members: Any) -> tuple[Any, ...]:
    return members


def make_list(*members: Any) -> list[Any]:
    return list(members)


def unpack(iterable: Any, count: int) -> tuple[Any, ...]:
    members = [member for _, member in zip(range(count + 1), iterable, strict=False)]
    if len(members) > count:
        raise ValueError(f"too many values to unpack (expected {count})")
    if len(members) < count:
        raise ValueError(f"not enough values to unpack (expected {count}, got {len(members)})")
    return tuple(members)


@dataclass(frozen=True)
class Region:
    """It takes the variables `inputs`, and for one that is a cell, that cell.

    It gives the values of the variables `stored`, and then from the top those that it leaves on the
    stack.
    """

    start: int
    stop: int
    inputs: tuple[str, ...]
    stored: tuple[str, ...]
    left: int
    code: CodeType
    constants: tuple[Any, ...]


def find_regions(flow: Flow, boundaries: Container[int]) -> Iterator[Region]:
    """None runs past a position among `boundaries`, nor past one that is jumped to."""
    targets, start = set(flow.positions.values()), 0
    while start < len(flow.instructions):
        reader, stop = _Reader(flow), start
        for n in range(start, len(flow.instructions)):
            is_joined = n in targets or n in boundaries
            if n > start and (is_joined or _is_seen_by_handler(flow, n)):
                break
            if not reader.read(n):
                break
            if reader.is_between_calls and reader.calls:
                stop = n + 1
        if stop > start:
            yield _region(flow, start, stop)
        start = max(stop, start + 1)


def whole_body(flow: Flow) -> Region | None:
    """The region of a function that does nothing else, and returns the one value that it leaves."""
    start = next(n for n, inst in enumerate(flow.instructions) if inst.name == "RESUME") + 1
    *body, last = range(start, len(flow.instructions))
    reader = _Reader(flow)
    is_plain = start == 1 + bool(flow.code.co_freevars) and not any(flow.handlers)
    if not (is_plain and all(map(reader.read, body)) and reader.calls):
        return None
    if flow[last].name == "RETURN_CONST":
        reader.push_constant(flow[last].arg)
    return reader.finish(start, last) if flow[last].name.startswith("RETURN_") else None


def one_call(flow: Flow, position: int) -> Region:
    """A region whose inputs are a callee, a tuple of its arguments and a dict of its keywords."""
    own, line, inputs = flow.code, flow.line_of(position), ("callee", "args", "keywords")
    text = source.Line(f"return (apply({line}, callee, *args, **keywords),)", line)
    parameters = "apply", "constants", *inputs
    code = source.compile_function(own.co_name, parameters, [text], own.co_filename)
    return Region(position, position, inputs, (), 1, code, ())


def _is_seen_by_handler(flow: Flow, position: int) -> bool:
    """Whether an exception from here on would find other variables, or another handler."""
    handler = flow.handler_of(position)
    if handler != flow.handler_of(position - 1):
        return True
    return handler is not None and bool(flow.assigned([position - 1]) & flow.live_at(handler))


def _region(flow: Flow, start: int, stop: int) -> Region:
    reader = _Reader(flow)
    for n in range(start, stop):
        reader.read(n)
    return reader.finish(start, stop)


class _Slot(NamedTuple):
    """A value on the stack: the text that gives it. `value` is a constant, or a global's name."""

    text: str
    is_constant: bool = False
    value: Any = None
    is_size: bool = False  # It is made of shapes and constants, and so is no array.


_NULL = _Slot("")  # What Python puts beside a callee.


class _StopError(Exception):
    """The instruction cannot be part of a region."""


class _Reader:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._line = flow, 0
        self._stack: list[_Slot] = []
        self._inputs: dict[str, _Slot] = {}
        self._stored: dict[str, _Slot] = {}
        self._constants: list[Any] = []
        self._steps: list[tuple[list[str], str, list[str], int]] = []  # Targets, text, reads, line.
        self._keywords: tuple[str, ...] = ()
        self.calls = 0

    @property
    def is_between_calls(self) -> bool:
        return _NULL not in self._stack

    def read(self, position: int) -> bool:
        self._line = self._flow.line_of(position)
        try:
            self._read(self._flow[position])
        except _StopError:
            return False
        return True

    def _read(self, inst: Instr) -> None:
        stack, name = self._stack, inst.name
        arg: Any = inst.arg
        if attribute := instructions.attribute_of(inst):
            self._apply(getattr, *self._pop(1), self._constant(attribute[1]))
            if attribute[0]:
                stack.append(_NULL)
        elif instructions.is_subscript(inst):
            self._get(*self._pop(2))
        elif operation := instructions.operation_of(inst):
            method = _BINARY.get(operation) or f"i{_BINARY[operation.removeprefix('INPLACE_')]}"
            self._apply(getattr(operator, f"__{method}__"), *self._pop(2))
        elif unary := _UNARY.get(instructions.intrinsic_of(inst) or name):
            self._apply(unary, *self._pop(1))
        elif name in instructions.LOADS_OF_CONSTANTS:
            self.push_constant(arg)
        elif name in (*instructions.LOADS, *instructions.STORES):
            self._move_variable(inst)
        else:
            self._read_other(name, arg)

    def _read_other(self, name: str, arg: Any) -> None:
        stack = self._stack
        match name:
            case "LOAD_GLOBAL" if _is_plain_name(arg[1]):
                is_called, name = arg
                loaded = self._step(name, [])[0]._replace(value=name)
                stack += [_NULL, loaded] if is_called else [loaded]
            case "COMPARE_OP":
                self._apply(getattr(operator, arg.name[:2].lower()), *self._pop(2))
                if arg.name.endswith("_CAST"):
                    self._apply(bool, *self._pop(1))
            case "BUILD_TUPLE" | "BUILD_SLICE":
                stack.append(self._build(make_tuple if "TUPLE" in name else slice, self._pop(arg)))
            case "BUILD_LIST" if arg:
                self._apply(make_list, *self._pop(arg))
            case "BINARY_SLICE":
                container, *bounds = self._pop(3)
                self._get(container, self._build(slice, bounds))
            case "STORE_SLICE":
                value, container, *bounds = self._pop(4)
                self._set(value, container, self._build(slice, bounds))
            case "STORE_SUBSCR":
                self._set(*self._pop(3))
            case "STORE_ATTR":
                value, owner = self._pop(2)
                self._apply(setattr, owner, self._constant(arg), value, results=0)
            case "UNPACK_SEQUENCE" if arg:
                self._apply(unpack, *self._pop(1), self._constant(arg))
                whole = stack.pop()
                members = self._step(whole.text, [whole], arg, unpacks=True)
                stack += [each._replace(is_size=whole.is_size) for each in reversed(members)]
            case "KW_NAMES":
                self._keywords = arg
            case "CALL" | "CALL_KW":
                self._call(arg, self._pop(1)[0].value if name == "CALL_KW" else self._keywords)
            case "COPY":
                stack += [*(top := self._pop(arg)), top[0]]
            case "SWAP":
                first, *middle, last = self._pop(arg)
                stack += [last, *middle, first]
            case "POP_TOP":
                self._pop(1)
            case "PUSH_NULL":
                stack.append(_NULL)
            case "PRECALL" if arg + 2 <= len(stack):
                pass
            case _ if name != "NOP":
                raise _StopError

    def _move_variable(self, inst: Instr) -> None:
        name, is_load = variable_of(inst), inst.name in instructions.LOADS
        if inst.name.endswith("_DEREF"):  # Any call may read or assign it.
            cell = self._input(name), self._constant("cell_contents")
            if is_load:
                self._apply(getattr, *cell)
            else:
                self._apply(setattr, *cell, *self._pop(1), results=0)
        elif not isinstance(inst.arg, str):
            raise _StopError
        elif is_load:
            self._stack.append(self._stored.get(name) or self._input(name))
        else:
            (self._stored[name],) = self._pop(1)

    def _input(self, name: str) -> _Slot:
        return self._inputs.setdefault(name, _Slot(f"{_PREFIX}in{len(self._inputs)}"))

    def _pop(self, count: int) -> list[_Slot]:
        if count > len(self._stack):
            raise _StopError
        return [self._stack.pop() for _ in range(count)][::-1]

    def _constant(self, value: Any) -> _Slot:
        self._constants.append(value)
        return _Slot(f"{_PREFIX}constants[{len(self._constants) - 1}]", True, value)

    def push_constant(self, value: Any) -> None:
        self._stack.append(self._constant(value))

    def _build(self, function: Any, parts: list[_Slot]) -> _Slot:
        if all(part.is_constant for part in parts):
            return self._constant(function(*(part.value for part in parts)))
        self._apply(function, *parts)
        return self._stack.pop()

    def _get(self, container: _Slot, index: _Slot) -> None:
        self._apply(get_fixed if index.is_constant else operator.getitem, container, index)

    def _set(self, value: _Slot, container: _Slot, index: _Slot) -> None:
        function = set_fixed if index.is_constant else operator.setitem
        self._apply(function, container, index, value, results=0)

    def _call(self, count: int, keywords: tuple[str, ...]) -> None:
        operands = self._pop(count + 2)
        if _NULL not in operands[:2] or not all(map(_is_plain_name, keywords)):
            raise _StopError
        operands.remove(_NULL)
        labels = [""] * (len(operands) - len(keywords)) + [f"{each}=" for each in keywords]
        texts = (label + operand.text for label, operand in zip(labels, operands, strict=True))
        self._stack += self._step(f"{_PREFIX}apply({self._line}, {', '.join(texts)})", operands)
        self._keywords = ()
        callee, *args = operands
        is_size = all(each.is_constant or each.is_size for each in args)
        if callee.value is getattr:
            is_size = args[1].value in _SIZES
        elif callee.value in _ON_SIZES:
            is_size = True
        else:
            is_size &= callee.is_constant
            self.calls += not is_size and callee.value not in (make_tuple, slice, unpack)
        self._stack.append(self._stack.pop()._replace(is_size=is_size))

    def _apply(self, function: Any, *operands: _Slot, results: int = 1) -> None:
        self._stack += [_NULL, self._constant(function), *operands]
        self._call(len(operands), ())
        self._pop(1 - results)

    def _step(
        self, text: str, reads: list[_Slot], count: int = 1, unpacks: bool = False
    ) -> list[_Slot]:
        targets = [f"{_PREFIX}{len(self._steps)}_{n}" for n in range(count)]
        text = f"{', '.join(targets)}{',' * unpacks} = {text}"
        self._steps.append((targets, text, [slot.text for slot in reads], self._line))
        return list(map(_Slot, targets))

    def finish(self, start: int, stop: int) -> Region:
        """A temporary is deleted after its last use, which tells that its array is not needed."""
        live = self._flow.live_at(stop)
        results = [slot.text if name in live else "None" for name, slot in self._stored.items()]
        results += [slot.text for slot in reversed(self._stack)]
        lines = [source.Line(f"return ({''.join(f'{x}, ' for x in results)})", self._line)]
        needed = set(results)
        for targets, text, reads, line in reversed(self._steps):
            last = {x for x in (*targets, *reads) if x not in needed and x.isidentifier()}
            lines += [source.Line(f"del {', '.join(sorted(last))}", line)] if last else []
            lines.append(source.Line(text, line))
            needed |= last
        inputs = [slot.text for slot in self._inputs.values()]
        parameters, own = [f"{_PREFIX}apply", f"{_PREFIX}constants", *inputs], self._flow.code
        code = source.compile_function(own.co_name, parameters, lines[::-1], own.co_filename)
        shape = tuple(self._inputs), tuple(self._stored), len(self._stack)
        return Region(start, stop, *shape, code, tuple(self._constants))


def _is_plain_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and name not in INTROSPECTION
