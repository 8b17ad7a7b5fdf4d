"""The kernel language, one file for each family of built-ins. Importing a file registers them."""

from numba_ext.target.builtins import (
    allocation,
    arithmetic,
    assignment,
    atomics,
    comparisons,
    conversions,
    groups,
    ids,
    indexing,
    iteration,
    ordering,
    reductions,
    statements,
    statics,
    tuples,
    views,
)

__all__ = [
    "allocation",
    "arithmetic",
    "assignment",
    "atomics",
    "comparisons",
    "conversions",
    "groups",
    "ids",
    "indexing",
    "iteration",
    "ordering",
    "reductions",
    "statements",
    "statics",
    "tuples",
    "views",
]
