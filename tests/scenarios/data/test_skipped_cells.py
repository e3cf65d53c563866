"""Rows and columns that hold numbers, but are not what the user wants clustered."""

import numpy as np
import pandas as pd
import pytest

from actors.errors import BadInput
from scenarios.data import DataSpec, load_data

TABLE = "name,x,y\na,1,2\nb,3,6\n"
POINTS = [[1, 2], [3, 6]]
SQUARES = "x,y\n" + "".join(f"{row * row},5\n" for row in range(12))


@pytest.mark.parametrize(
    "text",
    [
        TABLE + "Total,4,8\n",
        TABLE + "\nGrand total:,,8\nMean,2,4\n",
        TABLE + "TOTAL,4.01,8\nSource: the survey\n",
        "name,x,y\nTotal,4,8\na,1,2\nb,3,6\n",
        "name,x,y\na,1,2\nNorth total,1,2\nb,3,6\nSouth total,3,6\nTotal,4,8\n",
        "x,y\n1,2\n3,6\nTotal,8\n",
    ],
)
def test_verified_totals_are_dropped(load_text, decode_points, text):
    table = load_text(text)
    assert decode_points(table) == POINTS
    assert any("Left out the row of totals" in note for note in table.notes)


@pytest.mark.parametrize(
    ("text", "line"), [(TABLE + "Total,9,9\n", 4), (SQUARES + "506,60\n", 14)], ids=["sum", "name"]
)
def test_unverified_total_requires_totals_key(load_text, text, line):
    with pytest.raises(BadInput, match=rf"line {line} looks like a total.*data\.totals"):
        load_text(text)
    counts = [len(load_text(text, totals=choice).source_rows) for choice in ("drop", "keep")]
    assert counts == [line - 2, line - 1]


def test_data_frame_total_is_detected():
    frame = pd.DataFrame({"x": np.arange(12.0) ** 2})
    frame.loc["Total"] = frame.sum()
    with pytest.raises(BadInput, match="index Total looks like a total"):
        load_data(DataSpec(), frame)


@pytest.mark.parametrize("word", ["total", "average"])
def test_repeated_category_is_not_total(load_text, word):
    assert len(load_text(f"kind,x\n{word},1\npartial,5\n{word},6\n").source_rows) == 3


def test_lines_keep_their_numbers_below_a_subtotal(load_text):
    with pytest.raises(BadInput, match="line 6, column 'y'"):
        load_text(TABLE + "Subtotal,4,8\nc,1,1\nd,1,\n")


def test_total_in_one_file_keeps_rows_aligned(tmp_path, decode_points):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    paths[0].write_text("site,x\nA,1\nA,3\nTotal,4\n")
    paths[1].write_text("y\n2\n6\n")
    assert (
        decode_points(load_data(DataSpec(files=("a", "b")), paths, partition="columns")) == POINTS
    )


@pytest.mark.parametrize("text", [f"```csv\n{TABLE}```\n", TABLE + "\nNote: in cm\n# end\n"])
def test_footnotes_are_skipped(load_text, decode_points, text):
    assert decode_points(load_text(text)) == POINTS


def test_single_cell_row_is_not_footnote(load_text):
    with pytest.raises(BadInput, match="line 4: expected 3 cells"):
        load_text(TABLE + "c\n")


@pytest.mark.parametrize(
    ("name", "cells", "is_skipped"),
    [
        ("patient_id", (17, 23), True),
        ("StoreID", (17, 17), True),
        ("Customer No.", (17, 23), True),
        ("cylinder_number", (4, 4), False),
        ("pipe_id", (1.5, 2), False),
        ("lipid", (17, 23), False),
        ("day", (45292, 45300), True),
        ("OrderDate", (20240102, 20240301), True),
        ("day", (1, 31), False),
        ("sales_to_date", (45292, 45300), False),
    ],
)
def test_ids_and_dates_are_features_only_on_request(load_text, name, cells, is_skipped):
    text = f"{name},x\n{cells[0]},1\n{cells[1]},2\n"
    assert list(load_text(text).skipped) == [name] * is_skipped
    assert load_text(text, columns=(name, "x")).columns == (name, "x")


def test_row_count_written_as_floats_is_skipped(load_text):
    text = "".join(f"{row:e} {row * row:e}\n" for row in range(12))
    assert load_text(text).skipped == {"x0": "counts the rows"}


def test_repeated_id_is_refused_if_declared_and_else_noted(load_text):
    text = "id,x\n7,1\n8,2\n7,3\n"
    with pytest.raises(BadInput, match="line 4, column 'id': the id '7' is also at line 2"):
        load_text(text, id="id")
    assert "The id '7' at line 4 repeats" in load_text(text).notes[0]
