"""Convert a sheet's columns to numbers, and classify them as features, labels, ids or unused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from actors.errors import BadInput, format_suggestion
from protocols.dataset.fixed_point import to_exact_column
from protocols.dataset.table import get_default_column_name
from scenarios.data.inference.numerals import EMPTY_TOKENS, TRUTH_VALUES, is_word, parse_number
from scenarios.data.sheet import Sheet
from scenarios.files.data_schema import ColumnKey

LABEL_NAME = re.compile(r"labels?|class|target", re.IGNORECASE)
ID_NAME = re.compile(r"id|unnamed: 0(\.\d+)?|__index_level_\d+__", re.IGNORECASE)
# id, patient_id, PatientID, id_patient and "Customer No.", but not lipid
_ID_LIKE_NAME = re.compile(
    r"(?i:id([\W_].*)?|.*[\W_](id|key|no|nr|number)\.?|uuid)|.*[a-z](I[Dd]|Key|No|Nr|Number)"
)
QUANTITY_LIKE_NAME = re.compile(r".*(no|nr|number)\.?", re.IGNORECASE)  # such as cylinder_number
# order_date and BirthDate, but not sales_to_date
DATE_NAME = re.compile(r"(?i:day|(.*[\W_])?(?<!to.)(date|datum|fecha|dob)([\W_].*)?)|.*[a-z]Date")
DATE_RANGES = (10_000, 80_000), (1900_01_01, 2100_01_01)  # serial days, and YYYYMMDD
MIN_COUNTER_ROWS = 10  # a shorter sequence 0, 1, 2 may be data
NOT_SELECTED, COUNTS_ROWS = "not in data.columns", "counts the rows"
ROW_IDS, LABELS = "row ids", "labels"


@dataclass(frozen=True, eq=False)
class SheetColumn:
    position: int
    name: str  # unique in its sheet
    heading: str | None  # as the source has it
    cells: "pd.Series[Any]"
    decimal_mark: str | None

    @cached_property
    def numbers(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The values and a mask of the finite ones. Values outside the mask are arbitrary."""
        if self.cells.dtype.kind in "iufb":
            dtype = getattr(self.cells.dtype, "numpy_dtype", None)
            values = to_exact_column(self.cells.to_numpy(dtype, na_value=0))
            return values, np.isfinite(values) & self.cells.notna().to_numpy()
        mark = self.decimal_mark
        parsed = [TRUTH_VALUES.get(text.lower(), parse_number(text, mark)) for text in self.texts]
        numbers = [number or 0 for number in parsed]
        values = np.array(numbers)
        if values.dtype.kind == "f" and any(type(x) is int and abs(x) > 2**53 for x in numbers):
            values = np.array(numbers, object)
        return values, np.isfinite(np.array(parsed, np.float64))

    @cached_property
    def texts(self) -> list[str]:
        return list(self.cells.astype("str").to_numpy(object, na_value=""))

    @property
    def folded_name(self) -> str:
        return self.name.casefold()

    @property
    def has_id_name(self) -> bool:
        """Whether the heading suggests that the column identifies the rows."""
        return bool(_ID_LIKE_NAME.fullmatch(self.heading or ""))

    def get_skip_reason(self) -> str | None:
        """Return None if the column is numeric, which it is unless most cells are words."""
        if not self.cells.count():
            return "empty"
        if self.cells.dtype.kind in "iufb":
            return None
        if self.cells.dtype.kind in "mM":
            return "dates or times"
        if isinstance(self.cells.dtype, pd.CategoricalDtype):
            return "categories"
        counts = self.cells.astype("str").str.lower().value_counts()
        counts = counts[~counts.index.isin(EMPTY_TOKENS)]
        word_count = counts[[is_word(x) and x not in TRUTH_VALUES for x in counts.index]].sum()
        number_count = counts.sum() - word_count
        if number_count >= word_count:
            return None if number_count else "empty"
        return f"text, except for {number_count:,} of its cells" if number_count else "text"


@dataclass(frozen=True)
class ColumnSelection:
    columns: list[SheetColumn]  # all of them
    features: list[SheetColumn]
    skipped: dict[str, str]  # the reason, by column name
    label: SheetColumn | None
    ids: SheetColumn | None

    def require_features(self, sheet: Sheet) -> list[SheetColumn]:
        """Return the features, or raise `BadInput` if `sheet` has none."""
        if self.features:
            return self.features
        reasons = [f"{name[:40]!r}: {reason}" for name, reason in self.skipped.items()]
        raise BadInput(
            f"{sheet.name} has no numeric feature ({'; '.join(reasons[:10])}). Name the features "
            "in data.columns or, if a file's cells are split wrongly, set data.delimiter."
        )


def build_columns(sheet: Sheet) -> list[SheetColumn]:
    names = _make_unique_names(sheet.header, sheet.cells.shape[1])
    return [
        SheetColumn(i, names[i], sheet.header[i] if sheet.header else None, x, sheet.decimal_mark)
        for i, (_, x) in enumerate(sheet.cells.items())
    ]


