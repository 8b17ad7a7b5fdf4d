"""The state of one compile, and the primitives with which built-ins emit code."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from numba_ext.forms import markers
from numba_ext.forms.entry import ENTRY_POINT
from numba_ext.forms.markers import Input
from numba_ext.forms.sites import Location, Site
from numba_ext.spirv.mangling import mangle
from numba_ext.target.captures import Captures
from numba_ext.target.diagnostics import CompileError, PathEnds, Place, Refusal
from numba_ext.target.options import Options
from numba_ext.target.values import Address, Array, Constant, Value, collapse, members

I1, I8, I32, I64 = map(ir.IntType, (1, 8, 32, 64))
VOID = ir.VoidType()

Cell = tuple[int, str]
Resolver = Callable[["Codegen", Value, Sequence[Value], Mapping[str, Value]], Value]


def llvm_type(kind: Any) -> ir.Type:
    """The LLVM type of a scalar's kind. A string is its position among the kernel's texts."""
    if isinstance(kind, Address):
        return ir.PointerType(addrspace=kind.space)
    if isinstance(kind, types.Boolean):
        return I1
    if isinstance(kind, types.Float):
        return ir.FloatType() if kind.bitwidth == 32 else ir.DoubleType()
    return ir.IntType(kind.bitwidth) if isinstance(kind, types.Integer) else I64


class Codegen:
    """Every helper is compiled in place, so a kernel is one LLVM function."""

    def __init__(
        self, options: Options, ndim: int, has_groups: bool, resolve: Resolver, captures: Captures
    ) -> None:
        self.options = options
        self.ndim = ndim
        self.has_groups = has_groups
        self._resolve = resolve

        self.module = ir.Module(context=ir.Context())
        self.function = ir.Function(self.module, ir.FunctionType(VOID, []), ENTRY_POINT)
        self.prologue = ir.IRBuilder(self.function.append_basic_block("entry"))
        self.builder = ir.IRBuilder(self.function.append_basic_block("start"))
        self.prologue.position_before(self.prologue.branch(self.builder.block))

        # Where the walk stands.
        self.stack: list[Place] = []
        self.active: list[object] = []
        self.variables: Mapping[str, Value] = {}  # Each one's latest value, for messages.
        self.cells: dict[Cell, Value] = {}
        self.steps = self.unrolled = self.serial = 0

        # What it has found.
        self.errors: list[CompileError] = []
        self.requests: set[int] = set()
        self.captures = captures
        self.sites: dict[int, Site] = {}
        self.texts: dict[str, int] = {}
        self.tables: dict[int, np.ndarray[Any, Any]] = {}
        self.first_uses: dict[str, Location] = {}

    @property
    def location(self) -> Location:
        return self.stack[-1].location

    def call(self, callee: Any, /, *args: Any, **keywords: Any) -> Value:
        """Compile a call as if the kernel made it. What is no `Value` is taken as a constant."""
        values = {name: _as_value(each) for name, each in keywords.items()}
        return self._resolve(self, _as_value(callee), list(map(_as_value, args)), values)

    def known(self, value: Value, purpose: str) -> Any:
        """The Python value of what must be a constant; asks for the arguments behind it."""
        if isinstance(value := collapse(value), Constant):
            return value.value
        self.request(value, purpose)
        raise PathEnds

    def request(self, value: Value, purpose: str) -> None:
        """Ask for another compile, in which the arguments behind `value` are literals."""
        expression = self.stack[-1].expression
        if any(isinstance(each, Array) for each in members(value)):
            raise Refusal(
                f"an array cannot be a constant, as in `{expression}`: use a tuple", TypeError
            )
        if not (origin := value.origin):
            raise Refusal(
                f"{purpose} must be a compile-time constant, but in `{expression}` "
                "it is known only when the kernel runs: pass it as an argument"
            )
        self.requests |= origin

    def next_serial(self) -> int:
        self.serial += 1
        return self.serial

    def add_site(self, site: Site) -> ir.Constant:
        self.sites[number := len(self.sites)] = site
        return I64(number)

    def marker(self, name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
        variadic = name in (markers.FAIL, markers.PRINT)
        parameters = [] if variadic else [each.type for each in operands]
        callee = self._declare(name, ir.FunctionType(result, parameters, var_arg=variadic))
        return self.builder.call(callee, operands)

    def input(self, source: Input, kind: ir.Type = I64) -> ir.Value:
        return self.prologue.call(self._declare(source.callee, ir.FunctionType(kind, [])), [])

    def spirv(
        self, name: str, result: ir.Type, *operands: ir.Value, pointee: ir.Type = I32
    ) -> ir.Value:
        """Call `__spirv_<name>`. `pointee` is what a pointer among the operands points to."""
        kinds = [each.type for each in operands]
        spelled = [
            f"{pointee}*{each.addrspace}" if isinstance(each, ir.PointerType) else str(each)
            for each in kinds
        ]
        callee = self._declare(mangle(name, spelled), ir.FunctionType(result, kinds))
        callee.calling_convention = "spir_func"
        callee.attributes.add("convergent")  # Else LLVM may copy a barrier into branches.
        return self.builder.call(callee, operands)

    def _declare(self, name: str, signature: ir.FunctionType) -> ir.Function:
        return self.module.globals.get(name) or ir.Function(self.module, signature, name)


def _as_value(anything: Any) -> Value:
    return anything if isinstance(anything, Value) else Constant(anything)
