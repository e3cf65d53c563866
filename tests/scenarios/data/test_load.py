import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest

from actors.errors import BadInput
from scenarios.data import DataSpec, load_data

MIXED = "ID,name,day,x,Y,Class\n7,ann,2024-01-02,1,2,a\n9,bob,2024-01-03,3,4,b\n"


def has_note(table, words):
    return any(words in note for note in table.notes)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("iris", (150, 4)), ("hepta", (212, 3)), ("lsun", (400, 2)), ("s1", (5000, 2))],
)
def test_public_data_sets_keep_every_digit(shared_data, decode_points, name, shape):
    path = shared_data / f"{name}.csv"
    table, expected = load_data(DataSpec(), path), np.loadtxt(path, delimiter=",", skiprows=1)
    assert table.dataset.points.shape == shape
    assert decode_points(table) == expected[:, :-1].tolist()
    assert table.labels.tolist() == expected[:, -1].tolist()
    assert not has_note(table, "rounded")


def test_headerless_public_file(shared_data, decode_points):
    path = shared_data / "formats" / "tetra.data"
    assert decode_points(load_data(DataSpec(), path)) == np.loadtxt(path).tolist()


def test_dominant_column_is_noted_unless_scaled(shared_data):
    path = shared_data / "wine.csv"
    assert has_note(load_data(DataSpec(), path), "'proline' holds 99.8% of the variance")
    scaled = load_data(DataSpec(scale="bounds"), path)
    assert set(scaled.dataset.encoding.ranges) == {10**7}
    assert not has_note(scaled, "variance")


def test_other_columns_are_skipped_and_named(load_text):
    table = load_text(MIXED)
    assert table.columns == ("x", "Y")
    assert table.skipped == {"ID": "row ids", "name": "text", "day": "text", "Class": "labels"}
    assert table.labels.tolist() == ["a", "b"]


def test_columns_are_chosen_by_name_or_position(load_text, decode_points):
    assert decode_points(load_text(MIXED, columns=("y", 0))) == [[2, 7], [4, 9]]
    assert load_text(MIXED, id="x").columns == ("Y",)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": ("nmae",)}, "Did you mean 'name'"),
        ({"columns": ("name",)}, "no numbers in column 'name'"),
        ({"columns": (6,)}, "columns 0 to 5"),
        ({"columns": ("x", 3)}, "only once"),
        ({"l": 3}, r"l = 3, but .* gives l = 2 \(x, Y\)"),
        ({"n": 3}, "only 2 usable rows"),
        ({"n": 0}, "at least 1"),
        ({"bounds": (0, 3)}, r"line 3, column 'Y': 4 is outside the bounds \[0, 3\]"),
        ({"bounds": ((0, 9),) * 3}, "3 pairs, but l = 2"),
        ({"bounds": (0, 1, 2)}, r"must be \[low, high\]"),
        ({"bounds": (0, (1, 2))}, r"must be \[low, high\]"),
        ({"decimals": 12}, "decimals = 8, or narrow"),
    ],
)
def test_inconsistent_settings_are_rejected(load_text, keys, message):
    with pytest.raises(BadInput, match=message):
        load_text(MIXED, **keys)


def test_repeated_name_must_be_chosen_by_position(load_text):
    assert load_text("x,x\n1,2\n").columns == ("x", "x.1")
    with pytest.raises(BadInput, match="several columns"):
        load_text("x,x\n1,2\n", columns=("x",))


def test_column_that_counts_rows_is_used_only_on_request(load_text):
    text = "no,x\n" + "".join(f"{row + 1},{row * row}\n" for row in range(12))
    assert load_text(text).skipped == {"no": "counts the rows"}
    assert load_text(text, columns=("no", "x")).columns == ("no", "x")
    assert load_data(DataSpec(), np.c_[np.arange(12), np.ones(12)]).columns == ("x0", "x1")


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "n/a", "#DIV/0!", "about 5", "1e999"])
def test_bad_cell_is_an_error_unless_its_row_is_dropped(load_text, decode_points, cell):
    text = f"x,y,label\n1,2,a\n3,{cell},b\n5,6,c\n"
    with pytest.raises(BadInput, match=r"points\.csv, line 3, column 'y'.*missing = \"drop\""):
        load_text(text)
    table = load_text(text, missing="drop")
    assert decode_points(table) == [[1, 2], [5, 6]]
    assert (table.source_rows.tolist(), table.labels.tolist()) == ([0, 2], ["a", "c"])
    assert has_note(table, "Dropped 1 of 3 rows")


@pytest.mark.parametrize("text", ["?,2\n3,4\n5,6\n", "a,b,2\n3,4,5\n6,7,8\n", "x,y\n?,1\n?,2\n3,4"])
def test_bad_cells_do_not_make_a_row_a_header_or_a_column_text(load_text, text):
    with pytest.raises(BadInput, match="is not a finite number"):
        load_text(text)