def classify_columns(
    sheet: Sheet, id_key: ColumnKey | None, keys: Sequence[ColumnKey] | None = None
) -> ColumnSelection:
    """Classify the columns of `sheet`. The features are `keys`, or else inferred."""
    columns = build_columns(sheet)
    ids = None if id_key is None else _find_column(sheet, columns, id_key, "data.id")
    if not keys:
        reasons = {c: ROW_IDS if c is ids else _infer_skip_reason(sheet, c) for c in columns}
        numeric = [column for column in columns if not reasons[column]]
        counters = list(filter(_is_row_counter, numeric))
        if len(counters) < len(numeric) and not sheet.is_array:
            reasons |= dict.fromkeys(counters, COUNTS_ROWS)
        features = [column for column in numeric if not reasons[column]]
    else:
        features = [_find_column(sheet, columns, key, "data.columns") for key in keys]
        reasons = dict.fromkeys(columns, NOT_SELECTED)
        for column in features:
            if column is ids or not reasons.pop(column, None):
                raise BadInput(f"data.columns and data.id may name {column.name!r} only once.")
            if not column.numbers[1].any():
                raise BadInput(
                    f"data.columns: {sheet.name} has no numbers in column {column.name!r}. "
                    "Leave it out, or convert it."
                )
    unused = {column: reason for column, reason in reasons.items() if reason}
    id_indices = find_id_indices(sheet.header, len(columns), None, sheet.declared)
    ids = ids or next((column for column in unused if column.position in id_indices), None)
    label = next((column for column in unused if _get_role(sheet, column) == LABELS), None)
    # Trailing separators leave columns with neither a name nor a value.
    skipped = {c.name: reason for c, reason in unused.items() if c.heading or c.cells.count()}
    return ColumnSelection(columns, features, skipped, label, ids)


def find_id_indices(
    header: tuple[str, ...] | None,
    width: int,
    id_key: ColumnKey | None,
    declared: Mapping[int, str],
) -> list[int]:
    """Return the indices of id columns, which must stay text: 0001 and 1 are different ids."""
    if isinstance(id_key, int):
        return [id_key]
    id_name, names = (id_key or "id").strip().casefold(), _make_unique_names(header, width)
    return [i for i in range(width) if names[i].casefold() == id_name or declared.get(i) == ROW_IDS]


def _get_role(sheet: Sheet, column: SheetColumn) -> str | None:
    """Return the role that the name of `column`, or a declaration in `sheet`, gives it."""
    declared = sheet.declared.get(column.position)
    if declared == ROW_IDS or ID_NAME.fullmatch(column.heading or ""):
        return ROW_IDS
    return LABELS if LABEL_NAME.fullmatch(column.heading or "") else declared


def _infer_skip_reason(sheet: Sheet, column: SheetColumn) -> str | None:
    heading = column.heading or ""
    if role := _get_role(sheet, column):
        return role
    if column.position == 0 and column.heading == "":
        return "an unnamed first column"
    if reason := column.get_skip_reason():
        return None if sheet.is_array and reason == "empty" else reason
    values, is_valid = column.numbers
    if DATE_NAME.fullmatch(heading) and is_valid.any():
        first, last = values[is_valid].min(), values[is_valid].max()
        if any(low <= first and last <= high for low, high in DATE_RANGES):
            return "dates, stored as numbers"
    is_id = column.has_id_name and not (values[is_valid] % 1).any()
    if is_id and (not QUANTITY_LIKE_NAME.fullmatch(heading) or column.cells.dropna().is_unique):
        return "named like an id"
    return None


def _is_row_counter(column: SheetColumn) -> bool:
    values, is_valid = column.numbers
    if len(values) < MIN_COUNTER_ROWS or values[0] not in (0, 1):
        return False
    return bool((values == np.arange(len(values)) + values[0])[is_valid].all())


def _make_unique_names(header: tuple[str, ...] | None, width: int) -> list[str]:
    names: dict[str, None] = {}
    for position in range(width):
        name = (header and header[position]) or get_default_column_name(position)
        while name in names:
            name = f"{name}.{position}"
        names[name] = None
    return list(names)


def _find_column(
    sheet: Sheet, columns: list[SheetColumn], key: ColumnKey, setting: str
) -> SheetColumn:
    if not isinstance(key, str):
        if 0 <= key < len(columns):
            return columns[key]
        raise BadInput(f"{setting}: {sheet.name} has columns 0 to {len(columns) - 1}, not {key}.")
    matches = [column for column in columns if key in (column.heading, column.name)]
    matches = matches or [c for c in columns if c.folded_name == key.strip().casefold()]
    if len(matches) > 1:
        raise BadInput(f"{setting}: {sheet.name} has several columns {key!r}. Give a position.")
    if not matches:
        hint = format_suggestion(key, (column.name for column in columns))
        raise BadInput(f"{setting}: {sheet.name} has no column {key!r}. {hint}")
    return matches[0]
