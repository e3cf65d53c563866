import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors import BadInput
from protocols.crypto.paillier import PrivateKey
from scenarios.config import catalog
from scenarios.config.scenario import parse_setting

QUICK = ["--set", "key_bits=256", "--set", "iterations=2"]
REDUCED_SIZES = {
    "optics": "n=12",
    "optics-paper": "n=8",
    "outsourced-kmeans": "n=60",
    "outsourced-kmeans-paper": "key_bits=512",
    "outsourced-optics": "n=12",
    "shared-kmeans": "n=60",
}
SCENARIO = """
protocol = "outsourced-kmeans"  # café
[params]
k = 2
init = [0, 2]
[data]
file = "points.csv"
"""


@pytest.fixture
def working_directory(tmp_path):
    (tmp_path / "points.csv").write_text("x,[red]y,label\n0,1,1\n1,1,1\n10,-3,2\n11,-4,2\n")
    (tmp_path / "job.toml").write_text(SCENARIO, encoding="utf-8")
    return tmp_path


def test_the_json_document_is_complete_and_adds_up(mpclab, working_directory):
    completed = mpclab(
        "run", working_directory / "job.toml", *QUICK, "--set", "network.rtt_ms=100", "--json"
    )
    run = json.loads(completed.stdout)
    assert completed.exit_code == 0
    assert "iteration 2 of 2" in completed.stderr
    assert run["output"] == {"centers": [[0.5, 1], [10.5, -3.5]]}
    assert run["correct"] is True
    assert {"n": 4, "k": 2, "l": 2, "owners": 4}.items() <= run["params"].items()
    assert run["data"]["columns"] == ["x", "[red]y"]
    assert run["parties"]["DO"]["count"] == 4
    for direction in ("sent", "received"):
        assert sum(party[direction] for party in run["parties"].values()) == run["bytes"]
    assert sum(span["bytes"] for span in run["spans"] if "/" not in span["path"]) == run["bytes"]
    assert run["network_seconds"] == pytest.approx(0.05 * run["rounds"])
    assert run["predicted_seconds"] > run["network_seconds"]


def test_text_summary_has_output_and_costs(mpclab, working_directory):
    text = mpclab("run", working_directory / "job.toml", *QUICK, "--set", "seed=1").stdout
    for expected in ("[red]y", "10.5", "Correct", "DO × 4", "argmin", "Skipped: label"):
        assert expected in text
    assert text.count("Unfit for real secrets") == 2


def test_output_beyond_tolerance_is_exit_1(mpclab, working_directory):
    (working_directory / "wrong.py").write_text(
        "from actors import Protocol\n"
        "async def echo(me, x): return x\n"
        "protocol = Protocol(echo, ideal=lambda inputs: 1)\n"
    )
    path = working_directory / "wrong.toml"
    path.write_text('protocol = "wrong.py:protocol"\n[inputs]\na = 1.0\nb = 1.25\n')
    assert mpclab("run", path, "--set", "expect.tolerance=0.25").exit_code == 0
    completed = mpclab("run", path, "--set", "expect.tolerance=0.2")
    assert (completed.exit_code, "WRONG" in completed.stdout) == (1, True)


def test_an_exception_in_a_party_is_exit_3(mpclab, working_directory, monkeypatch):
    monkeypatch.setattr(PrivateKey, "generate", lambda *_: 1 / 0)
    completed = mpclab("run", working_directory / "job.toml", "--set", "upload=paillier")
    assert completed.exit_code == 3
    assert completed.stderr.index("Traceback") < completed.stderr.index(
        "C raised ZeroDivisionError"
    )


