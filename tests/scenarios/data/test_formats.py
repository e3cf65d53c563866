"""What holds for every format, and what is particular to .npy, Parquet, ARFF and .lrn."""

import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.errors import BadInput
from scenarios.data import DataSpec, load_data

FRAME = pd.DataFrame(
    {"id": ["01", "1", "1.0"], "x": [1.5, 3, 1000], "y": [-2, 4.25, 6], "label": [0, 1, 1]}
)
POINTS = FRAME[["x", "y"]].to_numpy().tolist()
LOCATIONS = {  # of the second row's y
    "csv": "line 3",
    "xlsx": "sheet 'Sheet1', cell C3",
    "npy": r"row 1 \(from 0\)",
    "parquet": r"row 1 \(from 0\)",
    "arff": "line 8",
    "lrn": "line 6",
}
every_format = pytest.mark.parametrize("kind", LOCATIONS)


def save_frame(frame, path):
    kind = path.suffix[1:]
    if kind == "csv":
        frame.to_csv(path, index=False)
    elif kind == "xlsx":
        frame.to_excel(path, index=False)
    elif kind == "npy":
        np.save(path, frame.to_records(index=False, column_dtypes={"id": "U9"}))
    elif kind == "parquet":
        frame.to_parquet(path)
    elif kind == "arff":
        lines = [f"@attribute {name} {'string' if name == 'id' else 'real'}" for name in frame]
        rows = frame.to_csv(index=False, header=False, na_rep="?", lineterminator="\n")
        path.write_text("\n".join(["@relation r", *lines, "@data", rows]))
    else:
        types = "\t".join("9" if name == "id" else "1" for name in frame)
        rows = frame.to_csv(index=False, sep="\t", na_rep="NaN", lineterminator="\n")
        path.write_text(f"% {len(frame)}\n% {frame.shape[1]}\n% {types}\n% {rows}")
    return path


@pytest.fixture(scope="module")
def read_as(tmp_path_factory):
    directory = tmp_path_factory.mktemp("formats")

    def read_as(kind, content, **keys):
        path = directory / f"points.{kind}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_data(DataSpec(**keys), path)

    return read_as


@every_format
def test_features_ids_and_labels(tmp_path, decode_points, kind):
    path = save_frame(FRAME, tmp_path / f"points.{kind}").rename(tmp_path / f"P.{kind.upper()}")
    table = load_data(DataSpec(), path)
    assert (table.columns, decode_points(table)) == (("x", "y"), POINTS)
    assert table.skipped == {"id": "row ids", "label": "labels"}
    assert (table.keys["id"].tolist(), table.labels.tolist()) == (["01", "1", "1.0"], [0, 1, 1])


@every_format
def test_missing_value_is_reported_or_dropped(tmp_path, decode_points, kind):
    path = save_frame(FRAME.replace(4.25, np.nan), tmp_path / f"points.{kind}")
    with pytest.raises(BadInput, match=f"{LOCATIONS[kind]}, column 'y'"):
        load_data(DataSpec(), path)
    table = load_data(DataSpec(missing="drop"), path)
    assert (decode_points(table), table.source_rows.tolist()) == (POINTS[::2], [0, 2])


@every_format
@pytest.mark.parametrize("ids", [["id"], []])
@pytest.mark.parametrize("partition", ["rows", "columns", "cells"])
def test_holders_may_differ_in_format(tmp_path, decode_points, kind, ids, partition):
    frame, is_mine = FRAME[[*ids, "x", "y"]], np.array([[1, 1, 1], [1, 0, 0], [1, 1, 0]], bool)
    mine, others = (
        is_mine[:, -frame.shape[1] :],
        ~is_mine[:, -frame.shape[1] :] | (frame.columns == "id"),
    )
    first, second = {
        "rows": (frame[:2], frame[2:]),
        "columns": (frame[[*ids, "x"]], frame[[*ids, "y"]]),
        "cells": (frame.where(mine), frame.where(others)),
    }[partition]
    paths = [save_frame(first, tmp_path / f"a.{kind}"), save_frame(second, tmp_path / "b.csv")]
    spec = DataSpec(files=tuple(map(str, paths)), bounds=(-9, 1000), decimals=2)
    assert decode_points(load_data(spec, paths, partition=partition)) == POINTS


