"""Read the displayed values of a workbook's table with openpyxl."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

from actors.errors import BadInput, format_suggestion
from protocols.dataset.limits import check_shape
from scenarios.data.inference.layout import SAMPLE_ROWS, SampledRow, infer_layout
from scenarios.data.inference.numerals import UNCALCULATED, is_number
from scenarios.data.readers.frames import build_sheet
from scenarios.data.sheet import Sheet, check_size
from scenarios.files.data_schema import DataSpec

Cells = dict[int, dict[int, Any]]  # non-empty values by row, then by column, both from 1
MAX_ROW_NUMBER = 2**20
MAX_PACKING_RATIO = 200  # real workbooks compress about 10 to 1
RATIO_EXEMPT_BYTES = 2**24


def read_workbook(path: Path, spec: DataSpec) -> Sheet:
    name, notes = str(path), []
    with path.open("rb") as file:
        reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        size = sum(member.file_size for member in reader.archive.infolist())
        check_size(f"{path}, unpacked,", size)
        if size > max(RATIO_EXEMPT_BYTES, MAX_PACKING_RATIO * path.stat().st_size):
            raise BadInput(
                f"{path} unpacks to over {MAX_PACKING_RATIO} times its size. Save it as CSV."
            )
        if member := reader.archive.testzip():  # also detects an understated size
            raise ValueError(f"{member} fails its checksum")
        reader.read()
        sheets = {sheet.title: sheet for sheet in reader.wb.worksheets}
        title = _find_title(name, sheets, spec.sheet)
        if spec.sheet is None and len(sheets) > 1:
            notes.append(f"Read the sheet {title!r}. data.sheet chooses another.")
        cells = dict(_iterate_rows(name, reader.wb[title]))
        if merged := _apply_markup(reader, title, cells):
            notes.append(f"Merged cells, such as {merged}, gave their value to each of their rows.")
    rows = sorted(row for row in cells if row > (spec.skip_lines or 0))
    if not rows:
        raise BadInput(f"{name}, sheet {title!r} has no data rows.")
    columns = sorted({column for row in rows for column in cells[row]})
    unit = f"sheet {title!r}, row"
    head = [
        SampledRow(row, [_format_cell(cells[row].get(column, "")) for column in columns])
        for row in rows[:SAMPLE_ROWS]
    ]
    layout = infer_layout(name, head, spec, unit)
    rows = [row for row in rows if row >= layout.first_line]
    values = [list(map(cells[row].get, columns)) for row in rows]
    frame = pd.DataFrame(values, rows, layout.header, object)

    def format_location(row: int, column: int | None) -> str:
        prefix = "row " if column is None else f"cell {get_column_letter(columns[column])}"
        return f"sheet {title!r}, {prefix}{row}"

    return replace(
        build_sheet(name, frame.convert_dtypes(), spec, unit),  # nullable, so integers stay exact
        empty_rows=[row for row in range(layout.preamble_end + 1, rows[-1]) if row not in cells],
        format_location=format_location,
        header_fix=layout.header_fix,
        notes=(*layout.notes, *notes),
    )


def _find_title(name: str, sheets: dict[str, Any], key: str | int | None) -> str:
    """Return the title that `key` selects or, without one, that of the only visible table."""
    titles = list(sheets)
    if isinstance(key, int) and key < len(titles):  # a greater number may be a name such as 2024
        return titles[key]
    if key is not None:
        for title in titles:
            if str(key).strip().casefold() == title.strip().casefold():
                return title
        raise BadInput(
            f"data.sheet: {name} has no sheet {key!r}. {format_suggestion(str(key), titles)}"
        )

    def count_numeric_rows(title: str) -> int:
        head = islice(_iterate_rows(name, sheets[title]), SAMPLE_ROWS)
        return sum(any(is_number(_format_cell(cell)) for cell in row.values()) for _, row in head)

    visible = [title for title in titles if sheets[title].sheet_state == "visible"]
    counts = {title: min(2, count_numeric_rows(title)) for title in visible}
    tables = [title for title, count in counts.items() if count == max(counts.values())]
    if len(tables) != 1:
        listed = ", ".join(map(repr, (tables or titles)[:20]))
        raise BadInput(f"{name} has the sheets {listed}. Choose one with data.sheet.")
    return tables[0]


def _iterate_rows(name: str, worksheet: Any) -> Iterator[tuple[int, dict[int, Any]]]:
    """Yield the number and the values of each non-empty row of `worksheet`."""
    worksheet.reset_dimensions()  # writers declare too few cells, or the whole grid
    row_count = width = 0
    for number, row in enumerate(worksheet.iter_rows(values_only=True), 1):
        if number > MAX_ROW_NUMBER:
            raise ValueError(f"a row lies below row {MAX_ROW_NUMBER:,}")
        if values := {i: x for i, x in enumerate(row, 1) if x is not None and str(x).strip()}:
            row_count, width = row_count + 1, max(width, *values)
            check_shape(name, row_count, width)
            yield number, values


def _apply_markup(reader: ExcelReader, title: str, cells: Cells) -> str | None:
    """Mark uncalculated formulas and fill merged ranges down, which streaming openpyxl omits.

    Return a range that was filled, if any.
    """
    workbook = ElementTree.fromstring(reader.archive.read(reader.parser.workbook_part_name))
    flags = {element.get("fullCalcOnLoad") for element in workbook.iterfind("{*}calcPr")}
    placeholders = ("", "0") if flags & {"1", "true"} else ("",)
    part = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == title)
    filled_range = None
    for _, element in ElementTree.iterparse(reader.archive.open(part)):
        if element.tag.endswith("}mergeCell"):
            column, top, _, bottom = (x or 0 for x in range_boundaries(element.attrib["ref"]))
            for row in range(top + 1, min(bottom, MAX_ROW_NUMBER) + 1):
                if row in cells and column in cells.get(top, ()):
                    cells[row][column], filled_range = cells[top][column], element.attrib["ref"]
        elif element.tag.endswith("}row"):
            for cell in element.iterfind("*/{*}f/.."):
                if cell.findtext("{*}v", "") in placeholders and cell.get("t") != "str":
                    row, column = coordinate_to_tuple(cell.attrib["r"])
                    cells.setdefault(row, {})[column] = UNCALCULATED
            element.clear()
    return filled_range


def _format_cell(cell: object) -> str:
    return str(int(cell) if isinstance(cell, bool) else cell).strip()
