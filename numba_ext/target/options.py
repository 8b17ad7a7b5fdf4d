"""The options that change the code of a kernel or a helper."""

from dataclasses import dataclass

FASTMATH_FLAGS = frozenset({"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"})


@dataclass(frozen=True)
class Options:
    """`fastmath` holds LLVM's flags, sorted."""

    fastmath: tuple[str, ...] = ()
    boundscheck: bool = True
