"""Output paths: what is refused before a run, and what survives a failed write."""

import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import scenarios
from actors import BadInput, Instance, Protocol
from scenarios.config.catalog import BUNDLED_CIRCUITS
from scenarios.files.output import OutputError, create_files, open_output

PROTOCOL = """
import neighbor

async def role(me, x):
    return x + neighbor.OFFSET
"""
SCENARIO = """
protocol = "mine.py:role"
[inputs]
H1 = 1
H2 = 2
[parties.H1]
address = "127.0.0.1:7001"
[parties.H2]
key = "secret-{name}.txt"
"""
LABELING = """
from actors import Instance, Protocol

async def role(me, x):
    return x

def prepare(dataset):
    return Instance({"a": len(dataset.points), "b": 0})

protocol = Protocol(role, prepare=prepare, report=lambda outputs: {"labels": [7] * outputs["a"]})
"""
POINTS = np.array([[0, 0], [0, 1], [9, 9]])


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(PROTOCOL)
    Path("neighbor.py").write_text("OFFSET = 1\n")
    Path("mine.toml").write_text(SCENARIO)
    Path("labeling.py").write_text(LABELING)
    Path("labeling.toml").write_text('protocol = "labeling.py:protocol"\ndata.file = "rows.csv"\n')
    Path("rows.csv").write_text("x,y\n1,2\n3,4\n")


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def write_text(path, text, **options):
    with open_output(Path(path), **options) as file:
        file.write(text)


def make_protocol(output, row_outputs=None):
    async def run_role(me, x):
        return x

    def prepare_instance(dataset, *, labels=True, min_samples=3):
        return Instance({"a": 1, "b": 2}, row_outputs=row_outputs)

    return Protocol(run_role, prepare=prepare_instance, report=lambda outputs: output)


@pytest.mark.parametrize("make_link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    "name", ["mine.py", "neighbor.py", "mine.toml", "H1.pem", "H1.key", "secret-H2.txt"]
)
def test_input_file_is_refused_as_output(mpclab, name, make_link):
    for party in ("H1", "H2"):
        scenarios.certs("mine.toml", party)
    original, target = Path(name).read_bytes(), "link.json" if make_link else name
    if make_link:
        make_link(name, target)
    for option in ("--save", "--report"):
        outcome = mpclab("run", "mine.toml", option, target)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        assert "is this run's" in outcome.stderr
    result = scenarios.run("mine.toml")
    for write_file in (result.save, result.report, result.on("wan").save):
        with pytest.raises(BadInput, match="is this run's"):
            write_file(target)
    assert Path(name).read_bytes() == original


def test_key_path_is_refused_before_the_key_exists(mpclab):
    assert "private key of H1" in mpclab("run", "mine.toml", "--save", "H1.key").stderr
    assert not Path("H1.key").exists()


def test_circuit_is_refused_as_output(mpclab):
    Path("less.txt").write_bytes(original := BUNDLED_CIRCUITS["less32"].read_bytes())
    outcome = mpclab("run", "yao", "--set", "circuit=less.txt", "--save", "less.txt")
    assert "params.circuit" in outcome.stderr
    assert Path("less.txt").read_bytes() == original


def test_data_file_replaced_by_option_is_still_protected(mpclab):
    Path("other.csv").write_text("x,y\n5,6\n7,8\n")
    for target in ("rows.csv", "other.csv"):
        outcome = mpclab("run", "labeling.toml", "--data", "other.csv", "--out", target)
        assert "is this run's data" in outcome.stderr


def test_result_protects_inputs_after_chdir(tmp_path, monkeypatch):
    result = scenarios.run("labeling.toml")
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(BadInput, match="this run's data"):
        result.save(tmp_path / "rows.csv")


@pytest.mark.parametrize("kind", ["", "EC ", "OPENSSH ", "ENCRYPTED "])
def test_unrelated_private_key_is_never_replaced(kind):
    Path("other").write_text(text := f"comment\n-----BEGIN {kind}PRIVATE KEY-----\n")
    with pytest.raises(BadInput, match="holds a private key"):
        scenarios.run("mine.toml", save="other")
    assert Path("other").read_text() == text


def test_module_that_is_not_yet_imported_is_never_replaced():
    with pytest.raises(BadInput, match="is Python code"):
        scenarios.run("mine.toml", save="labeling.py")


def test_failed_write_prints_result_and_writes_other_files(mpclab, monkeypatch):
    no_space = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=[no_space, None]))
    outcome = mpclab("run", "labeling.toml", "--json", "--out", "o.csv", "--save", "r.json")
    assert json.loads(outcome.stdout)["output"] == {"labels": [7, 7]}
    assert outcome.exit_code == 2
    assert outcome.stderr.endswith("cannot write o.csv: No space left on device.\n")
    assert scenarios.load("r.json").protocol


def test_error_carries_result_when_directory_is_removed_during_run():
    async def run_role(me, x):
        if me.name == "a":
            os.rmdir("results")
        return x

    os.mkdir("results")
    with pytest.raises(BadInput, match="directory does not exist") as caught:
        scenarios.run(run_role, inputs={"a": 1, "b": 2}, save="results/r.json")
    assert caught.value.result.output == {"a": 1, "b": 2}


