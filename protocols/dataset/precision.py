"""Derive the bounds and the number of decimals of an encoding from the data."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Context, Decimal
from fractions import Fraction

from protocols.dataset.fixed_point import (
    MAX_DECIMALS,
    MAX_MAGNITUDE,
    Bounds,
    ColumnArray,
    Encoding,
    Scale,
    check_column_bounds,
    find_decimals_for_steps,
    to_decimal,
    to_exact_column,
)

MIN_DERIVED_STEPS = 2**16
MAX_DERIVED_STEPS = 2**24


def derive_bounds(columns: Sequence[ColumnArray]) -> tuple[Bounds, ...]:
    """Round each column's extremes outward, to the greatest power of ten within its span."""
    bounds = []
    for index, column in enumerate(map(to_exact_column, columns)):
        check_column_bounds(column, index, to_decimal(-MAX_MAGNITUDE), to_decimal(MAX_MAGNITUDE))
        low, high = to_decimal(column.min()), to_decimal(column.max())
        if low < high:
            unit = Fraction(10) ** (high - low).adjusted()
            low = _convert_fraction(math.floor(Fraction(low) / unit) * unit)
            high = _convert_fraction(math.ceil(Fraction(high) / unit) * unit)
        bounds.append((low, high))
    return tuple(bounds)


def derive_decimals(
    columns: Sequence[ColumnArray], bounds: tuple[Bounds, ...], scale: Scale
) -> int:
    """Keep every digit and give the widest column 2^16 steps, as far as 2^24 steps allow."""
    if scale == "standard":  # each column counts alike, so each needs its own resolution
        pairs = zip(columns, bounds, strict=True)
        return max(derive_decimals([column], (pair,), "none") for column, pair in pairs)
    encoding = Encoding(0, bounds, scale)
    if all(low == high for low, high in bounds):
        digits = max(-int(low.normalize().as_tuple().exponent) for low, _ in bounds)
        return 0 if scale == "bounds" else min(max(0, digits), MAX_DECIMALS)
    max_decimals = find_decimals_for_steps(encoding, MAX_DERIVED_STEPS)
    min_decimals = max(0, find_decimals_for_steps(encoding, MIN_DERIVED_STEPS - 1) + 1)
    for decimals in range(min_decimals, max_decimals):
        if not replace(encoding, decimals=decimals).requires_rounding(columns):
            return decimals
    return max_decimals


def _convert_fraction(value: Fraction) -> Decimal:
    return Context(prec=4 * MAX_DECIMALS).divide(value.numerator, value.denominator)
