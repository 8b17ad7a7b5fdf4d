"""The names under which the back end knows SPIR-V's instructions."""

from collections.abc import Iterable

_CODES = {
    "i1": "b",
    "i8": "c",
    "i16": "s",
    "i32": "i",
    "i64": "l",
    "half": "Dh",
    "float": "f",
    "double": "d",
    "<2 x i64>": "Dv2_l",
    "<3 x i64>": "Dv3_l",
}


def mangle(name: str, parameters: Iterable[str]) -> str:
    """The Itanium name of `__spirv_<name>`.

    A parameter is an LLVM scalar type, or `TYPE*SPACE` for a pointer into an address space.
    """
    name = f"__spirv_{name}"
    return f"_Z{len(name)}{name}" + ("".join(map(_code, parameters)) or "v")


def demangle(symbol: str) -> str | None:
    """The name that `mangle` was given, or None for any other symbol."""
    length, found, rest = symbol.removeprefix("_Z").partition("__spirv_")
    return rest[: int(length) - len(found)] if found and length.isdigit() else None


def _code(parameter: str) -> str:
    pointee, _, space = parameter.partition("*")
    if not space:
        return _CODES[pointee]
    return "P" + (f"U3AS{space}" if space != "0" else "") + _CODES[pointee]
