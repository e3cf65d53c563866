"""Select the rows that are points: not totals, footnotes, or rows with an invalid cell."""

import re
from bisect import bisect_left
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from actors.errors import BadInput
from scenarios.data.inference.columns import SheetColumn, classify_columns
from scenarios.data.inference.numerals import UNCALCULATED, is_number, is_word
from scenarios.data.sheet import Sheet
from scenarios.files.data_schema import DataSpec

_SUM = "(?:sub-?)?totals?|totale|totaal|sum|summe|gesamt|итого|合计|总计|合計"
SUM_NAME = rf"\W*(?:.* )?(?:{_SUM})(?:[ :(].*)?"  # also "Grand total" and "Total (all sites)"
SUMMARY_NAME = rf"{SUM_NAME}|(?:mean|average|avg|median|std|stdev)\W*"
RELATIVE_TOLERANCE = 0.005  # of a total that was typed, or saved as it was displayed
MIN_SUMMED_ROWS = 10  # in a shorter table, a row may equal the others' sum by chance
# Any other single cell may be the name of a row whose values are missing.
FOOTNOTE = re.compile(r"```|[#*] |(sources?|notes?|quelle) ?:", re.IGNORECASE)


def select_rows(
    sheet: Sheet, features: list[SheetColumn], missing: str, n: int | None
) -> tuple[NDArray[np.int64], list[str]]:
    """Return the indices of up to `n` complete rows, and notes. Later rows are not validated."""
    is_complete = np.logical_and.reduce([column.numbers[1] for column in features])
    rows = np.flatnonzero(is_complete)[:n]
    end = rows[-1] + 1 if len(rows) == n else len(is_complete)
    notes = []
    if len(rows) < end:
        first = int(is_complete.argmin())
        if missing == "error":
            raise BadInput(describe_invalid_cell(sheet, first, features))
        if not len(rows):
            raise BadInput(f"{sheet.name} has no complete row. Choose fewer data.columns.")
        notes.append(
            f"Dropped {end - len(rows):,} of {end:,} rows for a missing or stray cell, "
            f"the first at {sheet.locate_row(first)}."
        )
    if end < len(is_complete):
        notes.append(f"Took the first {n:,} of {is_complete.sum():,} rows, because n = {n}.")
    return rows, notes


def describe_invalid_cell(
    sheet: Sheet, row: int, features: list[SheetColumn], can_drop_rows: bool = True
) -> str:
    """Return the error message for the first of `features` that has no number in `row`."""
    column = next(column for column in features if not column.numbers[1][row])
    text = column.texts[row]
    problem = f"{text[:40]!r} is not a finite number" if text else "the value is missing"
    fix = 'Correct it, or set data.missing = "drop" to leave out such rows.'
    fix = fix if can_drop_rows else "Correct it."
    if text == UNCALCULATED:
        problem = "the formula was saved without its result"
        fix = "Recalculate and save the workbook in a spreadsheet program, or set data.columns."
    elif is_number(text) and "e" not in text.lower():
        fix += " If its decimal mark is the file's, set data.decimal_mark."
    elif row == 0 and sheet.header_fix and is_word(text):
        fix += f" If this row is the header or gives units, set {sheet.header_fix}."
    return f"{sheet.describe_cell(row, column.position, column.name)}: {problem}. {fix}"


def check_ids_are_unique(sheet: Sheet, ids: SheetColumn) -> None:
    """Raise `BadInput` for an empty or repeated id, except in a row that was cleared as ragged."""
    first_rows: dict[str, int] = {}
    for row, text in enumerate(ids.texts):
        if text and first_rows.setdefault(text, row) != row:
            problem = f"the id {text[:40]!r} is also at {sheet.locate_row(first_rows[text])}"
        elif not text and sheet.cells.iloc[row].count():
            problem = "the id is missing"
        else:
            continue
        raise BadInput(
            f"{sheet.describe_cell(row, ids.position, ids.name)}: {problem}. "
            "Give each row its own id, or name another column in data.id."
        )


def is_footnote(row: "pd.Series[Any]") -> bool:
    texts = [str(cell) for cell in row.dropna() if str(cell)]
    return len(texts) == 1 and bool(FOOTNOTE.match(texts[0]))


