"""Structural equality of protocol outputs."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from scenarios.values.json_conversion import to_builtin_types


def are_values_equal(left: Any, right: Any, *, tolerance: float = 0) -> bool:
    """Compare arrays and containers recursively. A tuple equals a list of the same items.

    Numbers may differ by the absolute `tolerance`. Booleans and shapes must match exactly.
    """
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and all(
            are_values_equal(left[key], right[key], tolerance=tolerance) for key in left
        )
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(
            are_values_equal(*pair, tolerance=tolerance) for pair in zip(left, right, strict=True)
        )
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        if tolerance:  # Python's integers, unlike NumPy's, subtract without wrapping
            left, right = to_builtin_types(left), to_builtin_types(right)
            return are_values_equal(left, right, tolerance=tolerance)
        return np.array_equal(left, right)
    if tolerance and _is_number(left) and _is_number(right):
        left, right = to_builtin_types(left), to_builtin_types(right)
        return bool(left == right or abs(left - right) <= tolerance)
    return bool(left == right)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
