import gzip
import json
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

import scenarios
from actors import BadInput
from scenarios.cli import main
from scenarios.config import catalog

SCHEMA = json.loads((Path(__file__).parents[3] / "docs/scenario.schema.json").read_text("utf-8"))
VALIDATOR = Draft202012Validator(SCHEMA)


def test_the_committed_schema_is_current(mpclab):
    Draft202012Validator.check_schema(SCHEMA)
    assert json.loads(mpclab("schema").stdout) == SCHEMA, "mpclab schema >docs/scenario.schema.json"


def test_every_bundled_scenario_fits_the_schema():
    for name, path in catalog.list_bundled_scenarios().items():
        errors = VALIDATOR.iter_errors(tomllib.loads(path.read_text("utf-8")))
        assert (name, [error.message for error in errors]) == (name, [])


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ('protocol = "mine.py:role"\nparams.anything = 1', True),
        ('protocol = "secure-sum"\nroles.bob = "mine.py:cheat"\nparams.greed = 1', True),
        ('protocol = "optic"', False),
        ('protocol = "optics"\nparams.iterations = 1', False),
        ('protocol = "shared-kmeans"\nparams.holders = 17', False),
        ('protocol = "yao"\nnetwork.profile = "5g"', False),
    ],
)
def test_the_schema_knows_each_protocols_parameters(text, fits):
    assert VALIDATOR.is_valid(tomllib.loads(text)) == fits


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("k = 3", "unknown key k. If it is a parameter, put it below [params]."),
        ("sead = 3", "Did you mean 'seed'?"),
        ("decimals = 3", "Did you mean 'data.decimals'?"),
        ("[params]\nseed = 3", "params.seed. It belongs at the top"),
        ("[data]\nrtt_ms = 3", "Did you mean 'network.rtt_ms'?"),
        ("[param]\nk = 3", "Did you mean 'params'?"),
        ('[network]\nprofile = "WAN"', "Did you mean 'wan'?"),
        ('[adversary]\ncorrupts = ["C"]', "[[adversary]]"),
        ('[data]\nfile = "C:\\data\\points.csv"', "with / or in single quotes"),
        ("[data]\nfile = “a.csv”", "straight quotes.\n    file = “a.csv”"),
        ("[data]\nfile = a.csv", "Put text in quotes"),
        ("[data]\nheader = True", "lower case"),
        ("[params]\nn = 1,000", "Write a number as 1000"),
        ("[params]\nk\u00a0= 1", "invisible character"),
        ("[params]\nk = 1\nk = 2", "once"),
        (f"[params]\nk = 0x{'f' * 4000}", "params.k"),
    ],
    ids=lambda value: value[:20],
)
def test_a_slip_is_named_with_its_file_and_its_fix(mpclab, tmp_path, lines, message):
    (job := tmp_path / "job.toml").write_text(f'protocol = "shared-kmeans"\n{lines}\n', "utf-8")
    done = mpclab("run", job)
    assert done.exit_code == 2
    assert str(job) in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("outsourced-kmeans", {"n": 10**9}, "10,000,000 rows"),
        ("outsourced-kmeans", {"l": 10**6}, "10,000 columns"),
        ("outsourced-kmeans", {"k": 10**6}, "1 to 4,096"),
        ("outsourced-kmeans", {"n": 10**7}, "owners are too many"),
        ("outsourced-kmeans", {"key_bits": 10**6}, "256 to 8,192"),
        ("shared-kmeans", {"n": 4096, "k": 4096, "l": 300}, "too large together"),
        ("shared-kmeans", {"n": 10**7, "k": 4096}, "too large together"),
        ("shared-kmeans", {"holders": 17}, "2 to 16"),
        ("optics", {"n": 10**7}, "at most 100,000"),
        ("yao", {"batch": 10**9}, "1 to 1,000,000"),
        ("secure-sum", {"inputs": {f"p{i}": 1 for i in range(10_001)}}, "at most 10,000"),
    ],
)
def test_a_limit_is_refused_before_the_rows_are_made(monkeypatch, name, params, message):
    load = scenarios.data.load_data

    def load_little(*arguments, n, **options):
        assert n <= 500
        return load(*arguments, n=n, **options)

    monkeypatch.setattr("scenarios.data.load_data", load_little)
    with pytest.raises(BadInput, match=message):
        scenarios.run(name, **params)


@pytest.mark.parametrize("name", ["outsourced-kmeans", "outsourced-kmeans-paper", "shared-kmeans"])
def test_a_job_that_would_exhaust_the_memory_is_refused(monkeypatch, name):
    memory = type("Memory", (), {"total": 10**7})
    monkeypatch.setattr("psutil.virtual_memory", memory)
    with pytest.raises(BadInput, match="of memory"):
        scenarios.view(name, "H1" if "shared" in name else "C", n=200, k=200, l=100)


def test_a_gzip_bomb_is_no_circuit(tmp_path):
    (bomb := tmp_path / "circuit.gz").write_bytes(gzip.compress(b"\n" * (2 << 20)))
    with pytest.raises(BadInput, match="50 times its size"):
        scenarios.run("yao", circuit=bomb)


def test_a_circuit_saved_by_a_windows_shell(tmp_path):
    (circuit := tmp_path / "and.txt").write_text("1 3\n2 1 1\n1 1\n2 1 0 1 2 AND\n", "utf-16")
    assert scenarios.run("yao", circuit=circuit, inputs=[1, 1]).output["values"] == ["0x1"]


@pytest.mark.parametrize("command", ["run", "show", "sweep", "certs"])
def test_the_shell_completes_a_scenario(command):
    words = {"COMP_WORDS": f"mpclab {command} secure-s", "COMP_CWORD": "2"}
    environment = {"_MPCLAB_COMPLETE": "bash_complete", **words}
    done = CliRunner().invoke(main, env=environment, prog_name="mpclab")
    assert done.stdout == "plain,secure-sum\n"


def test_the_version(mpclab):
    assert mpclab("--version").stdout == f"mpclab, version {version('mpclab')}\n"


@pytest.mark.parametrize("batch", [1e6, "1,000,000"])
def test_an_integer_in_another_spelling_is_spelled_out(batch):
    with pytest.raises(BadInput, match=r"digits alone: 1000000\.$"):
        scenarios.run("yao", batch=batch)


@pytest.mark.parametrize("key", ["data.file", "roles.C"])
def test_a_tilde_that_names_no_user_is_part_of_the_name(key):
    with pytest.raises(BadInput, match="~absent"):
        scenarios.run("outsourced-kmeans", settings={key: "~absent.py"})
