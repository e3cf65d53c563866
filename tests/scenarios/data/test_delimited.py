import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.errors import BadInput
from scenarios.data import DataSpec, load_data
from scenarios.data.readers.delimited import read_delimited
from scenarios.data.sheet import MAX_FILE_BYTES

CLEAN = "x,y\n1.5,-2\n3,4.25\n1000,6\n"
POINTS = [[1.5, -2], [3, 4.25], [1000, 6]]
BODY = CLEAN.removeprefix("x,y\n")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "padded and quoted": 'My data\n"x"; "y"\n"1.5"; "-2"\n"3"; "4.25"\n"1000"; "6"\n',
    "padded below a comment": "# made by hand\n" + CLEAN.replace(",", ", "),
    "aligned": "   x     y\n 1.5    -2\n   3  4.25\n1000     6\n",
    "decimal commas": EUROPEAN,
    "quoted decimal commas": 'x,y\n"1,5",-2\n3,"4,25"\n1000,6\n',
    "grouped digits": EUROPEAN.replace("1000", "1.000"),
    "grouped and quoted": CLEAN.replace("1000", '"1,000"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n , \n,\n\t\n"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "export details": "Rows:,3\nMade by:,me\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the data": "x,y\n" + BODY.replace("\n", ",\n"),
    "numpy.savetxt": "# x,y\n" + BODY,
    "single quotes": "'x','y'\n'1.5','-2'\n'3','4.25'\n'1000','6'\n",
    "aligned with tabs": "x\t\ty\n1.5\t\t-2\n3\t\t4.25\n1000\t6\n",
    "full-width digits": CLEAN.replace("1.5", "１．５"),
    "R": '"x" "y"\n"1" 1.5 -2\n"2" 3 4.25\n"3" 1000 6\n',
    "pandas": ",x,y\n0,1.5,-2\n1,3,4.25\n2,1000,6\n",
}


@pytest.mark.parametrize("form", VARIANTS)
def test_dialect_variant_equals_clean_file(load_text, decode_points, form):
    table = load_text(VARIANTS[form])
    assert (table.columns, decode_points(table)) == (("x", "y"), POINTS)
    assert table.source_rows.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "title", ["", "Survey\n\n", "# made by hand\n", "Survey, May, 2024 run\n\n"]
)
def test_headerless_first_row_is_data(load_text, decode_points, title):
    table = load_text(title + BODY)
    assert (table.columns, decode_points(table)) == (("x0", "x1"), POINTS)
    assert any("no header" in note for note in table.notes)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accented_names(load_text, encoding):
    assert load_text("größe;coût\n1;2\n".encode(encoding)).columns == ("größe", "coût")


def test_encoding_key_selects_codec(load_text):
    assert load_text("вес;рост\n1;2\n".encode("cp1251"), encoding="cp1251").columns == (
        "вес",
        "рост",
    )
    with pytest.raises(BadInput, match=r"data\.encoding"):
        load_text(CLEAN, encoding="klingon")


def test_one_column_may_have_spaces_in_its_name(load_text):
    assert load_text("sepal length\n1.5\n2\n").columns == ("sepal length",)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (",age\n0,31\n1,45\n", "age"),
        (",age\nann,31\nbob,45\n", "age"),
        ('"","age"\n"1",31\n"2",45\n', "age"),
        ("Survey,\n\n,age\n0,31\n1,45\n", "age"),
        ("age,\n31,\n45,\n", "age"),
        (",0\n0,31\n1,45\n", "0"),
    ],
)
def test_header_with_one_empty_name(load_text, decode_points, text, name):
    table = load_text(text)
    assert (table.columns, decode_points(table)) == ((name,), [[31], [45]])


def test_ids_keep_their_spelling(load_text):
    assert load_text("Id,x\n007,1\n1.10,2\n,3\n").keys["id"].tolist() == ["007", "1.10", ""]


def test_pandas_default_names_are_header(load_text, decode_points):
    assert decode_points(load_text("0,1,2\n1.5,2,3\n")) == [[1.5, 2, 3]]


@pytest.mark.parametrize(
    ("text", "key", "setting", "points"),
    [
        ("x;y\n1,234;5\n", "decimal_mark", ",", [[1.234, 5]]),
        ("x;y\n1,234;5\n", "decimal_mark", ".", [[1234, 5]]),
        ("x;y\n1.234;5\n", "decimal_mark", ",", [[1234, 5]]),
        ("x\n1,5\n2\n3,5\n", "decimal_mark", ",", [[1.5], [2], [3.5]]),
        ("1,05\n2,5\n", "decimal_mark", ",", [[1.05], [2.5]]),
        ("1,5 2\n3 4,5\n", "decimal_mark", ",", [[1.5, 2], [3, 4.5]]),
        ("Title\n1,5\n3,5\n", "delimiter", ",", [[1, 5], [3, 5]]),
        ("0,1\n1.5,2\n", "header", True, [[1.5, 2]]),
        ("0,1\n1.5,2\n", "header", False, [[0, 1], [1.5, 2]]),
        ("town,2019,2020\na,1,2\nb,3,4\n", "header", True, [[1, 2], [3, 4]]),
        ("x,y,7\n1,2,3\n4,5,6\n", "header", True, [[1, 2, 3], [4, 5, 6]]),
        ("Title\nx\n1\n2\n", "skip_lines", 1, [[1], [2]]),
        ("My survey\n1 2 3\n4 5 6\n", "skip_lines", 1, [[1, 2, 3], [4, 5, 6]]),
    ],
)
def test_ambiguity_error_names_resolving_key(load_text, decode_points, text, key, setting, points):
    with pytest.raises(BadInput, match=rf"data\.{key}"):
        load_text(text)
    assert decode_points(load_text(text, **{key: setting})) == points