@every_format
def test_holders_value_out_of_bounds_is_named(tmp_path, kind):
    paths = [
        save_frame(FRAME[:1], tmp_path / "a.csv"),
        save_frame(FRAME[:2], tmp_path / f"b.{kind}"),
    ]
    spec = DataSpec(files=("a", "b"), bounds=(-4, 4), decimals=2)
    with pytest.raises(BadInput, match=rf"{LOCATIONS[kind]} of .*b\.{kind}, column 'y'"):
        load_data(spec, paths, partition="rows")


@pytest.mark.parametrize("kind", ["xlsx", "npy", "parquet", "arff"])
@pytest.mark.parametrize("wrong", LOCATIONS)
def test_wrong_extension_names_the_key(tmp_path, decode_points, read_as, kind, wrong):
    content = save_frame(FRAME, tmp_path / f"points.{kind}").read_bytes()
    if wrong != kind:
        with pytest.raises(BadInput, match=r"data\.format"):
            read_as(wrong, content)
    assert decode_points(read_as(wrong, content, format=kind)) == POINTS


@pytest.mark.parametrize("kind", ["xlsx", "npy", "parquet", "lrn"])
def test_truncated_file_is_rejected(tmp_path, read_as, kind):
    content = save_frame(FRAME, tmp_path / f"points.{kind}").read_bytes()
    for length in range(0, len(content) - 3, len(content) // 20):
        with pytest.raises(BadInput, match=rf"points\.{kind}"):
            read_as(kind, content[:length])


def test_reader_loads_only_for_its_format(tmp_path):
    code = "from scenarios.data import *; import sys; load_data(DataSpec(), sys.argv[1]); "
    code += "assert not {'openpyxl', 'scipy', 'pyarrow.parquet'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code, save_frame(FRAME, tmp_path / "p.npy")], check=True)


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "f4", "f2", ">i2", "u1", "U4"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_any_layout(tmp_path, decode_points, dtype, order):
    np.save(tmp_path / "p.npy", np.array([[1, 2], [3, 40]]).astype(dtype, order))
    assert decode_points(load_data(DataSpec(), tmp_path / "p.npy")) == [[1, 2], [3, 40]]


class UnpickleDetector:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[UnpickleDetector()]]), "Python objects are never loaded"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros(2, [("xy", "f8", 2)]), "single values"),
        (np.zeros((0, 2)), "no data rows"),
        (np.array([1j]), "column '0' has complex numbers"),
        (np.zeros(2, [("x", "f8"), ("z", "c8")]), "column 'z' has complex numbers"),
    ],
)
def test_invalid_npy_is_rejected(tmp_path, array, message):
    np.save(tmp_path / "p.npy", array)
    with pytest.raises(BadInput, match=message):
        load_data(DataSpec(), tmp_path / "p.npy")


@pytest.mark.parametrize(
    ("shape", "message"), [((10**12, 9), "cut short"), ((10**7 + 1, 1), "too large")]
)
def test_huge_declared_array_is_refused(tmp_path, shape, message):
    with (tmp_path / "p.npy").open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(2 * 10**7)
    with pytest.raises(BadInput, match=message):
        load_data(DataSpec(), tmp_path / "p.npy")


def test_parquet_column_types(tmp_path):
    columns = {
        "t": [1700000000000000001, None, 1700000000000000003],
        "price": [decimal.Decimal(text) for text in ("1.00", "2.00", "3.00")],
        "typed": ["1,0", "2", "5,0"],
        "flag": [True, None, False],
        "when": pa.array([1, 2, 3], pa.date32()),
        "kind": pa.array(["1", "2", "1"]).dictionary_encode(),
        "tags": [["total"], ["b", "c"], []],
        "__index_level_0__": [7, 5, 9],
    }
    pq.write_table(pa.table(columns), tmp_path / "p.parquet")
    table = load_data(DataSpec(missing="drop", decimals=0), tmp_path / "p.parquet")
    assert table.dataset.points.tolist() == [[0, 0, 0, 1], [2, 2, 4, 0]]
    assert list(table.skipped) == ["when", "kind", "tags", "__index_level_0__"]


def test_small_parquet_file_of_too_many_rows_is_refused(tmp_path):
    pq.write_table(pa.table({"x": pa.nulls(10**7 + 1, pa.int8())}), tmp_path / "p.parquet")
    with pytest.raises(BadInput, match="10,000,001 × 1 is too large"):
        load_data(DataSpec(), tmp_path / "p.parquet")


