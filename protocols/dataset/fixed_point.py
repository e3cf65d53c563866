"""Fixed-point numbers: from a table's values to the integers that parties compute on, and back.

A value means its decimal spelling, not its binary one, so 1.015 is a tie at two decimals.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actors.errors import BadInput

Bounds = tuple[Decimal, Decimal]
ColumnArray = NDArray[Any]
Scale = Literal["none", "bounds", "standard"]

MAX_DECIMALS = 300
MAX_MAGNITUDE = 1e300
MAX_STEPS = 2**31  # beyond this, one signed squared distance overflows a 64-bit ring
MAX_SAFE_SQUARED_DISTANCE = 2**58  # a squared distance that every protocol has room for
STANDARD_DIGITS = 9  # with scale = "standard", a column has at most 10^9 steps
BLOCK_ROWS = 2**15  # arithmetic on this many stays in the processor's cache


class BadValue(BadInput):
    """One value cannot be encoded. A caller that knows its origin can name the cell better."""

    def __init__(self, row: int, column: int, problem: str) -> None:
        super().__init__(row, column, problem)
        self.row, self.column, self.problem = row, column, problem

    def __str__(self) -> str:
        return f"Row {self.row}, column {self.column} (both from 0): {self.problem}"


@dataclass(frozen=True)
class Encoding:
    """The public map between values and integers from 0 to `ranges`, column by column."""

    decimals: int
    bounds: tuple[Bounds, ...]
    # "bounds" maps each column's bounds to [0, 1] before rounding. With "standard", integers are in
    # the data's units, and the protocol standardizes them.
    scale: Scale = "none"

    def __post_init__(self) -> None:
        for low, high in self.bounds:
            if not all(abs(float(bound)) <= MAX_MAGNITUDE for bound in (low, high)):
                raise BadInput(f"bounds [{low}, {high}] must lie within ±{MAX_MAGNITUDE}.")
            if low > high:
                raise BadInput(f"bounds [{low}, {high}] are reversed. Put the lower one first.")

    @property
    def ranges(self) -> tuple[int, ...]:
        """The largest encoded value of each column."""
        return tuple(grid.steps for grid in self._grids)

    @property
    def affine_maps(self) -> list[tuple[Fraction, Fraction]]:
        """For each column, the origin and the step with which i decodes to origin + i * step."""
        return [(grid.origin, grid.step) for grid in self._grids]

    def encode_points(self, values: ArrayLike) -> NDArray[np.int64]:
        """Encode an (n, l) array or nested list."""
        # As objects, a list's large integers are not turned into floats by their neighbours.
        table = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
        if table.ndim != 2 or table.shape[1] != len(self.bounds):
            raise BadInput(f"Expected a list of points, each of length {len(self.bounds)}.")
        return self.encode_columns(list(table.T))

    def encode_columns(self, columns: Sequence[ColumnArray]) -> NDArray[np.int64]:
        """Encode l columns, each with a dtype of its own, as an (n, l) array."""
        self.check_step_count()
        columns = list(map(to_exact_column, columns))
        for index, (column, bounds) in enumerate(zip(columns, self.bounds, strict=True)):
            check_column_bounds(column, index, *bounds)
        points = np.empty((len(columns[0]), len(columns)), dtype=np.int64)
        for rows in _split_into_blocks(len(points)):
            for index, grid in enumerate(self._grids):
                points[rows, index] = grid.round_to_indices(columns[index][rows])
        return points

    def decode(self, integers: ArrayLike) -> list[list[float]]:
        """Return the floats nearest to the encoded points `integers`, in the data's units."""
        table = np.asarray(integers).reshape(-1, len(self.bounds))
        columns = [
            grid.decode_indices(column) for grid, column in zip(self._grids, table.T, strict=True)
        ]
        points: list[list[float]] = np.column_stack(columns).tolist()
        return points

    def decode_sum(self, totals: Sequence[int], row_count: int) -> list[float]:
        """Convert `totals`, the column sums of `row_count` encoded points, to the data's units."""
        return [
            float(row_count * grid.origin + total * grid.step)
            for grid, total in zip(self._grids, totals, strict=True)
        ]

    def decode_squared_distance(self, square: int) -> float:
        """Convert `square` to the data's units or, if scaled by bounds, to those of [0, 1]."""
        return float(square * Fraction(100) ** -self.decimals)

    def requires_rounding(self, columns: Sequence[ColumnArray]) -> bool:
        """Whether encoding these columns would change any value."""
        return not all(
            grid.contains_all(to_exact_column(column[rows]))
            for grid, column in zip(self._grids, columns, strict=True)
            for rows in _split_into_blocks(len(column))
        )

    def check_step_count(self) -> None:
        """Raise `BadInput` if `decimals` gives a column more than `MAX_STEPS` steps."""
        if max(self.ranges) > MAX_STEPS:
            max_decimals = find_decimals_for_steps(
                self, math.isqrt(MAX_SAFE_SQUARED_DISTANCE // len(self.bounds))
            )
            raise BadInput(
                f"data.decimals = {self.decimals} gives a column more than 2^31 steps, so squared "
                f"distances cannot fit 64 bits. Use data.decimals = {max_decimals}, or narrow "
                "data.bounds."
            )

    @cached_property
    def _grids(self) -> tuple["_Grid", ...]:
        grids = {
            pair: _Grid.from_bounds(pair, self.decimals, self.scale) for pair in set(self.bounds)
        }
        return tuple(grids[pair] for pair in self.bounds)


def to_decimal(value: object) -> Decimal:
    """Return the Decimal that `str(value)` spells, or NaN if it is not a number."""
    try:
        return Decimal(str(value))
    except InvalidOperation:
        return Decimal("NaN")


def to_exact_column(column: ColumnArray) -> ColumnArray:
    """Convert `column` to integers, float64 or Decimal by its spelling: float32 0.1 stays 0.1."""
    if column.dtype.kind in "iu" or column.dtype == np.float64:
        return column
    if column.dtype.kind == "b":
        return column.astype(np.int64)
    if column.dtype.kind == "f":
        return np.fromiter(map(float, map(str, column)), np.float64, len(column))
    return np.fromiter(map(to_decimal, column), object, len(column))


def _split_into_blocks(row_count: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, row_count, BLOCK_ROWS)]


