"""Calls of what users add with `@overload`, `@intrinsic` and the rest of `numba.extending`.

Numba's own library is left out: it is written for the host's memory, and our built-ins follow
other rules for numbers.
"""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from numba.core import errors, imputils, target_extension, types
from numba.core.typing import templates

from numba_ext.target import boundary, inlining, registry
from numba_ext.target.captures import is_library
from numba_ext.target.codegen import Codegen
from numba_ext.target.descriptor import SYCL, TARGET, descriptor
from numba_ext.target.diagnostics import PathEnds, Refusal
from numba_ext.target.functions import DeviceFunction
from numba_ext.target.values import Constant, Value, make_tuple

Template = Any


class _Index:
    """The templates that apply to our target, by what they extend."""

    def __init__(self) -> None:
        self._loader = templates.RegistryLoader(templates.builtin_registry)
        self._templates: dict[Any, list[Template]] = {}
        self.overridden: set[int] = set()

    def refresh(self) -> None:
        for function, kind in self._loader.new_registrations("globals"):
            for template in getattr(kind, "templates", ()):
                self._add(function, template)
        for template in self._loader.new_registrations("attributes"):
            if hasattr(template, "_overload_func"):
                name = registry.MethodName if template.is_method else registry.Attribute
                self._add(name(template._attr), template)

    def _add(self, function: Any, template: Template) -> None:
        target = _target_of(template)
        definition = getattr(template, "_overload_func", None) or _typer_of(template)
        is_numbas = is_library(getattr(definition, "__module__", None)) and not (
            hasattr(template, "_definition_func") or _is_jitable(template)
        )
        if target and SYCL.inherits_from(target) and not is_numbas:
            found = self._templates.setdefault(_key(function), [])
            found.insert(0, template)  # The latest wins, as when a notebook cell is run again.
            found.sort(key=lambda each: SYCL.__mro__.index(_target_of(each)))
            if target is not target_extension.Generic:
                self.overridden.add(_key(function))

    def find(self, function: Any) -> Sequence[Template]:
        return self._templates.get(_key(function), ())


def _key(function: Any) -> Any:
    return (
        function if isinstance(function, registry.Attribute | registry.MethodName) else id(function)
    )


def _target_of(template: Template) -> Any:
    name = getattr(template, "metadata", {}).get("target", "generic")
    return target_extension.target_registry.get(name)


def _typer_of(template: Template) -> Any:
    """`@type_callable` keeps the user's function in the closure of the template's `generic`."""
    generic = getattr(template, "generic", None)
    cells = getattr(generic, "__closure__", None)
    return (
        cells[0].cell_contents
        if cells and callable(cells[0].cell_contents)
        else generic or template
    )


def _is_jitable(template: Template) -> bool:
    """Whether `@register_jitable` made the template: then the function is its own overload."""
    name = getattr(getattr(template, "_overload_func", None), "__qualname__", "")
    return name.startswith("register_jitable.")


index = _Index()


def overrides(function: Any) -> bool:
    """Whether an extension for this very target comes before our built-in."""
    return _key(function) in index.overridden


def knows(function: Any) -> bool:
    return bool(index.find(function))


