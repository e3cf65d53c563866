"""Infer where the title, the header and the data are in the first rows of a file."""

from collections import Counter
from statistics import mode
from typing import NamedTuple

from actors.errors import BadInput
from scenarios.data.inference.numerals import is_number, is_word
from scenarios.files.data_schema import DataSpec

SAMPLE_ROWS = 200


class SampledRow(NamedTuple):
    line: int  # of its first cell, from 1
    cells: list[str]

    def get_cells(self, indices: list[int]) -> list[str]:
        return [self.cells[index] for index in indices if index < len(self.cells)]


class SheetLayout(NamedTuple):
    header: tuple[str, ...] | None
    width: int
    first_line: int  # of the data
    preamble_end: int = 0  # the last line of the title and the header
    notes: tuple[str, ...] = ()

    @property
    def header_fix(self) -> str:
        return f"data.header = true and data.skip_lines = {self.first_line - 1}"


def infer_layout(
    name: str, rows: list[SampledRow], spec: DataSpec, unit: str, is_spaced: bool = False
) -> SheetLayout:
    """Classify `rows` by their cells in the numeric columns. Errors call a row a `unit`."""
    body = rows[len(rows) // 2 :]
    counts = Counter(i for row in body for i, cell in enumerate(row.cells) if is_number(cell))
    max_count = max(counts.values(), default=0)
    numeric = sorted(index for index, count in counts.items() if 2 * count >= max_count)
    width = mode(len(row.cells) for row in body if not numeric or any(map(is_number, row.cells)))

    start = 0
    if spec.skip_lines is None and numeric:
        start = _count_title_rows(rows, numeric, width, spec.header, is_spaced)
    first, *data = rows[start:]
    location = f"{unit} {first.line}"
    notes = [f"The table starts at {location}; the text above it was skipped."] if start else []
    has_header = spec.header
    if has_header is None:
        has_header = _is_header(f"{name}, {location}", first, data, numeric, width)
        notes += [] if has_header else [f"There is no header, so {location} is the first point."]
    if not has_header:
        preamble_end = first.line - 1 if start else spec.skip_lines or 0
        return SheetLayout(None, width, first.line, preamble_end, tuple(notes))
    if not data:
        raise BadInput(f"{name} has no data rows below {location}.")

    header = [" ".join(first.cells)] if is_spaced and width == 1 else first.cells
    is_longer = [any(row.cells[len(header) :]) for row in data]
    shorter_count = sum(len(row.cells) < len(header) for row in data) if is_spaced else 0
    first_cells = [row.cells[0] for row in data]
    has_row_names = all(map(is_word, first_cells)) or is_row_index(first_cells)
    if all(is_longer) and width == len(header) + 1 and has_row_names:
        header = ["", *header]  # R and pandas omit that column's name
    # Spaces may also split a name in two, which would put the later names over the wrong columns.
    elif 2 * (sum(is_longer) + shorter_count) > len(data):
        raise BadInput(
            f"{name}, {location}: the header has {len(header)} cells, but the rows have {width}. "
            f"If it is a title, set data.skip_lines = {data[0].line - 1}. "
            'If the cells are split wrongly, set data.delimiter or data.decimal_mark = ",".'
        )
    return SheetLayout(tuple(header), len(header), data[0].line, first.line, tuple(notes))


def _count_title_rows(
    rows: list[SampledRow], numeric: list[int], width: int, has_header: bool | None, is_spaced: bool
) -> int:
    """Count the `rows` above the header or, if there is none, above the data."""

    def is_data(row: SampledRow) -> bool:
        cells = row.get_cells(numeric)
        return 2 * sum(map(is_number, cells)) > len(numeric) and not any(map(is_word, cells))

    start = next((index for index, row in enumerate(rows) if is_data(row)), len(rows) // 2)
    above = [index for index in range(start) if not _may_be_data(rows[index], numeric, width)]
    scores = {}
    for index in above:
        names, is_adjacent = rows[index].cells, rows[index + 1].line == rows[index].line + 1
        fits = len(names) == width or (not is_spaced and len(names) == width - 1)
        # A single name is a title, unless it is above the only numbers, or beside row names.
        named = [column for column, name in enumerate(names) if name]
        if (len(named) >= min(2, width) or named in (numeric, [width - 1])) and (
            fits or is_adjacent
        ):
            scores[index] = len(names) in (width - 1, width), sum(map(bool, names[:width]))
    if has_header is False or not scores:
        return max(above, default=-1) + 1
    best = max(reversed(scores), key=scores.__getitem__)
    # Of adjacent ties take the first: the second may be an invalid row, which must be reported.
    while scores.get(best - 1) == scores[best] and rows[best - 1].line + 1 == rows[best].line:
        best -= 1
    return best


def _may_be_data(row: SampledRow, numeric: list[int], width: int) -> bool:
    """Whether `row` may be an invalid data row, which must not be skipped as a title."""
    cells = row.get_cells(numeric)
    word_count, number_count = sum(map(is_word, cells)), sum(map(is_number, cells))
    if len(row.cells) == width:
        return number_count > 0 or (not word_count and any(cells))
    return number_count > word_count


def _is_header(
    location: str, first: SampledRow, data: list[SampledRow], numeric: list[int], width: int
) -> bool:
    if not numeric or not _may_be_data(first, numeric, width):
        return True
    # Columns may be named 0, 1, 2, as pandas writes them, or by year.
    if first.cells == ["", "0"] and [row.cells[0] for row in data[:2]] == ["0", "1"]:
        return True
    cells = list(filter(None, first.get_cells(numeric)))
    start = int(cells[0]) if len(cells) > 1 and cells[0].isdecimal() and len(cells[0]) <= 4 else 1
    if 0 < start < 1900 or cells != [str(start + step) for step in range(len(cells))]:
        return False
    has_integer_rows = any(all(map(str.isdecimal, row.get_cells(numeric))) for row in data)
    if not first.cells[0] or (len(cells) > 2 and data and not has_integer_rows):
        return True
    if len(cells) > 2 or not has_integer_rows or start:
        raise BadInput(
            f"{location}: {', '.join(cells[:3])} may be column names or a point. "
            "Set data.header to true or false."
        )
    return False


def is_row_index(cells: list[str]) -> bool:
    """Whether `cells` count from 0 or 1, as the index that pandas or R writes does."""
    return any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))
