"""An array program is an ordinary protocol in every command."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import scenarios
from actors import BadInput
from protocols.arrays import Input, assume_bounds, program, shuffle

SOURCE = """
import numpy as np
from protocols.arrays import Input, assume_bounds, program

def narrow(x):
    return assume_bounds(x, 0, 90000)

@program(alice=Input(0, 10**6), bob={"weights": Input(-9, 9), "offset": Input(0, 9)})
def compute_score(alice, bob, *, count: int = 3):
    return narrow(alice[:count]) @ bob["weights"][:count] + bob["offset"]
"""
SCHEME = """
from protocols.sharing.schemes.replicated import ReplicatedScheme

class Custom(ReplicatedScheme):
    pass
"""
SCENARIO = """
protocol = "score.py:compute_score"
[params]
scheme = "replicated"
[inputs]
alice = "a.csv"
bob = { weights = { file = "b.csv", columns = ["w"] }, offset = 7 }
"""
ALICE, WEIGHTS = [73519, 86243, 51787], [3, -2, 5]
EXPECTED = np.dot(ALICE, WEIGHTS) + 7


@program(alice=Input(0, 99), bob=Input(0, 99))
def add_arrays(alice, bob):
    return assume_bounds(alice + bob, 0, 100)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "score.py").write_text(SOURCE)
    (tmp_path / "custom.py").write_text(SCHEME)
    pd.DataFrame({"income": ALICE}).to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"v": [8, 1, 4], "w": WEIGHTS}).to_csv(tmp_path / "b.csv", index=False)
    (path := tmp_path / "score.toml").write_text(SCENARIO)
    return path


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, pd.DataFrame])
def test_input_containers(convert):
    inputs = {"alice": convert([1, 2]), "bob": convert([30, 40])}
    result = scenarios.run(add_arrays, inputs=inputs, scheme="replicated")
    assert (np.ravel(result.output["bob"]).tolist(), result.correct) == ([31, 42], True)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"alice": [1]}, "inputs.bob is missing"),
        ({"alice": [1], "bob": [1], "bop": [1]}, "unknown key inputs.bop"),
        ({"alice": [1], "bob": [100]}, "inputs.bob at index 0"),
        ({"alice": [99], "bob": [99]}, r"outside assume_bounds\(0, 100\)"),
        ({"alice": [1], "bob": "absent.csv"}, "inputs.bob: .*absent.csv"),
        ({"alice": [1], "bob": {"columns": ["x"]}}, "inputs.bob.file is missing"),
        ({"alice": [1], "bob": {"file": "b.csv", "decimals": 2}}, "unknown key inputs.bob.dec"),
    ],
)
def test_invalid_inputs(inputs, message):
    with pytest.raises(BadInput, match=message):
        scenarios.run(add_arrays, inputs=inputs, scheme="replicated")


def test_shuffled_output_is_not_compared():
    shuffled = program(alice=Input(0, 9), bob=Input(0, 9))(lambda alice, bob: shuffle(alice + bob))
    result = scenarios.run(shuffled, inputs={"alice": [1, 2], "bob": [3, 4]}, scheme="replicated")
    assert (sorted(result.output["bob"]), result.correct) == ([4, 6], None)


def test_files_are_read_and_protected(path):
    assert scenarios.run(path).output["bob"] == EXPECTED
    for name in ("a.csv", "b.csv"):
        with pytest.raises(BadInput, match=name):
            scenarios.run(path, save=path.with_name(name))


def test_scheme_from_file_over_tcp(path):
    path.write_text(SCENARIO.replace("replicated", "custom.py:Custom"))
    result = scenarios.run(path, transport="tcp")
    assert (result.output["bob"], result.params["scheme"]) == (EXPECTED, "custom.py:Custom")


def test_written_files_hold_no_input(path):
    files = {name: path.with_name(name) for name in ("save", "report")}
    scenarios.run(path, disclose="outputs", **files)
    files["sweep"] = path.with_name("sweep.csv")
    table = scenarios.sweep(path, over={"count": [2, 3]}, out=files["sweep"], workers=1)
    assert table.correct.tolist() == [True, True]
    for file in files.values():
        assert not re.search(rf"(?<![\w.])({'|'.join(map(str, ALICE))})\b", file.read_text())


def test_view_audit_and_estimate(path):
    view = json.dumps(scenarios.view(path, "alice").to_dict())
    assert str(ALICE[0]) in view
    path.with_suffix(".py").write_text(SOURCE.replace("90000", "10**6"))
    assert scenarios.audit(path, "bob", audit={"runs": 64, "pairs": 1}).passed
    assert scenarios.estimate(path, budget=1).to_dict()["bytes"] == scenarios.run(path).bytes


def test_each_party_reads_only_its_own_input(path, add_parties, run_parties):
    path.write_text(SCENARIO.replace('scheme = "replicated"', 'triples = "dealer"'))
    add_parties(path, ["alice", "bob"], ["dealer"])
    absent = "absent.csv"
    results = run_parties(
        path,
        {
            "alice": {"settings": {"inputs.bob": absent}},
            "bob": {"settings": {"inputs.alice": absent}},
            "dealer": {"inputs": {}},
        },
    )
    assert [results[name].output.get(name) for name in results] == [EXPECTED, EXPECTED, None]


def test_check_lists_assumptions_and_scheme_code(path, add_parties):
    path.write_text(SCENARIO.replace("replicated", "custom.py:Custom"))
    add_parties(path, ["alice", "bob"], list(scenarios.run(path).party_costs)[2:])
    preview = scenarios.party(path, "alice", check=True)
    assert "score.py:6: assume_bounds(x, 0, 90000)" in repr(preview)
    terms = preview.to_dict()["public"]
    assert str(ALICE[0]) not in str(terms)
    assert scenarios.party(path, "bob", check=True).to_dict()["public"] == terms
    path.with_name("custom.py").write_text(SCHEME + "    extra = 1\n")
    changed = scenarios.party(path, "bob", check=True).to_dict()["public"]
    assert changed["params.scheme code"] != terms["params.scheme code"]
