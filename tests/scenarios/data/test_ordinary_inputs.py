"""Printed tables, repeated tabs, NUL characters, sparse matrices and outliers."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from actors.errors import BadInput
from scenarios.data import DataSpec, load_data


@pytest.mark.parametrize(
    ("name", "row_count", "mean"),
    [
        ("comments_between", 4, [5, 6]),
        ("comments_above", 4, [5, 6]),
        ("doubled_tab", 4, [5, 6, 7]),
        ("printed_frame", 3, [4, 5]),
    ],
)
def test_shared_table_cases(shared_data, decode_points, name, row_count, mean):
    points = decode_points(load_data(DataSpec(), shared_data / "cases" / f"{name}.txt"))
    assert (len(points), np.mean(points, axis=0).tolist()) == (row_count, mean)


@pytest.mark.parametrize("index", [[0, 1, 2], [40, 7, 123], ["a", "b", "c"]])
@pytest.mark.parametrize("columns", [["east", "north"], ["east"], [0, 1]])
@pytest.mark.parametrize("show_dimensions", [False, True])
def test_printed_data_frame(load_text, decode_points, index, columns, show_dimensions):
    points = np.array([[1.5, -2], [3, 4.25], [1000, 6]])[:, : len(columns)]
    text = pd.DataFrame(points, index, columns).to_string(show_dimensions=show_dimensions)
    table = load_text(text)
    assert (table.columns, decode_points(table)) == (tuple(map(str, columns)), points.tolist())


@pytest.mark.parametrize("row_index", [0, 1, 299])
@pytest.mark.parametrize("header", ["", "first name\ty\tz\n"])
def test_doubled_tab_is_one_delimiter(load_text, decode_points, row_index, header):
    lines = ["1.5\t2\t3"] * 300
    lines[row_index] = "1.5\t2\t\t3"
    assert decode_points(load_text(header + "\n".join(lines))) == [[1.5, 2, 3]] * 300


def test_doubled_tab_around_missing_cell_is_not_collapsed(load_text):
    with pytest.raises(BadInput, match="line 3, column 'y': the value is missing"):
        load_text("x\ty\tz\n1\t2\t3\n4\t\t6\n")


def test_doubled_delimiter_error_does_not_advise_dropping(load_text):
    with pytest.raises(BadInput, match=r"line 3: .* Remove the repeated delimiter\.$"):
        load_text("x,y\n1,2\n3,,4\n5,6\n")


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("name", ["Room 12", "555 123 4567", "2024-01-02 10:00", "# 3"])
def test_spaces_in_text_cell_do_not_delimit(load_text, decode_points, delimiter, name):
    rows = [["name", "x"], [name, "1"], [name, "2"]]
    if name.startswith("#"):
        rows = [["w", "name", "x"], ["5", name, "1"], ["5", name, "2"]]
    text = "\n".join(map(delimiter.join, rows))
    assert decode_points(load_text(text, columns=("x",))) == [[1], [2]]


@pytest.mark.parametrize("row_count", [1, 300])
def test_nul_in_text_cell_is_kept(load_text, decode_points, row_count):
    table = load_text("id,x\na\0b,1\n" + "c,2\n" * row_count)
    assert (table.keys["id"][0], decode_points(table)) == ("a\0b", [[1]] + [[2]] * row_count)


def test_hexadecimal_and_unsigned_cells_keep_their_meaning(load_text):
    table = load_text(f"hash,t\n0x1f,{2**63 + 1}\n0x20,{2**63 + 3}\n", decimals=0)
    assert (table.skipped, table.dataset.points.tolist()) == ({"hash": "text"}, [[0], [2]])


@pytest.mark.parametrize("matrix_type", [sparse.csr_matrix, sparse.coo_array, sparse.dok_array])
def test_sparse_matrix_is_read_as_dense(decode_points, matrix_type):
    points = [[0, 1.5], [2, 0], [0, 0]]
    assert decode_points(load_data(DataSpec(), matrix_type(np.array(points)))) == points


def test_oversized_sparse_matrix_is_refused():
    with pytest.raises(BadInput, match="too large"):
        load_data(DataSpec(), sparse.coo_array((10**6, 10**6)))


BLOBS = "x,y\n" + "".join(f"{c + i % 6},{c + i // 6}\n" for c in (20, 60) for i in range(30))


@pytest.mark.parametrize(
    ("row", "column"), [("9999999999,20", "x"), ("20,-1e12", "y"), ("1e30,20", "x")]
)
def test_outlier_that_merges_rows_is_refused(load_text, row, column):
    with pytest.raises(BadInput, match=f"line 62, column '{column}'.* 61 distinct.* remove its"):
        load_text(BLOBS + row)


def test_stated_decimals_accept_merged_rows(load_text):
    assert len(load_text(BLOBS + "9999999999,20", decimals=-3).source_rows) == 61


def test_wide_bounds_that_merge_rows_are_refused(load_text):
    with pytest.raises(BadInput, match=r"narrow data\.bounds"):
        load_text(BLOBS, bounds=(0, 10**10))
