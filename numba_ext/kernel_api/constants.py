"""Compile-time constants: how to declare, check and loop over them."""

from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

if TYPE_CHECKING:
    constexpr: TypeAlias = Any
else:

    class constexpr:
        """Annotates a parameter as a compile-time constant: `width: constexpr`.

        The kernel is compiled once for each value. `Annotated[int, constexpr]` means the same,
        and keeps the parameter's type for a type checker.
        """


def static_assert(condition: object, message: str = "") -> None:
    """Fail the compilation, with `message`, unless the constant `condition` holds."""
    if not condition:
        raise AssertionError(f"static_assert failed: {message}".removesuffix(": "))


def static_range(*args: SupportsIndex) -> range:
    """Like `range` over constants, but the loop is unrolled and its counter is a constant."""
    return range(*args)