@pytest.mark.parametrize("gap", ["", "NA"])
def test_int64_stays_exact_with_missing_value(load_text, gap):
    text = f"t,y\n1700000000000000001,0.5\n{gap},1\n1700000000000000003,1\n"
    table = load_text(text, missing="drop", decimals=0)
    assert table.dataset.points[:, 0].tolist() == [0, 2]


def test_n_ignores_later_rows(load_text, decode_points):
    table = load_text("x,y\n1,2\n3,4\n900,\n7,8\n", n=2)
    assert decode_points(table) == [[1, 2], [3, 4]]
    assert table.dataset.encoding.bounds == ((1, 3), (2, 4))
    assert has_note(table, "first 2")


def test_notes_say_what_was_derived_and_rounded(load_text):
    assert has_note(load_text("x\n1.5\n2\n"), "bounds and decimals were derived")
    assert load_text("x\n1.5\n2\n", bounds=(0, 9), decimals=1).notes == ()
    assert load_text("x\n1.5\n2\n", bounds=(0, 9), decimals=0).notes == (
        "Values were rounded to decimals = 0.",
    )


def test_wide_table(load_text, decode_points):
    points = np.random.default_rng(0).integers(2, size=(20, 1000))
    assert (
        decode_points(load_text(pd.DataFrame(points).add_prefix("c").to_csv())) == points.tolist()
    )


def test_data_frame_column_types(decode_points):
    frame = pd.DataFrame(
        {
            "single": np.array([0.1, 0.7], np.float32),
            "nullable": pd.array([1, 2], "Int64"),
            "flag": [True, False],
            "typed": ["1.5", " 2"],
            "when": pd.to_datetime(["2024-01-01", "2024-01-02"]),
            "kind": pd.Categorical([1, 2]),
        },
        index=["a", "b"],
    )
    table = load_data(DataSpec(), frame)
    assert decode_points(table) == [[0.1, 1, 1, 1.5], [0.7, 2, 0, 2]]
    assert table.skipped == {"when": "dates or times", "kind": "categories"}
    with pytest.raises(BadInput, match="index b, column 'single'"):
        load_data(DataSpec(), frame.assign(single=[1, np.nan]))


@pytest.mark.parametrize(
    ("source", "points"),
    [
        ([0, 1, 10], [[0], [1], [10]]),
        (np.array([0.5, 2]), [[0.5], [2]]),
        (pd.Series([0.5, 2]), [[0.5], [2]]),
        ([[np.int64(-7), np.float32(0.1)]], [[-7, 0.1]]),
        (np.full((666, 2), 3), [[3, 3]] * 666),
    ],
)
def test_arrays(decode_points, source, points):
    assert decode_points(load_data(DataSpec(), source)) == points


@pytest.mark.parametrize(
    "source", [[], [[]], [[1, 2], [3]], 5, np.zeros((2, 2, 2)), [[1, np.nan]], [1j], [1e308, 0]]
)
def test_invalid_array_is_rejected(source):
    with pytest.raises(BadInput):
        load_data(DataSpec(), source)


@pytest.mark.parametrize(("n", "k", "l"), [(1, 1, 1), (2, 5, 3), (500, 6, 2), (50, 50, 1000)])
def test_blobs_match_shape_and_bounds(decode_points, n, k, l):
    points = np.array(decode_points(load_data(DataSpec(bounds=(-1, 2.5)), None, n=n, k=k, l=l)))
    assert points.shape == (n, l)
    assert -1 <= points.min() <= points.max() <= 2.5


def test_blobs_are_distinct_clusters_chosen_by_the_seed():
    first, again, other = (load_data(DataSpec(seed=s), None, n=300, k=6, l=2) for s in (0, 0, 1))
    points = first.dataset.points
    assert (points == again.dataset.points).all()
    assert (points != other.dataset.points).any()
    centers = np.array([points[first.labels == blob].mean(axis=0) for blob in range(6)])
    nearest = ((points[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)
    assert (nearest == first.labels).mean() > 0.99


@pytest.mark.parametrize(("n", "l"), [(10**12, 2), (2, 10**12), (10**6, 1000)])
def test_oversized_blobs_are_rejected(n, l):
    with pytest.raises(BadInput, match="too large"):
        load_data(DataSpec(), None, n=n, k=2, l=l)


def test_blobs_do_not_import_pandas():
    code = "from scenarios.data import *; import sys; load_data(DataSpec(), None); "
    subprocess.run([sys.executable, "-c", code + "assert 'pandas' not in sys.modules"], check=True)


@pytest.mark.parametrize(
    "keys", [{"colums": ["x"]}, {"columns": []}, {"decimals": 301}, {"missing": "x"}, {"seed": -1}]
)
def test_spec_rejects_bad_keys(keys):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(keys, DataSpec)


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#REF!"])
@pytest.mark.parametrize("title", ["", "Measurements\n\n"])
def test_spreadsheet_error_does_not_make_the_first_point_a_comment(load_text, cell, title):
    with pytest.raises(BadInput, match=f"'{cell}' is not a finite number"):
        load_text(f"{title}{cell},3.5,1.4\n4.9,3.0,1.4\n4.7,3.2,1.3\n4.6,3.1,1.5\n")
