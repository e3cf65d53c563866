"""A file for each holder, as organisations would really hand them in."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scenarios
from actors import BadInput
from scenarios.config.scenario import load_scenario
from scenarios.data import DataSpec, load_data
from scenarios.deployment.input_assignment import InputAssignment
from scenarios.deployment.party_registry import PartyRegistry

POINTS = [[0, 1], [1, 2], [9, 8], [10, 9]]


def write_files(directory, texts):
    """Files a.csv, b.csv, …, in which a slash stands for a line end."""
    paths = [directory / f"{letter}.csv" for letter in "abc"[: len(texts)]]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text.replace("/", "\n") + "\n")
    return paths


@pytest.fixture(scope="module")
def join_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("holders")

    def join_files(partition, *texts, **keys):
        paths = write_files(directory, texts)
        return load_data(
            DataSpec(files=tuple(map(str, paths)), **keys),
            paths,
            partition=partition,
            family="H",
        )

    return join_files


@pytest.fixture
def run_scenario(tmp_path, monkeypatch):
    """Cluster, and give the rows of --out."""
    monkeypatch.chdir(tmp_path)

    def run_scenario(partition, *texts, **keys):
        names = [path.name for path in write_files(tmp_path, texts)]
        settings = {f"data.{key}": value for key, value in {"files": names, **keys}.items()}
        job = {"k": 2, "init": [0, 3], "iterations": 1, "triples": "dealer", "labels": True}
        scenarios.run("shared-kmeans", partition=partition, out="out.csv", settings=settings, **job)
        return list(csv.DictReader(Path("out.csv").read_text().splitlines()))

    return run_scenario


@pytest.fixture
def deploy_files(tmp_path):
    """Let each party read only its own file, and sum the tables that they build."""

    def join_deployed(partition, *texts, **keys):
        files = list(map(str, write_files(tmp_path, texts)))
        names = [f"H{number + 1}" for number in range(len(files))]
        data = {"files": files, "bounds": (0, 100), "decimals": 1, "header": True} | keys
        settings = {f"data.{key}": value for key, value in data.items()}
        settings |= {f"parties.{name}.key": f"{name}.key" for name in names}
        directory = PartyRegistry(load_scenario("shared-kmeans", settings))
        has_ids = "id" in keys or texts[0].startswith("id,")
        params = {
            "partition": partition,
            "join": None if has_ids else "position",
            "l": None,
            "n": None,
        }
        parties = {name: InputAssignment(directory, name, params, None) for name in names}
        announcements = {name: party.announcement for name, party in parties.items()}
        datasets = [party.build_table(announcements).dataset for party in parties.values()]
        return datasets[0].encoding.decode(sum(dataset.points for dataset in datasets))

    return join_deployed


def decode_values(table):
    return table.dataset.encoding.decode(table.dataset.points)


def with_ids(heading, ids, text, delimiter=","):
    rows = zip([heading, *ids], text.split("/"), strict=True)
    return "/".join(map(delimiter.join, rows))


@pytest.mark.parametrize(("heading", "key"), [("ID", None), ("Patient", "patient"), ("", 0)])
@pytest.mark.parametrize(
    "ids", ["0001 0002 01 1", "1.10 1.1 1.100 2.0", "1e3 1000 -5 " + "9" * 25, "TRUE true NA nan"]
)
def test_ids_are_written_as_they_were_spelled(run_scenario, heading, key, ids):
    texts = (with_ids(heading, ids.split(), text) for text in ("x/0/1/9/10", "y/1/2/8/9"))
    written = run_scenario("columns", *texts, id=key)
    assert [row["id"] for row in written] == ids.split()
    assert [row["label"] for row in written] == list("0011")


def test_row_restarts_in_each_file(run_scenario):
    written = run_scenario("rows", "id,x/01,0/02,1", "x,id/9,1.10/10,1.20")
    assert [" ".join(row.values()) for row in written] == [
        "a.csv 0 01 0",
        "a.csv 1 02 0",
        "b.csv 0 1.10 1",
        "b.csv 1 1.20 1",
    ]


@pytest.mark.parametrize("ids", ["1.1 2 3 4", "01.10 2 3 4", "2 1.10 3 5"])
def test_ids_that_differ_are_no_single_holders_fault(run_scenario, ids):
    first = with_ids("id", ["1.10", "2", "3", "4"], "x/0/1/9/10")
    with pytest.raises(BadInput, match=r"^(shared-kmeans: )?the holders' rows do not match"):
        run_scenario("columns", first, with_ids("id", ids.split(), "y/1/2/8/9"))


def test_ids_have_no_say_in_the_decimal_mark(join_files):
    table = join_files("columns", "id;x/1.10;0,5/1.20;2", "id;y/1.10;3/1.20;4")
    assert decode_values(table) == [[0.5, 3], [2, 4]]


@pytest.mark.parametrize("partition", ["rows", "columns", "cells"])
def test_files_written_by_pandas(join_files, partition):
    frame = pd.DataFrame(POINTS, columns=["x", "y"])
    parts = {
        "rows": (frame[:2], frame[2:]),
        "columns": (frame["x"], frame["y"]),
        "cells": (frame.where(frame > 1), frame.where(frame <= 1)),
    }[partition]
    table = join_files(partition, *(part.to_csv() for part in parts))
    assert (table.columns, decode_values(table)) == (("x", "y"), POINTS)


@pytest.mark.parametrize(
    ("texts", "place"),
    [
        (["x/0//9/10", "y/1/2//9"], "a.csv, line 3"),
        (["x/0/1/9/", "y//2/8/9"], "b.csv, line 2"),
        (['x/0/""/9/10', "y/1/2/8"], "a.csv, line 3"),
        (["x,z/0,0/1,1/,/9,9", "Title//y/1//8/9"], "b.csv, line 5"),
        (["/1/9/10", "1/2/8/"], "a.csv, line 1"),
    ],
)
@pytest.mark.parametrize("missing", ["error", "drop"])
def test_an_empty_row_cannot_shift_columns(join_files, texts, place, missing):
    with pytest.raises(BadInput, match=rf"{place} is empty.*data\.id"):
        join_files("columns", *texts, missing=missing)


@pytest.mark.parametrize(
    ("partition", "texts", "keys"),
    [
        ("columns", ["x/0/1//9/10//", "Title//y/1/2//8/9"], {}),
        ("columns", ["id,x/a,0//b,1/c,9/d,10", "id,y/a,1/b,2/,/c,8/d,9"], {}),
        ("columns", ["x/0/NA/1/9/10", "y/1/7/2/8/9"], {"missing": "drop"}),
        ("columns", ["0/1/9/10", "1/2/8/9"], {}),
        ("cells", ["x,y/0,1/,/9,/,", "x,y/,/1,2/,8/10,9"], {}),
        ("cells", ["x,y/0,1//9,///", "y,x//2,1/8,/9,10"], {}),
        ("cells", ["x,y/0,1/NA,?/9,NaN/null,-", "x,y/,/1,2/,8/10,9"], {}),
        ("cells", ["id,x,y/a,0,1/b,1,2/c,9,8/d,10,9", "id,x,y/a,,/b,NA,/c,,/d,,"], {}),
        ("rows", ["x,y/0,1/1,2", "y,age,x/8,,9/9,50,10"], {"columns": ("x", "y")}),
        ("rows", ["note,x,y/a,0,1/b,1,2", "y,age,x/8,,9/9,50,10"], {"columns": (1, 2)}),
        ("columns", ["y,z/1,5/2,5/8,5/9,", "x,z/0,1/1,1/9,1/10,1"], {"columns": ("X", "y")}),
        ("cells", ["x,y,z/0,1,5/1,2,5/,,5/,,5", "x,y,z/,,6/,,6/9,8,6/10,9,6"], {"columns": (0, 1)}),
        ("rows", ["x_id,y/0,1/1,2", "x_id,y/9,8/10,9"], {"columns": ("x_id", "y")}),
        ("rows", ["x,lipid/0,1/1,2", "x,lipid/9,8/10,9"], {}),
        ("columns", ["x,site/0,A/1,A/9,A/10,A", "y,site/1,B/2,B/8,B/9,B"], {}),
    ],
)
def test_files_that_fit_together(join_files, deploy_files, partition, texts, keys):
    assert decode_values(join_files(partition, *texts, **keys)) == POINTS
    if not any(isinstance(key, int) for key in keys.get("columns", ())):
        has_header = texts[0][0].isalpha()
        assert deploy_files(partition, *texts, **keys, header=has_header) == POINTS


@given(
    owner=st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=12),
    l=st.integers(1, 3),
    gap=st.sampled_from(["", "NA", "NaN", "N/A"]),
    delimiter=st.sampled_from(",;\t"),
    ids=st.sampled_from([None, "{:03}", "p{}"]),
)
def test_cells_however_they_are_dealt(tmp_path_factory, owner, l, gap, delimiter, ids):
    owners = np.array([*owner, (0,) * 3, (1,) * 3, (2,) * 3])[::-1, :l]
    frame = pd.DataFrame(np.arange(owners.size).reshape(-1, l) * 1.5, columns=list("xyz"[:l]))
    if ids:
        frame.index = pd.Index(map(ids.format, frame.index), name="id")
    paths = [tmp_path_factory.getbasetemp() / f"dealt{number}.csv" for number in range(3)]
    for number, path in enumerate(paths):
        frame.where(owners == number).to_csv(path, sep=delimiter, na_rep=gap, index=bool(ids))
    table = load_data(DataSpec(files=tuple(map(str, paths))), paths, partition="cells")
    assert decode_values(table) == frame.to_numpy().tolist()
    assert table.dataset.partition.cell_owners.tolist() == owners.tolist()


@pytest.mark.parametrize(
    ("partition", "texts"),
    [
        ("rows", ["x/0/1/9/10", "x/1/2/8/9"]),
        ("columns", ["x/0/1/9/10", "y/1/2/8/9"]),
        ("cells", ["x,y/0,/1,/9,8/,", "x,y/,1/,2/,/10,9"]),
    ],
)
@pytest.mark.parametrize("heading", ["patient_id", "PatientID", "Customer No."])
@pytest.mark.parametrize("ids", ["17 23 31 47", "p1 p2 p3 p4"])
def test_a_likely_id_must_be_declared(join_files, partition, texts, heading, ids):
    texts = [with_ids(heading, ids.split(), text) for text in texts]
    with pytest.raises(BadInput, match=f'data.id = "{heading}"'):
        join_files(partition, *texts)
    table = join_files(partition, *texts, id=heading)
    assert table.keys["id"].tolist()[:4] == ids.split()
    assert heading not in table.columns


COUNTED = with_ids("visit", map(str, range(1, 13)), "x" + "/5" * 12)


@pytest.mark.parametrize(
    ("partition", "texts", "keys", "message"),
    [
        ("columns", ["who,x/ann,0/bob,1", "who,y/bob,1/ann,2"], {}, 'data.id = "who"'),
        ("columns", ["who,x/7,0/5,1", "who,y/5,1/7,2"], {"columns": ("x", "y")}, 'id = "who"'),
        ("columns", [COUNTED, COUNTED.replace("x", "y")], {}, 'data.id = "visit"'),
        ("columns", [",x/7,0/5,1", ",y/5,1/7,2"], {}, "data.id = 0"),
        ("columns", ["case_id,x/7,0/5,1", "y/1/2"], {}, 'data.id = "case_id"'),
        ("cells", ["who,x/7,0/5,", "who,x/7,/5,1"], {}, 'data.id = "who"'),
        ("columns", ["id,x/a,0/b,1", "y/1/2"], {}, "b.csv has no id column"),
        ("columns", ["id,x/a,0/a,1", "id,y/a,1/a,2"], {}, "a.csv, line 3.*'a'.*line 2"),
        ("rows", ["id,x/1,0/2,1", "id,x/3,1/4,2/3,5"], {}, "b.csv, line 4.*'3'.*line 2"),
        ("columns", ["id,x/a,0/,1", "id,y/a,1/,2"], {}, "a.csv, line 3.*id is missing"),
        ("rows", ["x,y,id/1,2,7/3,8/4,5,9", "x,y,id/1,2,3"], {}, "line 3: expected 3 cells"),
        ("columns", ["id,x/a,0/b,1", "id,y,X/a,1,5/b,2,6"], {}, "a.csv and .*b.csv both have"),
        ("columns", ["x/0/1", "y,x/1,5/2,6"], {"columns": ("x",)}, "both have"),
        ("rows", ["x,X/0,1/1,2", "x,X/3,4/5,6"], {}, "a.csv has several columns"),
        ("rows", ["x,y/0,1", "x,y,age/9,8,50"], {}, r'data.columns = \["x", "y"\]\.$'),
        ("rows", ["x/0/1", "y/8/9"], {}, 'partition = "columns"'),
        ("rows", ["x,y/0,1", "x,y/9,8%"], {}, "b.csv, line 2, column 'y': '8%'"),
        ("rows", ["x,y/0,1", "x,z/9,8"], {"columns": ("x", "y")}, "b.csv has no column 'y'"),
        ("columns", ["age/0/1", "y/8/9"], {"columns": ("aeg",)}, "Did you mean 'age'"),
        ("columns", ["x/0/1", "y/8/9"], {"columns": ("x", 0)}, "only once"),
        ("columns", ["id,x/1,0/2,1", "id,y/1,8/2,9"], {"columns": (9,)}, "0 to 3, not 9"),
        ("columns", ["x/0/1", "y/8/99"], {"bounds": (0, 9)}, "line 3 of .*b.csv, column 'y'"),
        ("cells", ["x,y/0,inf/1,2", "x,y/,1/,"], {}, "a.csv, line 2.*'inf'"),
        ("cells", ["x,y/0,oops/1,", "x,y/,1/,2"], {}, "a.csv, line 2.*'oops'"),
        ("cells", ["x,y/0,1/,/5,", "x,y/,/1,NA/,6"], {}, "line 3 .* every other file, column 'y'"),
        ("cells", ["x,y/0,1/,/5,", "x,y/,/1,2"], {}, "a.csv has 3, .*b.csv has 2"),
    ],
)
def test_files_that_do_not_fit_together(join_files, deploy_files, partition, texts, keys, message):
    with pytest.raises(BadInput, match=message):
        join_files(partition, *texts, **keys)
    if "data.id" not in message and 'id = "' not in message:  # `deploy` agrees to join by position
        with pytest.raises(BadInput):
            deploy_files(partition, *texts, **keys)


@pytest.mark.parametrize("again", ["a.csv", "./a.csv", "link.csv"])
def test_a_file_may_be_named_only_once(run_scenario, again):
    Path("link.csv").symlink_to("a.csv")
    with pytest.raises(BadInput, match="the same file"):
        run_scenario("rows", "x/0/1", "x/9/10", files=["a.csv", "b.csv", again])


@pytest.mark.parametrize("files", [["a.csv"], "a.csv"])
def test_one_file_alone_is_pointed_to_data_file(run_scenario, files):
    with pytest.raises(BadInput, match=r"one for each holder.*data\.file\b"):
        run_scenario("rows", "x/0/1/9/10", files=files)


def test_a_row_count_that_runs_through_the_files_is_no_feature(join_files, deploy_files):
    table = join_files("rows", COUNTED, "visit,x/13,6/14,7")
    assert (table.columns, table.skipped) == (("x",), {"visit": "counts the rows"})
    assert deploy_files("rows", COUNTED, "visit,x/13,6/14,7") == decode_values(table)


def test_join_parameter_selects_how_rows_match(tmp_path):
    paths = write_files(tmp_path, ["case_id,x/7,0/5,1", "case_id,y/5,1/7,2"])
    spec = DataSpec(files=tuple(map(str, paths)))
    table = load_data(spec, paths, partition="columns", join="position")
    assert (decode_values(table), table.dataset.id_digests) == (POINTS[:2], {})
    with pytest.raises(BadInput, match=r'join = "ids", but .*a.csv has no id column'):
        load_data(spec, paths, partition="columns", join="ids")


FRAGMENTS = [*"01,,,;\t .\"'///\r#x", "NA", "25", "id", "a_id", "1.5", "\u00a0"]


@given(
    partition=st.sampled_from(["rows", "columns", "cells"]),
    texts=st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=20), min_size=2, max_size=2),
    header=st.sampled_from(["", "x/", "x,y/", "id,x/"]),
    missing=st.sampled_from(["error", "drop"]),
)
def test_any_files_give_a_table_or_a_clear_error(join_files, partition, texts, header, missing):
    try:
        table = join_files(partition, *(header + "".join(text) for text in texts), missing=missing)
    except BadInput:
        return
    assert table.dataset.partition.cell_owners.shape == (
        len(table.keys["row"]),
        len(table.columns),
    )
    assert set(table.dataset.partition.cell_owners.flat) <= {0, 1}


def test_what_may_be_meant_is_noted(join_files):
    notes = " ".join(join_files("rows", "id,x/1,0/2,1/Total,1", "id,x/2,9/3,10").notes)
    assert "a.csv: Left out the row of totals at line 4" in notes
    assert "The id '2' is in both" in notes


@pytest.mark.parametrize("key", ["file", "files"])
def test_inferred_header_is_not_saved(tmp_path, key):
    text = "Ann Example,unknown,>90000/Bob,34,52/Cy,41,61/Di,50,70"
    files = list(map(str, write_files(tmp_path, [text, text])))
    source = {"settings": {"data.files": files}} if key == "files" else {"data": files[0]}
    saved = tmp_path / "saved.json"
    scenarios.run("shared-kmeans", k=1, iterations=1, save=saved, **source)
    assert not re.search("Ann Example|unknown|>90000", saved.read_text())
