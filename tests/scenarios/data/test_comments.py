"""A comment is never a row or the header, and a row is never skipped as a comment."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.errors import BadInput
from scenarios.data import DataSpec, load_data

POINTS = [[1, 2], [2, 3], [8, 9], [9, 10]]
MARKERS = ["# ", "#", "## ", "% ", "%", "// ", "; ", "-- ", "! ", "  # "]
TEXTS = ["first group", "Rows: 4", "5 6", "5,6", 'a 5" disk', "it's, in cm, or not", "id of a row"]


@given(
    comments=st.lists(
        st.tuples(st.integers(0, 5), st.sampled_from(MARKERS), st.sampled_from(TEXTS)), max_size=6
    ),
    delimiter=st.sampled_from(",;\t |"),
    header=st.sampled_from([[], [["x", "y"]]]),
)
def test_comments_do_not_change_table(load_text, decode_points, comments, delimiter, header):
    lines = [delimiter.join(map(str, row)) for row in header + POINTS]
    for index, marker, text in comments:
        is_row = (marker, delimiter) == ("-- ", " ") and text[0].isdigit()  # -- is a missing value
        if marker[0] != delimiter and not is_row:
            lines.insert(index, marker + text)
    table = load_text("\n".join(lines))
    assert (table.columns, decode_points(table)) == (("x", "y") if header else ("x0", "x1"), POINTS)


@pytest.mark.parametrize(
    "text",
    [
        "1 2 # first\n2 3\n8 9 // far 7\n9 10 % last\n",
        "x,y\n1,2 # first, 5\n2,3# second\n8,9\n9,10 // last\n",
        "1 2 left # first\n2 3 left\n8 9 right\n9 10 right # last\n",
        "/* made\n5 6\n*/\n1 2\n2 3\n/* 7 7 */\n8 9\n9 10\n",
        "# a comment\n" * 300 + "1;2\n2;3\n8;9\n9;10\n",
        "#,x,y\n1,1,2\n2,2,3\n3,8,9\n4,9,10\n",
        "color,x,y\n#ff0000,1,2\n#00ff00,2,3\n# dark\n#000011,8,9\n#000000,9,10\n",
        'note,x,y\n"two\n# lines",1,2\nApt # 5,2,3\n"# 7",8,9\nd,9,10\n',
    ],
    ids=range(8),
)
def test_comment_markers_in_other_positions(load_text, decode_points, text):
    assert decode_points(load_text(text)) == POINTS


def test_asterisk_starts_comment_only_in_prose(load_text, decode_points):
    assert decode_points(load_text("x,y\n1,2\n* moved here\n2,3\n")) == POINTS[:2]
    assert decode_points(load_text("name,x,y\na,1,2\n* b,2,3\n")) == POINTS[:2]
    with pytest.raises(BadInput, match="line 2, column 'x0'"):
        load_text("1 2\n* 3\n8 9\n")


def test_double_hyphen_starts_comment_only_in_prose(load_text, decode_points):
    assert decode_points(load_text("-- Rows: 2\n1 2\n2 3\n")) == POINTS[:2]
    with pytest.raises(BadInput, match="line 2, column 'x0'"):
        load_text("1 2\n-- 3\n8 9\n")


def test_ambiguous_line_requires_comments_key(load_text, decode_points):
    text = "name,x,y\na,1,2\n#b,2,3\nc,8,9\nd,9,10\n"
    with pytest.raises(BadInput, match=r"line 3: .* data\.comments"):
        load_text(text)
    assert decode_points(load_text(text, comments=False)) == POINTS
    assert decode_points(load_text(text, comments=True)) == [POINTS[0], *POINTS[2:]]


def test_numpy_header_with_spaces_is_used_on_request(load_text):
    assert load_text("# x y\n1 2\n").columns == ("x0", "x1")
    assert load_text("# x y\n1 2\n", header=True).columns == ("x", "y")
    assert load_text("# x y\n1 2\n", columns=("y",)).columns == ("y",)
    with pytest.raises(BadInput, match=r"data\.header"):
        load_text("# x label\n1 2\n")
    assert load_text("# x label\n1 2\n", header=True).columns == ("x",)


@pytest.mark.parametrize("marker", ["%", "#", "//"])
@pytest.mark.parametrize(
    ("extension", "template"),
    [
        ("arff", "C\n@relation r\n@attribute x real % cm\nC\n@attribute y real\n@data\nC\n1,2 % a"),
        ("lrn", "# a\n% 1\n// b\n% 2\n% 1\t1\n% x\ty\nC\n1\t2 # a\nC"),
    ],
)
def test_comments_in_declared_formats(tmp_path, decode_points, marker, extension, template):
    path = tmp_path / f"points.{extension}"
    path.write_text(template.replace("C", f"{marker} 5 6, it's"))
    assert decode_points(load_data(DataSpec(), path)) == POINTS[:1]


def test_comment_does_not_count_as_empty_row_of_holder(tmp_path, decode_points):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("x\n1\n# the second\n2\n")
    paths[1].write_text("y\n2\n3\n")
    assert (
        decode_points(load_data(DataSpec(files=("a", "b")), paths, partition="columns"))
        == POINTS[:2]
    )