def find_max_decimals(encoding: Encoding, fits: Callable[[Encoding], bool]) -> int | None:
    """Return the greatest decimals, up to `encoding.decimals`, whose encoding satisfies `fits`.

    Return None if there is none that leaves any column more than one value.
    """
    while not fits(encoding):
        encoding = replace(encoding, decimals=encoding.decimals - 1)
        if not any(encoding.ranges):
            return None
    return encoding.decimals


def find_decimals_for_steps(encoding: Encoding, max_steps: int) -> int:
    """Return the greatest decimals that give no column more than `max_steps` (>= 10) steps."""
    spans = (high - low for low, high in encoding.bounds)
    span = Decimal(1) if encoding.scale == "bounds" else max(spans)
    start = replace(encoding, decimals=min(len(str(max_steps)) - span.adjusted(), MAX_DECIMALS))
    decimals = find_max_decimals(start, lambda candidate: max(candidate.ranges) <= max_steps)
    assert decimals is not None
    return decimals


def _compare_to_bounds(
    column: ColumnArray, low: Decimal, high: Decimal
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return where `column` is at least `low`, and where at most `high`. A NaN is neither."""
    if column.dtype.kind == "f":
        # A bound with more digits than a float may exclude the float nearest to it.
        lower, upper = float(low), float(high)
        return (
            column >= lower if to_decimal(lower) >= low else column > lower,
            column <= upper if to_decimal(upper) <= high else column < upper,
        )
    if column.dtype.kind == "O":
        return (
            np.array([value.is_finite() and value >= low for value in column], np.bool_),
            np.array([value.is_finite() and value <= high for value in column], np.bool_),
        )
    return column >= math.ceil(low), column <= math.floor(high)


def clip_column(
    column: ColumnArray, low: Decimal, high: Decimal
) -> tuple[ColumnArray, NDArray[np.bool_]]:
    """Return `column` with each finite value clipped to `low`..`high`, and where it was."""
    column = to_exact_column(column)
    meets_low, meets_high = _compare_to_bounds(column, low, high)
    is_clipped = meets_low != meets_high
    if column.dtype.kind == "f":
        is_clipped &= np.isfinite(column)
    if not is_clipped.any():
        return column, is_clipped
    limits = np.array([high, low])
    if column.dtype.kind != "O" and all(
        abs(limit) < 2**53 and to_decimal(float(limit)) == limit for limit in limits
    ):
        limits = limits.astype(np.float64)
    else:
        column = to_exact_column(column.astype(object))
    return np.where(is_clipped, limits[meets_high.astype(np.intp)], column), is_clipped


def check_column_bounds(column: ColumnArray, index: int, low: Decimal, high: Decimal) -> None:
    inside = np.logical_and(*_compare_to_bounds(column, low, high))
    if not inside.all():
        row = int(inside.argmin())
        if not to_decimal(column[row]).is_finite():
            raise BadValue(row, index, "the value is not a finite number.")
        raise BadValue(row, index, f"{column[row]} is outside the bounds [{low}, {high}].")


@dataclass(frozen=True)
class _Grid:
    """The values that one column can represent: origin + i * step, for i from 0 to `steps`."""

    origin: Fraction
    step: Fraction
    steps: int
    offset: int  # subtracted after rounding, so it decides which neighbour of a tie is even

    @staticmethod
    def from_bounds(bounds: Bounds, decimals: int, scale: Scale) -> "_Grid":
        if scale == "standard" and (span := bounds[1] - bounds[0]):
            decimals = min(decimals, STANDARD_DIGITS - 1 - span.adjusted())
        low, high = map(Fraction, bounds)
        step = Fraction(10) ** -decimals
        if scale == "bounds":
            return _Grid(low, (high - low) * step, round(1 / step) if low < high else 0, 0)
        offset = round(low / step)
        return _Grid(offset * step, step, round(high / step) - offset, offset)

    def round_to_indices(self, column: ColumnArray) -> NDArray[np.int64]:
        """Round values within the bounds to grid indices, in floats wherever that is provable."""
        if self.steps == 0:
            return np.zeros(len(column), dtype=np.int64)
        if column.dtype.kind in "iu" and len(column) and (minimum := int(column.min())) > 10**15:
            # float64 cannot represent nanosecond timestamps, but can their differences.
            return replace(self, origin=self.origin - minimum).round_to_indices(column - minimum)
        origin, step = float(self.origin), float(self.step)
        values = column.astype(np.float64, copy=False)
        with np.errstate(all="ignore"):  # if step underflows, every value is uncertain
            position = (values - origin) / step
            nearest = np.rint(position)
            largest = abs(origin) + (self.steps + 1) * step
            error = np.divide(16 * math.ulp(largest) + self.steps * math.ulp(step), step)
            uncertain = np.flatnonzero(~(np.abs(position - nearest) < 0.5 - error))
            indices: NDArray[np.int64] = nearest.astype(np.int64)

        if not len(uncertain):
            return indices

        # Dropping one digit makes a tie of every tenth value, so ties need a fast path too.
        midpoints = replace(self, origin=self.origin + self.step / 2)
        if column.dtype.kind != "O" and midpoints.has_exact_floats:
            below = np.floor(position[uncertain]).astype(np.int64)
            indices[uncertain] = below + (below + self.offset % 2) % 2
            uncertain = uncertain[midpoints.decode_indices(below) != values[uncertain]]

        distinct, repeats = np.unique(column[uncertain], return_inverse=True)
        exact = [
            round(self._compute_position(value) + self.offset) - self.offset for value in distinct
        ]
        indices[uncertain] = np.array(exact, dtype=np.int64)[repeats]
        return indices

    def decode_indices(self, indices: NDArray[Any]) -> NDArray[np.float64]:
        """Return the floats nearest to `indices`. Dividing exact integers rounds only once."""
        origin, step, denominator = self._decimal_form
        integers = indices.astype(np.float64 if self.has_exact_floats else object, copy=False)
        return np.asarray((origin + integers * step) / denominator, dtype=np.float64)

    def contains_all(self, column: ColumnArray) -> bool:
        """Whether every value is a grid point."""
        if self.steps == 0:
            return all(Fraction(to_decimal(value)) == self.origin for value in np.unique(column))
        if column.dtype.kind in "iu" and self.step.numerator == 1:
            return (self.origin / self.step).denominator == 1
        if column.dtype.kind != "O" and self.has_exact_floats:
            with np.errstate(all="ignore"):  # values outside the bounds are refused elsewhere
                position = (column - float(self.origin)) / float(self.step)
                return bool((self.decode_indices(np.rint(position)) == column).all())
        return all(self._compute_position(value).denominator == 1 for value in column)

    @cached_property
    def has_exact_floats(self) -> bool:
        """Whether each grid point has at most 15 digits, and so is its own float's spelling."""
        origin, step, denominator = self._decimal_form
        return abs(origin) + (self.steps + 1) * step < 10**15 and denominator <= 10**22

    @cached_property
    def _decimal_form(self) -> tuple[int, int, int]:
        """The origin and the step as numerators over one power of ten."""
        common = math.lcm(self.origin.denominator, self.step.denominator)
        denominator = 1
        while denominator % common:
            denominator *= 10
        return int(self.origin * denominator), int(self.step * denominator), denominator

    def _compute_position(self, value: object) -> Fraction:
        return (Fraction(to_decimal(value)) - self.origin) / self.step
