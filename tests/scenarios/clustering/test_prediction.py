import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import scenarios
from actors import BadInput
from scenarios.cli import main

JOB = {"k": 3, "init": [0, 1, 2], "iterations": 1, "labels": True, "triples": "dealer"}
BOUNDS = {"data.bounds": [[0, 10], [0, 5000]], "data.decimals": 0}


@pytest.fixture(scope="module")
def frame():
    """Small integers, so that many rows are equally near to two centres."""
    values = np.random.default_rng(0).integers(6, size=(60, 2)) * [1, 1000]
    return pd.DataFrame(values, columns=["age", "income"]).assign(key=[f"p{i}" for i in range(60)])


@pytest.fixture(scope="module")
def model_path(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    settings = BOUNDS | {"data.scale": "standard", "data.id": "key"}
    scenarios.run("shared-kmeans", data=frame, settings=settings, model=path, **JOB)
    return path


@pytest.mark.parametrize("scale", ["none", "bounds", "standard"])
def test_prediction_gives_the_labels_of_the_run(frame, scale, tmp_path):
    path, settings = tmp_path / "model.json", {"data.scale": scale}
    result = scenarios.run("shared-kmeans", data=frame, settings=settings, model=path, **JOB)
    assert json.loads(path.read_text())["centers"] == result.output["centers"]
    for data in frame, frame[["income", "age"]], frame[["age", "income"]].to_numpy():
        assert scenarios.predict(path, data).labels == result.output["labels"]


def test_command_writes_the_same_file_as_the_run_on_wine(shared_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = ["--data", str(shared_data / "wine.csv")]
    settings = ["k=3", "n_init=5", "labels=true", "triples=dealer", "data.scale=standard"]
    options = [*data, *(f"--set={setting}" for setting in settings), "--json", "--model=m.json"]
    run = json.loads(CliRunner().invoke(main, ["run", "shared-kmeans", *options, "--out=a"]).stdout)
    assert run["correct"]
    assert run["quality"]["adjusted_rand"] >= 0.85
    prediction = CliRunner().invoke(main, ["predict", "m.json", *data, "--out=b"])
    assert prediction.exit_code == 0
    assert "Labelled 178 rows" in prediction.stdout
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()


def test_ids_are_written_if_the_table_has_them(model_path, frame, tmp_path):
    for data, columns in (frame, ["row", "id", "label"]), (frame.iloc[:, :2], ["row", "label"]):
        scenarios.predict(model_path, data, out=tmp_path / "labels.csv")
        assert list(pd.read_csv(tmp_path / "labels.csv")) == columns


def test_row_outside_the_bounds_is_an_error_unless_clipped(model_path):
    with pytest.raises(BadInput, match=r"99 is outside.*bounds of its run.*outside_bounds"):
        scenarios.predict(model_path, [[99, 0]])
    clipped = scenarios.predict(model_path, [[99, 0]], settings={"data.outside_bounds": "clip"})
    assert clipped.labels == scenarios.predict(model_path, [[10, 0]]).labels
    assert clipped.notes[0].startswith("Clipped 1 cell")


def test_encoding_of_the_model_cannot_be_changed(model_path):
    with pytest.raises(BadInput, match="bounds cannot be set"):
        scenarios.predict(model_path, [[1, 1]], settings={"data.bounds": [0, 99]})


def test_distant_new_rows_do_not_wrap(tmp_path):
    table = np.repeat([[0], [1], [0], [1]], 30, axis=1)
    settings = {"data.bounds": [-(10**6), 10**6], "data.decimals": 0, "data.scale": "standard"}
    job = JOB | {"k": 2, "init": [0, 1], "model": tmp_path / "model.json"}
    scenarios.run("shared-kmeans", data=table, settings=settings, **job)
    rows = np.repeat([[10**6], [-(10**6)]], 30, axis=1)
    assert scenarios.predict(job["model"], rows).labels == [1, 0]


def test_withheld_centre_is_absent_and_labels_no_row(tmp_path):
    path, job = tmp_path / "model.json", JOB | {"init": [0, 1, 4]}
    scenarios.run("shared-kmeans", data=[907, 1, 2, 3, 20, 21, 22], model=path, **job)
    assert json.loads(path.read_text())["encoded_centers"][0] is None
    prediction = scenarios.predict(path, [907, 0])
    assert prediction.labels == [2, 1]
    assert "withheld 1 of 3" in prediction.notes[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "mpclab result"}, "not a whole model"),
        ({"version": 2}, "version 2"),
        ({"columns": ["age"]}, "an entry for each column"),
        ({"centers": [[1, 2]] * 3}, "centers differ"),
        ({"encoded_centers": [None] * 3}, "no centre"),
        ({"encoded_moments": None}, "encoded_moments"),
        ({"bounds": [[10, 0], [0, 5000]]}, "reversed"),
        ({"decimals": "__import__('os')"}, "decimals"),
    ],
)
def test_damaged_model_names_the_cause(model_path, tmp_path, changes, message):
    (path := tmp_path / "m.json").write_text(
        json.dumps(json.loads(model_path.read_text()) | changes)
    )
    with pytest.raises(BadInput, match=f"cannot load .*m.json: .*{message}"):
        scenarios.predict(path, [[1, 1]])


def test_mutated_model_is_refused_or_labels_rows(model_path, tmp_path):
    text, path, generator = model_path.read_bytes(), tmp_path / "m.json", np.random.default_rng(0)
    insertions = [b"", b"9" * 30, b"e300", b"-", b"\xff", b"[", b"null", b"0"]
    error_count = 0
    for position in generator.integers(len(text), size=200):
        insertion = insertions[generator.integers(len(insertions))]
        path.write_bytes(text[:position] + insertion + text[position + 1 :])
        try:
            assert scenarios.predict(path, [[1, 1]]).labels[0] in range(3)
        except BadInput:
            error_count += 1
    assert error_count > 150


def test_outputs_replace_no_input(model_path, tmp_path):
    with pytest.raises(BadInput, match="is this run's model"):
        scenarios.predict(model_path, [[1, 1]], out=model_path)
    with pytest.raises(BadInput, match="is this run's labels"):
        scenarios.run("shared-kmeans", labels=True, out=tmp_path / "x", model=tmp_path / "x")
    with pytest.raises(BadInput, match="--model writes the centres"):
        scenarios.run("optics", model=tmp_path / "x")


def test_table_without_the_columns_of_the_model_is_refused(model_path, frame):
    with pytest.raises(BadInput, match="has 3 features, but the model has age, income"):
        scenarios.predict(model_path, [[1, 2, 3]])
    with pytest.raises(BadInput, match="no column 'age'"):
        scenarios.predict(model_path, frame.rename(columns={"age": "height"}))
