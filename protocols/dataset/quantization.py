"""Encode numeric columns as a dataset, and report what the encoding loses."""

from collections.abc import Sequence

import numpy as np

from actors.errors import BadInput
from protocols.dataset.dataset import Dataset
from protocols.dataset.fixed_point import (
    MAX_MAGNITUDE,
    STANDARD_DIGITS,
    BadValue,
    Bounds,
    ColumnArray,
    Encoding,
    Scale,
    find_decimals_for_steps,
    to_decimal,
)
from protocols.dataset.precision import MAX_DERIVED_STEPS, derive_bounds, derive_decimals

PointList = Sequence[Sequence[float]]
DOMINANT_VARIANCE = 0.95
SAMPLE_SIZE = 10**4  # evenly spaced rows, for the checks that need only an estimate


class OutlierError(BadValue):
    """The value forces a rounding that merges the other rows."""


def quantize_columns(
    columns: Sequence[ColumnArray],
    bounds: tuple[Bounds, ...] | None,
    decimals: int | None,
    scale: Scale,
    cover: PointList = (),
) -> tuple[Dataset, list[str]]:
    """Return the encoded `columns`, and notes for the user.

    `bounds` and `decimals` are derived if None, and derived bounds also contain the points in
    `cover`. Raise `BadValue` for a value that cannot be encoded.
    """
    settings = {"bounds": bounds, "decimals": decimals}
    derived = [key for key, value in settings.items() if value is None]
    bounds = bounds or _widen_bounds(derive_bounds(columns), cover)
    is_lossless = False
    if decimals is None:
        decimals = derive_decimals(columns, bounds, scale)
        # `derive_decimals` stops below its maximum only if no value needs rounding.
        has_maximum = scale != "standard" and any(low < high for low, high in bounds)
        is_lossless = has_maximum and (
            decimals < find_decimals_for_steps(Encoding(0, bounds, scale), MAX_DERIVED_STEPS)
        )
    encoding = Encoding(decimals, bounds, scale)
    dataset = Dataset(encoding.encode_columns(columns), encoding)

    notes = []
    if derived:
        notes.append(f"The {' and '.join(derived)} were derived from the data and count as public.")
    if not is_lossless and encoding.requires_rounding(columns):
        if "decimals" in derived:
            _check_rows_stay_distinct(columns, dataset, has_stated_bounds="bounds" not in derived)
        subject = "Scaled values" if scale == "bounds" else "Values"
        limit = f", or to {STANDARD_DIGITS} digits of their bounds" if scale == "standard" else ""
        notes.append(f"{subject} were rounded to decimals = {decimals}{limit}.")
    return dataset, notes


def describe_dominant_column(dataset: Dataset, names: Sequence[str]) -> list[str]:
    """Return a note if one column of `dataset` holds `DOMINANT_VARIANCE` of the variance."""
    variances = dataset.points[:: len(dataset.points) // SAMPLE_SIZE + 1].var(axis=0)
    if dataset.encoding.scale != "none" or len(names) == 1 or not variances.any():
        return []
    fraction = variances.max() / variances.sum()
    if fraction < DOMINANT_VARIANCE:
        return []
    return [
        f"Column {names[variances.argmax()]!r} holds {fraction:.1%} of the variance, so it decides "
        'the distances almost alone. data.scale = "standard" gives the columns equal variances, '
        'and "bounds" equal ranges.'
    ]


def _check_rows_stay_distinct(
    columns: Sequence[ColumnArray], dataset: Dataset, *, has_stated_bounds: bool
) -> None:
    """Refuse derived decimals that merge most distinct rows of `columns`, as one outlier can."""
    stride = len(dataset.points) // SAMPLE_SIZE + 1
    points = dataset.points[::stride]
    count_after = len(set(map(bytes, points)))
    if 2 * count_after >= len(points):
        return
    count_before = len(set(zip(*(column[::stride].tolist() for column in columns), strict=True)))
    if 2 * count_after >= count_before:
        return
    problem = (
        f"so data.decimals = {dataset.encoding.decimals} was derived, which rounds "
        f"{count_before:,} distinct rows to {count_after:,}. "
        "Set it only if that rounding is intended."
    )
    deviations = np.abs(dataset.points - np.median(dataset.points, axis=0))
    if has_stated_bounds and 10 * deviations.max() < max(dataset.encoding.ranges):
        raise BadInput(f"data.bounds are far wider than the data, {problem} Or narrow data.bounds.")
    row, column = map(int, np.unravel_index(deviations.argmax(), deviations.shape))
    raise OutlierError(row, column, f"{columns[column][row]} is far from the median, {problem}")


def _widen_bounds(bounds: tuple[Bounds, ...], points: PointList) -> tuple[Bounds, ...]:
    """Widen `bounds` to contain `points`. The protocol validates those that are malformed."""
    for point in points:
        if len(point) == len(bounds) and all(abs(value) <= MAX_MAGNITUDE for value in point):
            pairs = zip(bounds, map(to_decimal, point), strict=True)
            bounds = tuple((min(low, value), max(high, value)) for (low, high), value in pairs)
    return bounds
