"""NumPy's functions on secret arrays. Importing a module registers its handlers."""

from protocols.arrays.operations import (
    arithmetic,
    comparison,
    division,
    indexing,
    nonlinear,
    ordering,
    reductions,
    shapes,
)

__all__ = [
    "arithmetic",
    "comparison",
    "division",
    "indexing",
    "nonlinear",
    "ordering",
    "reductions",
    "shapes",
]
