import datetime
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from actors.errors import BadInput
from scenarios.data import DataSpec, load_data

CLEAN = [["x", "y"], [1.5, -2], [3, 4.25], [1000, 6]]
POINTS = CLEAN[1:]
SHEET = "xl/worksheets/sheet1.xml"
DAY = datetime.date(2024, 1, 2)


@pytest.fixture
def write_workbook(tmp_path):
    """Save sheets, given by title, as points.xlsx. `edit` changes the first before that."""

    def write_workbook(edit=None, **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
        if edit:
            edit(workbook.worksheets[0])
        workbook.save(tmp_path / "points.xlsx")
        return tmp_path / "points.xlsx"

    return write_workbook


def patch_markup(path, old, new, part=SHEET):
    """Change the markup, for what openpyxl does not write."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in parts[part]
    parts[part] = parts[part].replace(old.encode(), new.encode())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


VARIANTS = {
    "clean": CLEAN,
    "title": [["Survey of 2024"], [], *CLEAN],
    "away from the corner": [[], *([None, None, *row] for row in CLEAN)],
    "empty rows": [*CLEAN[:2], [], [" "], *CLEAN[2:]],
    "text numbers": [list(map(str, row)) for row in CLEAN],
    "decimal commas among numbers": [*CLEAN[:2], [3, "4,25"], ["1.000", 6]],
    "a total": [["name", *CLEAN[0]], *(["a", *row] for row in POINTS), ["Total", "=SUM(B2:B4)"]],
    "a footnote": [*CLEAN, [], ["Source: the survey"]],
    "dates": [["when", *CLEAN[0]], *([DAY, *row] for row in POINTS)],
}


@pytest.mark.parametrize("form", VARIANTS)
def test_workbook_variant_equals_clean_file(write_workbook, decode_points, form):
    table = load_data(DataSpec(), write_workbook(May=VARIANTS[form]))
    assert (table.columns, decode_points(table)) == (("x", "y"), POINTS)


def test_sheet_may_have_no_header(write_workbook, decode_points):
    assert decode_points(load_data(DataSpec(), write_workbook(May=POINTS))) == POINTS


def test_multiple_tables_require_sheet_key(write_workbook, decode_points):
    path = write_workbook(May=CLEAN, June=CLEAN[:3], **{"2024": CLEAN[:2]})
    with pytest.raises(BadInput, match=r"'May', 'June'.*data\.sheet"):
        load_data(DataSpec(), path)
    for key, count in [("june", 2), (1, 2), (0, 3), (2024, 1)]:
        assert decode_points(load_data(DataSpec(sheet=key), path)) == POINTS[:count]
    with pytest.raises(BadInput, match="Did you mean 'June'"):
        load_data(DataSpec(sheet="Junne"), path)


def test_cover_and_hidden_sheets_are_ignored(write_workbook, decode_points):
    def hide_sheet(sheet):
        sheet.sheet_state = "hidden"

    path = write_workbook(hide_sheet, Old=CLEAN[:3], Cover=[["Year", 2024]], May=CLEAN, Empty=[])
    table = load_data(DataSpec(), path)
    assert decode_points(table) == POINTS
    assert "Read the sheet 'May'" in table.notes[0]


@pytest.mark.parametrize("cell", [None, "#DIV/0!", "#N/A", "#REF!", "oops", DAY, "=C5*2"])
def test_invalid_cell_error_uses_a1_notation(write_workbook, decode_points, cell):
    path = write_workbook(
        May=[["Survey"], [], *([None, *row] for row in [*CLEAN[:2], [7, cell], *CLEAN[2:]])]
    )
    with pytest.raises(BadInput, match=r"points\.xlsx, sheet 'May', cell C5, column 'y'"):
        load_data(DataSpec(), path)
    table = load_data(DataSpec(missing="drop"), path)
    assert (decode_points(table), table.source_rows.tolist()) == (POINTS, [0, 2, 3])


def test_column_of_errors_is_not_skipped(write_workbook):
    with pytest.raises(BadInput, match="cell B2, column 'y': '#REF!'"):
        load_data(DataSpec(), write_workbook(May=[["x", "y"], [1, "#REF!"], [2, "#REF!"]]))


@pytest.mark.parametrize("result", ["<v />", "<v>0</v>"])
def test_formulas_without_results_are_refused(write_workbook, decode_points, result):
    path = patch_markup(
        write_workbook(May=[["x", "y"], [1, "=A2*2"], [2, "=A3*2"]]), "<v />", result
    )
    with pytest.raises(BadInput, match="cell B2, column 'y': the formula was saved without"):
        load_data(DataSpec(), path)
    assert decode_points(load_data(DataSpec(columns=("x",)), path)) == [[1], [2]]


def test_calculated_formula_gives_its_result(write_workbook, decode_points):
    path = patch_markup(write_workbook(May=[["x", "y"], [1, "=A2-1"]]), "<v />", "<v>0</v>")
    patch_markup(path, 'fullCalcOnLoad="1"', "", "xl/workbook.xml")
    assert decode_points(load_data(DataSpec(), path)) == [[1, 0]]


def test_merged_titles_headers_and_values(write_workbook, decode_points):
    def merge_ranges(sheet):
        for cells in ("A1:C1", "A2:B2", "C2:C3", "B4:B5"):
            sheet.merge_cells(cells)

    rows = [["Survey"], ["Size", None, "label"], ["x", "y"], [1, 2, 0], [3, None, 1]]
    table = load_data(DataSpec(), write_workbook(merge_ranges, May=rows))
    assert (table.columns, decode_points(table)) == (("x", "y"), [[1, 2], [3, 2]])
    assert any("Merged cells" in note for note in table.notes)


def test_horizontal_merge_fills_first_column_only(write_workbook):
    with pytest.raises(BadInput, match="cell B3, column 'y': the value is missing"):
        load_data(DataSpec(), write_workbook(lambda sheet: sheet.merge_cells("A3:B3"), May=CLEAN))


@pytest.mark.parametrize("extent", ["A1", "A1:XFD1048576"])
def test_declared_dimension_is_ignored(write_workbook, decode_points, extent):
    assert (
        decode_points(
            load_data(DataSpec(), patch_markup(write_workbook(May=CLEAN), "A1:B4", extent))
        )
        == POINTS
    )


def test_styled_empty_cell_is_ignored(write_workbook, decode_points):
    def set_bold_font(sheet):
        sheet["XFD1048576"].font = Font(bold=True)

    assert decode_points(load_data(DataSpec(), write_workbook(set_bold_font, May=CLEAN))) == POINTS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<sheetData>", "<sheetData>" + " " * 2**25, "200 times its size"),
        ('<row r="4"', '<row r="99999999999"', "below row 1,048,576"),
        ('"B4"', '"XFD4"', "too large"),
        ("</sheetData>", "", "cannot be read as a workbook"),
    ],
    ids=range(4),
)
def test_oversized_or_corrupt_workbook_is_rejected(write_workbook, old, new, message):
    with pytest.raises(BadInput, match=message):
        load_data(DataSpec(), patch_markup(write_workbook(May=CLEAN), old, new))
