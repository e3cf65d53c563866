"""An array input keeps its numbers and its row order, or is refused."""

import numpy as np
import pandas as pd
import pytest

import scenarios
from actors import BadInput
from protocols.arrays import Input, program

BOUNDS = Input(0, 2**61)


@program(alice=BOUNDS, bob=BOUNDS)
def add_arrays(alice, bob):
    return alice + bob


@program(reveal_to="bob", alice=BOUNDS)
def reveal_array(alice):
    return alice


def run_addition(alice, bob=0, scheme="replicated", **options):
    return scenarios.run(add_arrays, inputs={"alice": alice, "bob": bob}, scheme=scheme, **options)


@pytest.fixture
def write_input(tmp_path):
    def write_file(text, name="a.csv", **options):
        (tmp_path / name).write_text(text)
        return {"file": str(tmp_path / name), **options}

    return write_file


@pytest.mark.parametrize(
    ("text", "options", "expected", "note"),
    [
        ("x,y,label\n1,2,0\n3,4,1\n", {}, [[1, 2, 0], [3, 4, 1]], "(2, 3)"),
        (
            "t,x\n" + "".join(f"{t},7\n" for t in range(1, 11)),
            {},
            [[t, 7] for t in range(1, 11)],
            "(10, 2)",
        ),
        ("day,part_no\n20240101,5\n", {}, [[20240101, 5]], "(1, 2)"),
        ("name,x\na,1\nb,2\n", {}, [1, 2], "column 'name': text"),
        (",x\n0,5\n1,6\n", {}, [5, 6], "row ids"),
        ("id,x\n7,1\n8,2\n", {"id": "id"}, [1, 2], "column 'id': row ids"),
        ("name,x\na,1\nb,2\nTotal,3\n", {}, [1, 2], "totals at line 4"),
        ("x,y\n1,2\n\n3,4\n", {}, [[1, 2], [3, 4]], "empty rows, the first at line 3"),
        (f"t,x\n{2**60 + 1},0.5\n3,\n", {"columns": ["t"]}, [2**60 + 1, 3], "column 'x'"),
        ("name,NA,>9\nb,1,2\n", {"header": True}, [[1, 2]], "(1, 2)"),
    ],
)
def test_numbers_are_kept_and_omissions_are_noted(write_input, text, options, expected, note):
    result = run_addition(write_input(text, **options))
    assert result.output["bob"].tolist() == expected
    assert note in " ".join(result.notes)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,rate\n1,5%\n2,6%\n", {}, "'rate' mixes numbers with text"),
        ("id,x\n7,1\n8,2\n", {}, "'id' may be row ids or values"),
        ("Ann Example,NA,>90000\nBob,1,2\nCy,3,4\n", {}, "data.header to true or false"),
        ("x,y\n1,2\nNA,3\n4,5\n", {"missing": "drop"}, "line 3.*Correct it. .*cannot drop rows"),
        ("x\n1\n\n3\n", {}, "line 3.*missing"),
    ],
)
def test_ambiguous_file_is_refused(write_input, text, options, message):
    with pytest.raises(BadInput, match=message):
        run_addition(write_input(text, **options))


def test_only_input_may_drop_rows(write_input):
    inputs = {"alice": write_input("x\n1\nNA\n3\n", missing="drop")}
    result = scenarios.run(reveal_array, inputs=inputs, scheme="replicated")
    assert result.output["bob"].tolist() == [1, 3]
    assert "Dropped 1 of 3 rows" in " ".join(result.notes)


def test_row_ids_must_have_one_order(write_input):
    alice = write_input("id,x\np,1\nq,2\nr,3\n")
    series = pd.Series([30, 20, 10], list("rqp"))
    for bob in (write_input("id,y\nr,30\nq,20\np,10\n", "b.csv"), series):
        with pytest.raises(BadInput, match="same row ids in different orders"):
            run_addition(alice, bob)
    with pytest.raises(BadInput, match="same row ids in different orders"):
        run_addition(series.sort_index(), series)
    assert run_addition(alice, series.sort_index()).output["bob"].tolist() == [11, 22, 33]


def test_masked_entry_is_missing():
    masked = np.ma.array([1, 99], mask=[0, 1])
    for alice in (masked, [masked, masked]):
        with pytest.raises(BadInput, match="alice has a masked entry"):
            run_addition(alice)
    assert run_addition(masked[:1]).output["bob"].tolist() == [1]


def test_saved_result_omits_column_names(write_input, tmp_path):
    run_addition(write_input("diagnosis,x\na,1\nb,2\n"), save=tmp_path / "result.json")
    assert "diagnosis" not in (tmp_path / "result.json").read_text()


def test_out_is_refused_before_the_run(tmp_path):
    with pytest.raises(BadInput, match="an array program does not have") as error:
        run_addition([1], out=tmp_path / "out.csv")
    assert not hasattr(error.value, "result")


@pytest.mark.parametrize("scheme", ["additive", "replicated", "spdz2k"])
def test_heading_has_triples_only_for_additive_sharing(scheme):
    result = run_addition([1], scheme=scheme, triples="ot" if scheme != "additive" else "dealer")
    assert ("triples=" in str(result)) == (scheme == "additive")
