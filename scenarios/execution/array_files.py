"""Read a table file as an array input. Unlike clustering features, every numeric column is kept."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actors import BadInput
from scenarios.data import DataSpec
from scenarios.data.inference import columns as inference
from scenarios.data.inference.columns import SheetColumn
from scenarios.data.inference.numerals import MISSING_TOKENS, is_number
from scenarios.data.inference.rows import describe_invalid_cell, select_rows
from scenarios.data.readers.dispatch import read_sheet
from scenarios.data.sheet import Sheet

# A number with an optional symbol or unit, such as 5%, $5, >90000 or 12 kg.
_QUANTITY = re.compile(r"\W{0,3}\d[\d.,]*\s?[^\d\s]{0,4}")


class ArrayFile(NamedTuple):
    values: NDArray[Any]  # 1-D for one column. int64 if that holds every column, else float64
    notes: list[str]
    id_columns: list[list[str]]  # the cells of each column that may identify the rows


def read_array_file(path: Path, spec: DataSpec, can_drop_rows: bool) -> ArrayFile:
    """Read `path`. Unless `can_drop_rows`, an incomplete row is an error despite `spec.missing`."""
    sheet = read_sheet(path, spec)
    selection = inference.classify_columns(sheet, spec.id, spec.columns)
    ids = None if spec.id is None else selection.ids
    if spec.columns:
        kept, skipped = selection.features, selection.skipped
    else:
        # Trailing separators leave columns with neither a name nor a value.
        reasons = {
            column: inference.ROW_IDS if column is ids else _find_skip_reason(sheet, column)
            for column in selection.columns
            if column.heading or column.cells.count()
        }
        kept = [column for column, reason in reasons.items() if not reason]
        skipped = {column.name: reason for column, reason in reasons.items() if reason}
    if not kept:
        raise BadInput(
            f"{sheet.name} has no numeric column. If its cells are split wrongly, set "
            "data.delimiter."
        )
    _check_header(sheet, kept)
    rows, row_notes = _select_complete_rows(sheet, kept, spec.missing, can_drop_rows)
    values = np.column_stack([column.numbers[0][rows] for column in kept])
    values = values.astype(np.int64 if np.can_cast(values.dtype, np.int64) else np.float64)
    notes = [f"Skipped the column {name[:40]!r}: {reason}." for name, reason in skipped.items()]
    return ArrayFile(
        values[:, 0] if len(kept) == 1 else values,
        [*sheet.notes, *notes, *row_notes],
        [column.texts for column in selection.columns if column is ids or _may_be_ids(column)],
    )


def _find_skip_reason(sheet: Sheet, column: SheetColumn) -> str | None:
    """Return None if `column` is part of the array. Raise `BadInput` if that is ambiguous."""
    reason, label = column.get_skip_reason(), f"{sheet.name}, column {column.name[:40]!r}"
    if _is_index(column) or sheet.declared.get(column.position) == inference.ROW_IDS:
        return inference.ROW_IDS
    if reason in (None, "empty") or (reason == "categories" and column.numbers[1].all()):
        if column.folded_name == "id":
            raise BadInput(
                f'{label} may be row ids or values. Set data.id = "{column.name}" to leave it '
                "out, or list the array's columns in data.columns."
            )
        return None
    if not column.has_id_name and any(map(_QUANTITY.fullmatch, column.texts)):
        raise BadInput(
            f"{label} mixes numbers with text, such as a unit or a % sign. Convert it to plain "
            "numbers, or list the array's columns in data.columns."
        )
    return reason


def _is_index(column: SheetColumn) -> bool:
    """Whether `column` is a DataFrame's index, as pandas or R writes it."""
    if column.heading == "":
        return column.position == 0
    return column.folded_name != "id" and bool(inference.ID_NAME.fullmatch(column.name))


def _may_be_ids(column: SheetColumn) -> bool:
    return _is_index(column) or column.has_id_name or column.get_skip_reason() is not None


def _check_header(sheet: Sheet, columns: list[SheetColumn]) -> None:
    """Raise `BadInput` if an inferred header may be a data row with invalid cells."""
    headings = (column.heading for column in columns if sheet.is_header_inferred)
    if any(
        heading.casefold() in MISSING_TOKENS or _QUANTITY.fullmatch(heading)
        for heading in headings
        if heading and not is_number(heading)
    ):
        raise BadInput(
            f"{sheet.name}: the first row may be column names, or data with a missing or invalid "
            "number. Set data.header to true or false."
        )


def _select_complete_rows(
    sheet: Sheet, columns: list[SheetColumn], missing: str, can_drop_rows: bool
) -> tuple[NDArray[np.int64], list[str]]:
    is_complete = np.logical_and.reduce([column.numbers[1] for column in columns])
    if not can_drop_rows and not is_complete.all():
        message = describe_invalid_cell(sheet, int(is_complete.argmin()), columns, can_drop_rows)
        raise BadInput(
            f"{message} A program with several inputs cannot drop rows, "
            "because it pairs them by position. Remove such rows from every input that has them."
        )
    rows, notes = select_rows(sheet, columns, missing, None)
    return rows, [*notes, *_describe_empty_rows(sheet, can_drop_rows and missing == "drop")]


def _describe_empty_rows(sheet: Sheet, drops_rows: bool) -> Iterator[str]:
    """Yield a note on empty rows between data rows. In a single column they are missing values."""
    first, last = sheet.cells.index[[0, -1]]
    if empty_rows := [row for row in sheet.empty_rows if first < row < last]:
        location = sheet.format_location(empty_rows[0], None)
        if sheet.cells.shape[1] == 1 and not drops_rows:
            raise BadInput(f"{sheet.name}, {location}: the value is missing. Correct or remove it.")
        yield f"Skipped {len(empty_rows):,} empty rows, the first at {location}."
