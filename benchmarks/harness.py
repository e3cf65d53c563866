"""Run a command that prints JSON, in a process of its own, and print tables of the results."""

import gc
import json
import os
import platform
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from actors.runtime.thread_pool import get_core_count

MPCLAB = [sys.executable, "-m", "scenarios"]


@dataclass(frozen=True)
class Measurement:
    document: dict[str, Any]
    process_seconds: float
    peak_megabytes: float


def measure_command(command: Sequence[object]) -> Measurement:
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    assert process.stdout is not None
    lines = process.stdout.readlines()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Measurement(json.loads(lines[-1]), time.perf_counter() - start, peak)


def measure_best_seconds(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, "gc.enable()", repeat=3, number=1, globals={"gc": gc}))


def format_set_options(**values: object) -> list[str]:
    return [f"--set={key}={json.dumps(value)}" for key, value in values.items()]


def find_span(run: dict[str, Any], path: str) -> dict[str, Any]:
    return next(span for span in run["spans"] if span["path"] == path)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Markdown, a row at a time as it is measured."""
    print(f"{platform.machine()}, {get_core_count()} cores, Python {platform.python_version()}\n")
    for row in (headings, ["---"] * len(headings)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