def test_failed_write_keeps_old_content_and_leaves_no_file(monkeypatch):
    def raise_disk_error(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    names = set(os.listdir())
    monkeypatch.setattr(os, "fsync", raise_disk_error)
    with pytest.raises(OutputError, match="No space"):
        write_text("rows.csv", "new")
    with pytest.raises(OutputError, match="No space"):
        create_files({Path("new.key"): b"key"})
    assert Path("rows.csv").read_text().startswith("x,y")
    assert set(os.listdir()) == names


def test_create_files_rolls_back_and_replaces_nothing():
    with pytest.raises(OutputError, match="exists"):
        create_files({Path("first"): b"1", Path("rows.csv"): b"2"})
    assert not Path("first").exists()
    assert Path("rows.csv").read_text().startswith("x,y")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_mode_and_symlink_are_kept(mode):
    Path("target.json").touch()
    os.chmod("target.json", mode)
    os.symlink("target.json", "link.json")
    scenarios.run("mine.toml", save="link.json")
    assert os.readlink("link.json") == "target.json"
    assert get_mode("target.json") == mode
    assert scenarios.load("target.json").protocol


def test_read_only_file_is_refused():
    Path("r.json").touch(0o444)
    with pytest.raises(BadInput, match="read-only"):
        scenarios.run("mine.toml", save="r.json")


def test_named_pipe_is_written_to():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        scenarios.run("labeling.toml", out="pipe")
        assert [line.split(",")[-1] for line in reader.read().split()] == ["label", "7", "7"]
    assert Path("pipe").is_fifo()


def test_labels_file_is_private_and_may_have_long_name():
    scenarios.run("labeling.toml", out=(name := "x" * 246 + ".csv"))
    assert get_mode(name) == 0o600


@pytest.mark.parametrize("path", ["x" * 300, "rows.csv/r.json", "loop", ".", "a\0b", "no/r.json"])
def test_unusable_path_is_refused(path):
    os.symlink("loop", "loop")
    with pytest.raises(BadInput, match="cannot write") as caught:
        scenarios.run("mine.toml", save=path)
    assert caught.value.result is None


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "locked/job.toml"],
        ["show", "locked/job.toml"],
        ["run", "mine.toml", "--save", "locked/r.json"],
    ],
)
def test_unsearchable_directory_is_reported(mpclab, monkeypatch, arguments):
    def deny_access(path, *others, real_stat=os.stat, **options):
        if "locked/" in str(path):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return real_stat(path, *others, **options)

    monkeypatch.setattr(os, "stat", deny_access)
    outcome = mpclab(*arguments)
    assert outcome.exit_code == 2
    assert f"{arguments[-1]}: Permission denied" in outcome.stderr


def test_full_stdout_is_reported_after_files_are_written():
    limit_file_size = "resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))"
    script = f"import resource; from scenarios.__main__ import main; {limit_file_size}; main()"
    command = [sys.executable, "-c", script, "run", "mine.toml", "--save", "r.json"]
    with open("stdout.txt", "w") as full:
        full.seek(1 << 20)
        process = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 2
    assert process.stderr.endswith("cannot write standard output: File too large.\n")
    assert "Traceback" not in process.stderr
    assert scenarios.load("r.json").protocol


def test_declared_row_outputs_become_columns():
    protocol = make_protocol({"score": [0.5, 1, 2], "note": list("ab=")}, ("score", "note"))
    scenarios.run(protocol, data=POINTS, out="out.csv")
    rows = [line.split(",")[-2:] for line in Path("out.csv").read_text().split()]
    assert rows == [["score", "note"], ["0.5", "a"], ["1", "b"], ["2", "'="]]


def test_out_is_refused_before_run_without_row_outputs():
    with pytest.raises(BadInput, match="does not reveal") as caught:
        scenarios.run(make_protocol({}, ()), data=POINTS, out="out.csv")
    assert not hasattr(caught.value, "result")


@pytest.mark.parametrize(
    "output", [{"total": 3}, {"labels": [1]}, {"labels": 3}, {"labels": "abc"}]
)
def test_undeclared_output_without_row_labels_keeps_result(output):
    with pytest.raises(BadInput, match="was not written") as caught:
        scenarios.run(make_protocol(output), data=POINTS, out="out.csv", save="r.json")
    assert caught.value.result.output == output
    assert Path("r.json").exists()
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("option", "name"), [("--save", "secret-H2.txt"), ("--report", "H1.pem"), ("--save", "mine.py")]
)
def test_party_refuses_input_file_as_output(mpclab, option, name):
    for party in ("H1", "H2"):
        scenarios.certs("mine.toml", party)
    outcome = mpclab("party", "mine.toml", "--as", "H2", "--check", option, name)
    assert outcome.exit_code == 2
    assert f"{name} is this run's" in outcome.stderr


@pytest.mark.parametrize("name", ["labeling.py", "labeling.toml", "rows.csv"])
def test_sweep_refuses_input_file_as_output(name):
    with pytest.raises(BadInput, match="is this run's"):
        scenarios.sweep("labeling.toml", out=name)
