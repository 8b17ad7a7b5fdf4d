"""The options that change the code of a kernel or a helper."""

from dataclasses import dataclass

FASTMATH_FLAGS = frozenset({"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"})
PRECISIONS = ("float32", "float64")


@dataclass(frozen=True)
class Options:
    """`fastmath` holds LLVM's flags, sorted. `precision` is that of Python's floats."""

    fastmath: tuple[str, ...] = ()
    boundscheck: bool = True
    precision: str = "float64"
    inlines_any_function: bool = False  # As `dpjit` needs, whose helpers have no decorator.
    is_strict: bool = False  # See `strict.py`.