ARFF = """% A comment
@RELATION 'a survey'
@attribute name string
  @ATTRIBUTE\t'sepal length'\tREAL
@attribute "y" integer
% Another
@attribute day date "yyyy"
@attribute größe {1, 2, 'groß'}

@data
'O\\'Neil, Ann',1.5,-2,2024,1
% it's a comment, with a comma

bob, 3, 4.25, 2025, 2
%
"""
LRN = (
    "# A comment\n%\t 2\n% 5\n% 9\t1\t1\t0\t3\t\n% Key\tx\ty\tz\tC\t\n"
    "7\t1.5\t-2\t0\t1\n\n# more\n5\t3\t4.25\t0\t2\n"
)


def test_arff_features_are_those_declared_numeric(read_as, decode_points):
    table = read_as("arff", ARFF)
    assert (table.columns, decode_points(table)) == (("sepal length", "y"), POINTS[:2])
    assert list(table.skipped) == ["name", "day", "größe"]
    assert read_as("arff", ARFF, id="name").keys["id"].tolist() == ["O'Neil, Ann", "bob"]
    assert decode_points(read_as("arff", ARFF, columns=("größe",))) == [[1], [2]]


@pytest.mark.parametrize("text", [LRN, LRN.replace("\t", " "), LRN.replace(".", ",")])
def test_lrn_columns_have_their_declared_roles(read_as, decode_points, text):
    table = read_as("lrn", text)
    assert (table.columns, decode_points(table)) == (("x", "y"), POINTS[:2])
    assert table.skipped == {"Key": "row ids", "z": "declared unused", "C": "labels"}
    assert (table.keys["id"].tolist(), table.labels.tolist()) == (["7", "5"], [1, 2])


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("arff", "4.25", "4,25", "line 14: expected 5 cells, but found 6"),
        ("arff", ", 2025, 2", "", "line 14: expected 5 cells, but found 3"),
        ("arff", "4.25", "oops", "line 14, column 'y': 'oops'"),
        ("arff", "@data", "@data\n{1 2}", "line 11: sparse rows"),
        ("arff", "@data", "", "line 11: expected @attribute or @data"),
        ("arff", "integer", "whole", "line 5: the attribute type 'whole'"),
        ("lrn", "\t 2", "3", "line 2 declares 3 rows, but there are 2"),
        ("lrn", "\t 2", "1", "line 2 declares 1 rows, but there are 2"),
        ("lrn", "\t 2", "9" * 20, "too large"),
        ("lrn", "\t 2", "two", "line 2: expected % and the row count"),
        ("lrn", "% 5", "% 4", "line 3 declares 4 columns, but there are 5 types"),
        ("lrn", "% 9", "% 8", "line 4: expected % and the types"),
        ("lrn", "% Key", "Key", "line 5: expected % and the names"),
        ("lrn", "\t4.25", "", "line 9: expected 5 cells, but found 4"),
    ],
)
def test_declared_format_errors_name_line(read_as, kind, old, new, message):
    with pytest.raises(BadInput, match=message):
        read_as(kind, {"arff": ARFF, "lrn": LRN}[kind].replace(old, new))


@pytest.mark.parametrize(
    ("name", "csv_name"), [("Hepta.lrn", "hepta.csv"), ("lsun.arff", "lsun.csv")]
)
def test_public_files_equal_their_csv(shared_data, decode_points, name, csv_name):
    table = load_data(DataSpec(), shared_data / "formats" / name)
    assert decode_points(table) == decode_points(load_data(DataSpec(), shared_data / csv_name))


SPLICES = st.binary(max_size=4) | st.sampled_from(
    [text.encode() for text in [*"%#\t\n\r \"',.-019²", "", "NaN", "1e999", "9" * 30, "Total"]]
)


@given(
    edits=st.lists(st.tuples(st.integers(0, len(LRN)), st.integers(0, 9), SPLICES), max_size=4),
    other=st.none() | st.none() | st.binary(),
    missing=st.sampled_from(["error", "drop"]),
)
def test_mutated_lrn_loads_or_raises_bad_input(read_as, edits, other, missing):
    content = bytearray(LRN.encode() if other is None else other)
    for start, length, splice in edits:
        content[start : start + length] = splice
    try:
        table = read_as("lrn", content, missing=missing)
    except BadInput:
        return
    assert table.dataset.points.shape == (len(table.source_rows), len(table.columns))