def test_data_on_the_command_line_is_relative_to_the_caller_and_drops_n(
    mpclab, working_directory, monkeypatch
):
    monkeypatch.chdir(working_directory)
    completed = mpclab(
        "run", "outsourced-kmeans", "--data", "points.csv", "--set", "k=1", *QUICK, "--json"
    )
    assert json.loads(completed.stdout)["output"] == {"centers": [[5.5, -1.25]]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_scenario_with_windows_encoding_loads(mpclab, working_directory, encoding):
    (working_directory / "job.toml").write_text(SCENARIO, encoding=encoding, newline="\r\n")
    assert mpclab("run", working_directory / "job.toml", *QUICK).exit_code == 0


@pytest.mark.parametrize("name", catalog.list_bundled_scenarios())
def test_every_bundled_scenario_is_listed_and_runs_from_a_copy(mpclab, name, tmp_path):
    assert name in mpclab("list").stdout.split()
    (copy := tmp_path / "copy.toml").write_text(mpclab("show", name).stdout, encoding="utf-8")
    options = ["--set", REDUCED_SIZES[name]] if name in REDUCED_SIZES else []
    assert json.loads(mpclab("run", copy, *options, "--json").stdout)["correct"] is True


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("k=0", "params.k = 0 is not allowed. Give an integer from 1"),
        ("k=2.5", "params.k = 2.5 is not allowed"),
        ("k=true", "params.k = True is not allowed"),
        ("k=5", "k = 5 is more than the 4 rows"),
        ("k=3", "init has 2 entries"),
        ("iteration=3", "Did you mean 'iterations'?"),
        ("decimals=3", "Did you mean 'data.decimals'?"),
        ("data.decimal=3", "Did you mean 'decimals'?"),
        ("data.decimals=9", "decimals = 7"),
        ("data.bounds=[0,5]", "outside the bounds"),
        ("data.file=absent.csv", "absent.csv"),
        ("init=[0,4]", "init names row 4"),
        ("init=[0,-1]", "init names row -1"),
        ("init=[0,[1,1]]", "all row numbers, or all points"),
        ("init=[[0,0],[nan,1]]", "init point 1"),
        ("init=[0,", "not TOML"),
        ("init=first", '"random"'),
        ("owners=5", "Set owners from 1 to 4"),
        ("key_bits=1023", "an even integer"),
        ("seed=-1", "seed = -1"),
        ("protocol=outsourced_kmeans", "Did you mean 'outsourced-kmeans'?"),
        ("network.profile=5g", '"lan" or'),
        ("network.latency_ms=nan", "network.latency_ms"),
        ('network.links=[{between=["C","ASS"]}]', "Did you mean 'AS'?"),
        ('network.links=[{between=["C","AS"],rtt=1}]', "network.links[0].rtt"),
        ("netwrok.profile=lan", "Did you mean 'network'?"),
        ("protocol.name=1", "not a table"),
        ("k", "KEY=VALUE"),
    ],
)
def test_bad_input_is_exit_2_before_any_key_is_made(
    mpclab, working_directory, monkeypatch, setting, message
):
    monkeypatch.delattr(PrivateKey, "generate")
    options = ["--set", "upload=paillier", "--set", setting, "--json"]
    completed = mpclab("run", working_directory / "job.toml", *options)
    assert (completed.exit_code, completed.stdout) == (2, "")
    assert message in completed.stderr


@pytest.mark.parametrize("cell", ["NaN", "inf", ""])
def test_non_numeric_cell_error_names_cell(mpclab, working_directory, cell):
    (working_directory / "points.csv").write_text(f"x,y\n0,1\n1,{cell}\n2,3\n4,5\n")
    completed = mpclab("run", working_directory / "job.toml")
    assert completed.exit_code == 2
    assert "line 3" in completed.stderr
    assert "'y'" in completed.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"protocol = ", "not valid TOML"),
        (b"", "protocol is missing"),
        (b"a=" + b"[" * 5000, "nested"),
    ],
    ids=["cut", "empty", "deep"],
)
def test_invalid_scenario_error_names_file(mpclab, working_directory, text, message):
    (working_directory / "job.toml").write_bytes(text)
    completed = mpclab("run", working_directory / "job.toml")
    assert completed.exit_code == 2
    assert "job.toml" in completed.stderr
    assert message in completed.stderr


def test_a_ring_above_64_bits_names_the_decimals_that_fit(
    mpclab,
):
    arguments = ["--set", "l=40", "--set", "data.bounds=[0,1000]", "--set", "data.decimals=6"]
    assert "Set data.decimals = 5" in mpclab("run", "outsourced-kmeans", *arguments).stderr


@given(st.text() | st.text("k=.[]{}\"',01e-\n").map("k={}".format))
def test_any_setting_parses_or_raises_bad_input(text):
    try:
        outcome = parse_setting(text)[0]
    except BadInput as error:
        outcome = str(error)
    assert outcome.startswith("--set ") or outcome == text.partition("=")[0].strip()


@given(st.integers() | st.booleans() | st.lists(st.lists(st.integers())) | st.just("k-means++"))
def test_a_setting_keeps_its_value(value):
    assert parse_setting(f"a.b={json.dumps(value)}") == ("a.b", value)
