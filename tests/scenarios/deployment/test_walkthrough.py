"""Run the commands of docs/network.md over loopback TLS, with a directory for each party."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from scenarios.cli import main

PAGE = (Path(__file__).parents[3] / "docs" / "network.md").read_text("utf-8")
SECTION = PAGE.partition("## Three organisations")[2].partition("\n## ")[0]
FILE_OWNERS = {"clinic.csv": "H1", "lab.csv": "H2", "insurer.csv": "H3", "new.csv": "H1"}


def find_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", SECTION, re.M | re.S)


def write_inputs(root):
    with ExitStack() as stack:

        def reserve_address(_):
            server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            return f'address = "127.0.0.1:{server.getsockname()[1]}"'

        scenario = re.sub(r'address = ".*"', reserve_address, *find_blocks("toml"))
    for party in set(FILE_OWNERS.values()):
        (root / party).mkdir()
        (root / party / "study.toml").write_text(scenario)
    tables, _, new_table = find_blocks("text")
    for block in tables, new_table:
        for name, *lines in zip(*map(str.split, block.splitlines()), strict=True):
            (root / FILE_OWNERS[name] / name).write_text("\n".join(lines))


def get_party(arguments):
    return arguments[arguments.index("--as") + 1] if "--as" in arguments else "H1"


def test_three_organisations_get_from_files_to_labelled_new_rows(tmp_path, monkeypatch):
    def run_offline(commands):
        for arguments in commands:
            monkeypatch.chdir(tmp_path / get_party(arguments))
            result = CliRunner().invoke(main, arguments)
            assert result.exit_code == 0, result.output

    write_inputs(tmp_path)
    certs, checks, parties, predictions = (
        [shlex.split(line)[1:] for line in block.splitlines()] for block in find_blocks("sh")
    )
    run_offline(certs)
    for certificate in list(tmp_path.glob("*/*.pem")):
        for directory in set(tmp_path.iterdir()) - {certificate.parent}:
            shutil.copy(certificate, directory)
    run_offline(checks)
    with ExitStack() as stack:
        processes = []
        for arguments in parties:
            command = [sys.executable, "-m", "scenarios", *arguments]
            options = {"cwd": tmp_path / get_party(arguments), "stdout": subprocess.PIPE}
            processes.append(stack.enter_context(subprocess.Popen(command, **options)))
            stack.callback(processes[-1].kill)
        outputs = [process.communicate(timeout=100)[0].decode() for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0]
    run_offline(predictions)

    expected_words = find_blocks("text")[1].split()
    for output in outputs:
        assert output.split()[: len(expected_words)] == expected_words
    assert ["Clipped 1 cell" in output for output in outputs] == [True, False, False]
    report = (tmp_path / "H2" / "lab.html").read_text("utf-8")
    assert report.index("2 clusters") < report.index('id="clusters"') < report.index('id="costs"')

    tables = {
        path.name: pd.read_csv(path).set_index("id")["label"].to_dict()
        for path in tmp_path.glob("*/*-labels.csv")
    }
    new_labels = tables.pop("new-labels.csv")
    older, younger = new_labels["p10"], new_labels["p11"]
    expected = {f"p0{number}": younger if number % 2 else older for number in range(1, 7)}
    assert older != younger
    assert list(tables.values()) == [expected] * 3
