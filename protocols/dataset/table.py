"""A dataset with the names and the provenance of its rows and columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors.errors import BadInput
from protocols.dataset import quantization
from protocols.dataset.blobs import generate_blobs
from protocols.dataset.dataset import Dataset
from protocols.dataset.fixed_point import BadValue, Bounds, Scale, clip_column
from protocols.dataset.limits import check_shape

WIDEN_ADVICE = "Correct it, or widen data.bounds."


@dataclass(frozen=True)
class EncodingSettings:
    """The public settings by which numbers become integers. Those that are None are derived."""

    get_bounds: Callable[[int], tuple[Bounds, ...] | None]  # takes the feature count
    decimals: int | None
    scale: Scale
    clips_values: bool  # whether a value outside stated bounds is clipped, or else an error


@dataclass(frozen=True)
class Table:
    """Encoded points, with an account of how they came from their source."""

    dataset: Dataset
    columns: tuple[str, ...]
    skipped: Mapping[str, str]  # column -> why it is no feature
    source_rows: NDArray[np.int64]  # each point's number, from 0, among the source's data rows
    keys: Mapping[str, NDArray[Any]]  # what names each point to the user: its row, id and file
    labels: NDArray[Any] | None  # each point's reference class
    notes: tuple[str, ...]  # sentences for the user
    is_partial: bool = False  # one party's copy, with zeros in the others' cells
    is_header_inferred: bool = False  # then `columns` and `skipped` may quote a private data row


def get_default_column_name(position: int) -> str:
    """Return the name of a column that has no heading."""
    return f"x{position}"


def generate_table(settings: EncodingSettings, n: int, k: int, l: int, seed: int) -> Table:
    """Return `n` points with `l` features, drawn from `k` Gaussian blobs."""
    check_shape("Generated data", n, l)
    bounds = settings.get_bounds(l) or ((Decimal(0), Decimal(100)),) * l
    dataset, labels = generate_blobs(n, k, bounds, settings.decimals, settings.scale, seed)
    names, rows = tuple(map(get_default_column_name, range(l))), np.arange(n)
    note = f"The points are Gaussian blobs, generated from data.seed = {seed}."
    return Table(dataset, names, {}, rows, {"row": rows}, labels, (note,))


def check_stated_shape(
    source_name: str, row_count: int, names: Sequence[str], n: int | None, l: int | None
) -> None:
    """Raise `BadInput` if `l` is not the number of `names`, or `n` exceeds `row_count`."""
    if l is not None and l != len(names):
        raise BadInput(
            f"l = {l}, but {source_name} gives l = {len(names)} ({', '.join(names[:20])}). "
            "Remove l, or choose the features with data.columns."
        )
    if n is not None and n > row_count:
        raise BadInput(
            f"n = {n}, but {source_name} has only {row_count:,} usable rows. Lower n, or remove it."
        )


def encode_columns(
    columns: Mapping[str, NDArray[Any]],
    settings: EncodingSettings,
    cover: quantization.PointList,
    describe_cell: Callable[[int, int], str],
    cell_mask: NDArray[np.bool_] | None = None,
) -> tuple[Dataset, list[str]]:
    """Return the dataset of `columns`, and notes. Derived bounds also contain `cover`.

    `describe_cell` formats the location of a row and column index for an error message.
    `cell_mask` is false for cells that are placeholders, which do not count as clipped.
    """
    bounds, values = settings.get_bounds(len(columns)), list(columns.values())
    clip_notes: list[str] = []
    if bounds and settings.clips_values:
        values, clip_notes = _clip_columns(columns, bounds, cell_mask)
    try:
        dataset, notes = quantization.quantize_columns(
            values, bounds, settings.decimals, settings.scale, cover
        )
    except BadValue as error:
        is_outside = bounds and not isinstance(error, quantization.OutlierError)
        fix = "Correct it, or remove its row."
        if is_outside:
            fix = f'{WIDEN_ADVICE} With data.outside_bounds = "clip", it counts as that bound.'
        location = describe_cell(error.row, error.column)
        raise BadInput(f"{location}: {error.problem} {fix}") from None
    notes += quantization.describe_dominant_column(dataset, tuple(columns))
    return dataset, clip_notes + notes


def _clip_columns(
    columns: Mapping[str, NDArray[Any]],
    bounds: Sequence[Bounds],
    cell_mask: NDArray[np.bool_] | None,
) -> tuple[list[NDArray[Any]], list[str]]:
    """Return the clipped `columns`, and a note with the number of clipped cells if there is one."""
    clipped_columns, counts = [], {}
    for index, (name, column) in enumerate(columns.items()):
        values, is_clipped = clip_column(column, *bounds[index])
        clipped_columns.append(values)
        if count := int(
            (is_clipped if cell_mask is None else is_clipped[cell_mask[:, index]]).sum()
        ):
            counts[name] = count
    if not (total := sum(counts.values())):
        return clipped_columns, []
    subject = "1 cell" if total == 1 else f"{total:,} cells"
    details = [f"{count:,} in {name!r}" for name, count in counts.items()]
    listed = ", ".join(details if len(details) <= 10 else [*details[:10], "…"])
    return clipped_columns, [f"Clipped {subject} to data.bounds: {listed}."]