def remove_footnotes(sheet: Sheet) -> Sheet:
    end = row_count = len(sheet.cells)
    while end > 1 and is_footnote(sheet.cells.iloc[end - 1]):
        end -= 1
    if end == row_count:
        return sheet
    note = f"The text from {sheet.locate_row(end)} on was skipped as a footnote."
    return sheet.drop_rows(list(range(end, row_count)), note)


def remove_totals(sheet: Sheet, spec: DataSpec) -> Sheet:
    """Drop the rows whose label and values identify a total. Raise if only one of them does."""
    if spec.totals == "keep" or sheet.is_array:
        return sheet
    named, trailing = _find_named_rows(sheet.cells)
    # A total exceeds the first rows, so that most tables need no full scan.
    ends = sheet.cells.select_dtypes("number").iloc[[*range(len(sheet.cells) - 1)[:200], -1]]
    if not named and not trailing and not _is_last_row_largest(ends.astype(float).to_numpy()):
        return sheet

    features = classify_columns(sheet, spec.id).features
    points = np.full((len(sheet.cells), len(features)), np.nan)
    for index, (values, is_valid) in enumerate(column.numbers for column in features):
        points[is_valid, index] = values[is_valid]
    totals = sorted(named | trailing)
    if not all(_is_aggregate(points, row, totals) for row in named - trailing):
        totals = sorted(trailing)  # the word is a category, as in "partial" or "total"
    unverified = [row for row in trailing if not _is_aggregate(points, row, totals)]
    if not totals and _is_last_row_largest(points) and _is_sum(points[-1], points[:-1], 1e-9).all():
        totals = unverified = [len(points) - 1]
    if unverified and spec.totals is None:
        raise BadInput(
            f"{sheet.name}, {sheet.locate_row(min(unverified))} looks like a total of the "
            'rows above. Set data.totals = "drop" to leave it out, or "keep" if it is a point.'
        )
    if not totals:
        return sheet
    others = f", and {len(totals) - 1:,} more" if len(totals) > 1 else ""
    note = f"Left out the row of totals at {sheet.locate_row(totals[0])}{others}."
    return sheet.drop_rows(totals, note)


def _find_named_rows(cells: pd.DataFrame) -> tuple[set[int], set[int]]:
    """Return the rows named as sums, and the final rows with a summary name that is new."""
    sum_rows, summary_rows = set[int](), set[int]()
    for _, column in cells.reset_index(drop=True).select_dtypes(["string", "category"]).items():
        texts = column.astype("str")
        names = texts[texts.str.fullmatch(SUMMARY_NAME, case=False)]
        sum_rows.update(names.index[names.str.fullmatch(SUM_NAME, case=False)])
        summary_rows.update(names.drop_duplicates().index)
    start = len(cells)
    while start > 1 and start - 1 in summary_rows:
        start -= 1
    return sum_rows, set(range(start, len(cells)))


def _is_aggregate(points: NDArray[np.float64], row: int, totals: list[int]) -> bool:
    """Whether `row` holds the sums or means of all `points`, or of those since a total."""
    start = totals[index - 1] + 1 if (index := bisect_left(totals, row)) else 0

    def is_aggregate_of(rows: NDArray[np.float64]) -> bool:
        mean_terms = rows / np.isfinite(rows).sum(axis=0).clip(1)
        return len(rows) > 0 and all(_is_sum(points[row], rows) | _is_sum(points[row], mean_terms))

    return is_aggregate_of(points[start:row]) or is_aggregate_of(np.delete(points, totals, axis=0))


@np.errstate(all="ignore")
def _is_sum(
    row: NDArray[np.float64], rows: NDArray[np.float64], tolerance: float = RELATIVE_TOLERANCE
) -> NDArray[np.bool_]:
    return np.where(np.isnan(row), True, np.isclose(row, np.nansum(rows, axis=0), tolerance, 0))


def _is_last_row_largest(points: NDArray[np.float64]) -> bool:
    sizes = np.abs(points)
    return len(sizes) > MIN_SUMMED_ROWS and bool((sizes[-1] > np.fmax.reduce(sizes[:-1])).any())
