"""The command as a shell runs it: in a process of its own, with real streams and signals."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

MPCLAB = [sys.executable, "-m", "scenarios"]
NOISY = """
import atexit, os, subprocess, sys
print("at import")
atexit.register(print, "at exit")

async def role(me, x):
    print("from a role")
    os.write(1, b"from native code\\n")
    subprocess.run([sys.executable, "-S", "-c", "print('from a child')"])
    return x
"""
STALLING = """
import pathlib, subprocess, sys
from scenarios.files.output import open_output

def stall():
    child = subprocess.Popen([sys.executable, "-c", "input()"], start_new_session=True)
    with open_output(pathlib.Path("out.csv")) as file:
        file.write("half")
        print(child.pid, flush=True)
        while True:
            pass
"""


def write_job(directory, code):
    (directory / "mine.py").write_text(code)
    (directory / "job.toml").write_text('protocol = "mine.py:role"\n[inputs]\na = 1\nb = 2\n')
    return directory / "job.toml"


def test_protocol_output_does_not_corrupt_json(tmp_path):
    command = [*MPCLAB, "run", write_job(tmp_path, NOISY), "--json"]
    completed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(completed.stdout)["output"] == {"a": 1, "b": 2}
    for arguments in ("at import", "at exit", "from a role", "from native code", "from a child"):
        assert arguments in completed.stderr


def test_closed_pipe_exits_silently_with_status_zero():
    reader, writer = os.pipe()
    os.close(reader)
    completed = subprocess.run([*MPCLAB, "list"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (completed.returncode, completed.stderr) == (0, b"")


def test_ascii_console_gets_transliterated_text():
    command = [*MPCLAB, "view", "secure-sum", "--corrupt", "alice"]
    text = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert b"< bob" in text


@pytest.mark.skipif(os.name != "posix", reason="signals are sent differently")
def test_sigint_leaves_no_traceback_child_or_temporary_file(tmp_path, request):
    command = [*MPCLAB, "view", write_job(tmp_path, f"{STALLING}\nstall()"), "--corrupt", "a"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))  # may be SIG_IGN
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as run:
        child = psutil.Process(int(run.stdout.readline()))
        run.send_signal(signal.SIGINT)
        assert (run.wait(), run.stderr.read()) == (130, "Interrupted.\n")
        while is_alive(child):  # its input is still open, so only a signal can have ended it
            time.sleep(0.01)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.toml", "mine.py"]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_help_imports_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "scenarios", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "click" in imports
    assert not {"numpy", "trio", "pandas", "rich"} & set(imports)