@pytest.mark.parametrize("row", ["3 1", "3 4 5 1"])
def test_ragged_row_is_rejected_or_dropped(load_text, decode_points, row):
    text = f"x y label\n1 2 0\n\n{row}\n4 5 0\n"
    with pytest.raises(BadInput, match="line 4: expected 3 cells"):
        load_text(text)
    assert decode_points(load_text(text, missing="drop")) == [[1, 2], [4, 5]]


def test_truncated_last_row_does_not_hide_the_delimiter(load_text):
    with pytest.raises(BadInput, match="line 3: expected 2 cells"):
        load_text("x,y\n1,2\n3\n")


def test_long_row_beyond_sample_is_reported(load_text):
    with pytest.raises(BadInput, match="line 502: expected 2 cells, but found 5"):
        load_text("x,y\n" + "1,2\n" * 500 + "1,2,3,4,5\n")


def test_lines_are_counted_through_titles_blanks_and_quoted_line_breaks(load_text):
    with pytest.raises(BadInput, match=r"points\.csv, line 7, column 'x': 'oops'"):
        load_text('Title\n\nnote,x\n"two\nlines",1\n\nc,oops\nd,2\n')


@pytest.mark.parametrize("cell", ["1.125", "1,125"])
def test_invalid_cell_beyond_sample_keeps_decimal_mark(load_text, decode_points, cell):
    table = load_text("x;y\n" + f"{cell};{cell[:3]}\n" * 300_000 + "?;1\n", missing="drop", n=1)
    assert decode_points(table) == [[1.125, 1.1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data rows"),
        (",,\n\n", "no data rows"),
        ("x,y\n", "no data rows"),
        ('x,y\n1,"2\n3,4\n', "unclosed quote"),
        ('x,y\n1,2\n3,"4', "unclosed quote"),
        (gzip.compress(CLEAN.encode(), mtime=0), "not text"),
        (CLEAN + "1,2\n" * 20_000 + "1\x002,3\n", r"line 20005, column 'x': '1\\x002'"),
        ("1" * 2**20, "longer than the limit"),
        (",".join(["7"] * 10_001), "too large"),
        (CLEAN + "1,2\n" * 10**7, "too large"),
    ],
    ids=range(10),
)
def test_invalid_table_is_rejected(load_text, content, message):
    with pytest.raises(BadInput, match=message):
        load_text(content)


def test_paths_that_cannot_be_read(tmp_path):
    (tmp_path / "points.xls").touch()
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for name, message in [
        ("hugo.csv", "Did you mean 'huge.csv'"),
        (".", "not a regular file"),
        ("points.xls", "Save the table as CSV"),
        ("huge.csv", "larger than the limit"),
    ]:
        with pytest.raises(BadInput, match=message):
            load_data(DataSpec(), tmp_path / name)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.booleans())
def test_floats_are_rounded_correctly(tmp_path_factory, floats, long):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    path.write_text("x,y\n" + "".join(f"{x:.25e},1\n" if long else f"{x!r},1\n" for x in floats))
    assert list(map(float, read_delimited(path, DataSpec()).cells.iloc[:, 0])) == floats


@given(
    rows=st.integers(1, 4).flatmap(
        lambda l: st.lists(st.tuples(*[st.integers(-9999, 9999)] * l), min_size=1, max_size=6)
    ),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."]),
    quote=st.sampled_from(["", '"']),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Measurements\n\n"]),
)
def test_any_mix_of_conventions(
    load_text, decode_points, rows, dialect, quote, line_end, encoding, title
):
    delimiter, mark = dialect
    points = [[cell / 100 for cell in row] for row in rows]
    lines = [[f"c{index}" for index in range(len(rows[0]))]]
    lines += [[f"{cell:.2f}".replace(".", mark) for cell in point] for point in points]
    text = "".join(delimiter.join(quote + c + quote for c in line) + line_end for line in lines)
    keys = {"decimal_mark": mark} if len(rows[0]) == 1 else {}  # else 1,5 may be two cells
    table = load_text((title + text).encode(encoding), **keys)
    assert (list(table.columns), decode_points(table)) == (lines[0], points)


FRAGMENTS = [*"01,,;\t .-e\"'\n\n\n\r#x", "NA", "25", "id", "1.5", "\u00a0", "1e999", "9" * 20]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40), st.sampled_from(["error", "drop"]))
def test_arbitrary_text_loads_or_raises_bad_input(load_text, fragments, missing):
    try:
        table = load_text("".join(fragments), missing=missing)
    except BadInput:
        return
    assert table.dataset.points.shape == (len(table.source_rows), len(table.columns))
