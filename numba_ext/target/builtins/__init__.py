"""The kernel language, one file for each family of built-ins. Importing a file registers them."""

from numba_ext.target.builtins import (
    allocation,
    arithmetic,
    assignment,
    comparisons,
    conversions,
    ids,
    indexing,
    iteration,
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
    "comparisons",
    "conversions",
    "ids",
    "indexing",
    "iteration",
    "reductions",
    "statements",
    "statics",
    "tuples",
    "views",
]