def call(
    cg: Codegen, function: Any, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value | None:
    """The result of the first extension that takes these arguments."""
    index.refresh()
    rejection: Exception | None = None
    for template in index.find(function):
        if _is_jitable(template):
            return inlining.call_helper(cg, DeviceFunction(function), args, keywords)
        for literal in _attempts(template):
            try:
                with target_extension.target_override(TARGET):
                    result = _Attempt(cg, template, literal, args, keywords).run(function)
            except errors.NumbaError as error:
                rejection = (
                    error if not isinstance(rejection, errors.ForceLiteralArg) else rejection
                )
                continue
            if result:
                cg.is_extended = True
                return result
    if isinstance(rejection, errors.ForceLiteralArg):
        _pass_on(cg, rejection, args, keywords)
    if rejection:
        raise Refusal(str(rejection).strip().partition("\n")[0], TypeError)
    return None


def has_method(cg: Codegen, receiver: Value, name: str) -> bool:
    candidates = index.find(registry.MethodName(name))
    return any(_extends(each, boundary.numba_type(cg, receiver)) for each in candidates)


def _extends(template: Template, kind: types.Type) -> bool:
    return (
        isinstance(kind, template.key) if isinstance(template.key, type) else kind == template.key
    )


def _attempts(template: Template) -> tuple[bool, bool]:
    """As in Numba: plain types first, then literal ones, unless the extension prefers those."""
    return (True, False) if getattr(template, "prefer_literal", False) else (False, True)


def _pass_on(
    cg: Codegen,
    request: errors.ForceLiteralArg,
    args: Sequence[Value],
    keywords: Mapping[str, Value],
) -> None:
    operands = [*args, *keywords.values()]
    if request.fold_arguments:
        operands = request.fold_arguments(tuple(args), dict(keywords))
    wanted = [operands[position] for position in request.requested_args]
    if unknown := [
        each for each in wanted if isinstance(each, Value) and not isinstance(each, Constant)
    ]:
        for each in unknown:
            cg.request(each, "an argument of this extension")
        raise PathEnds


class _Attempt:
    """One template, tried with one view of the arguments."""

    def __init__(
        self,
        cg: Codegen,
        template: Template,
        literal: bool,
        args: Sequence[Value],
        keywords: Mapping[str, Value],
    ) -> None:
        self.cg, self.template, self.literal = cg, template, literal
        self.args, self.keywords = args, keywords
        self.types = tuple(boundary.numba_type(cg, each, literal) for each in args)
        self.named = {key: boundary.numba_type(cg, each, literal) for key, each in keywords.items()}

    def run(self, function: Any) -> Value | None:
        if hasattr(self.template, "_attr") and not _extends(
            self.template, types.unliteral(self.types[0])
        ):
            return None
        if hasattr(self.template, "_overload_func"):
            return self.overload()
        descriptor.target_context.cg = self.cg
        if hasattr(self.template, "_definition_func"):
            return self.intrinsic()
        return self.typed_and_lowered(function)

    def ask(self, typer: Any, *leading: Any) -> Any:
        try:
            inspect.signature(typer).bind(*leading, *self.types, **self.named)
        except TypeError as error:
            raise errors.TypingError(f"{typer.__name__}(): {error}") from None
        self.cg.captures.read_everything(typer)
        return typer(*leading, *self.types, **self.named)

    def overload(self) -> Value | None:
        chosen = self.ask(self.template._overload_func)
        if chosen is None:
            return None
        declared, function = ([chosen[0]], chosen[1]) if isinstance(chosen, tuple) else ([], chosen)
        if not self.literal and self.has_constants() and _asks_for_literals(function):
            return None  # It wants to be asked again, with literal types.
        helper = DeviceFunction(function, declared=declared)
        return inlining.call_helper(self.cg, helper, self.args, self.keywords)

    def has_constants(self) -> bool:
        return any(isinstance(each, Constant) for each in (*self.args, *self.keywords.values()))

    def intrinsic(self) -> Value | None:
        definition = self.template._definition_func
        if (chosen := self.ask(definition, descriptor.typing_context)) is None:
            return None
        signature, generate = chosen
        bound = inspect.signature(definition).bind(None, *self.args, **self.keywords)
        bound.apply_defaults()
        operands = [
            make_tuple(each)
            if isinstance(each, tuple)
            else each
            if isinstance(each, Value)
            else Constant(each)
            for each in list(bound.arguments.values())[1:]
        ]
        context = descriptor.target_context
        return self.emit(signature, operands, lambda b, args: generate(context, b, signature, args))

    def typed_and_lowered(self, function: Any) -> Value | None:
        signature = self.template(descriptor.typing_context).apply(self.types, self.named)
        if signature is None:
            return None
        context = descriptor.target_context
        context.install_registry(imputils.builtin_registry)
        operands = [*self.args, *self.keywords.values()]
        return self.emit(signature, operands, context.registered_lowering(function, signature))

    def emit(self, signature: Any, operands: Sequence[Value], generate: Any) -> Value:
        cg, context = self.cg, descriptor.target_context
        args = [
            boundary.to_llvm(cg, each, kind, context.get_value_type(kind))
            for each, kind in zip(operands, signature.args, strict=True)
        ]
        return boundary.from_llvm(cg, generate(cg.builder, tuple(args)), signature.return_type)


def _asks_for_literals(function: Any) -> bool:
    """In Numba's idiom, an overload that needs a value returns code that calls `literally`."""
    return "literally" in (*function.__code__.co_names, *function.__code__.co_freevars)
