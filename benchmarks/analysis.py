"""Measure the tables, the report and the saved file of k-means runs with many owners.

Each time is wall time, with CPU seconds in brackets.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
from harness import measure_command, print_table

import scenarios

TABLES = "parties operations links spans phases by_round by_message"


def time_call(function: Callable[[], object]) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    function()
    return f"{time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f})"


def measure_analysis(owners: int, directory: Path) -> list[str]:
    """In a new process, so that the times include loading pandas and matplotlib.

    A small key makes the run shorter, and changes only the sizes in its trace.
    """
    result = scenarios.run("outsourced-kmeans", n=owners, key_bits=512)
    page, saved = directory / "report.html", directory / "result.json"
    tables = time_call(lambda: [getattr(result, name) for name in TABLES.split()])
    report = time_call(lambda: result.report(page))
    save_time, load_time = (
        time_call(lambda: result.save(saved)),
        time_call(lambda: scenarios.load(saved)),
    )
    return [
        *(f"{count:,}" for count in (owners, result.messages)),
        *(tables, report, save_time, load_time),
        *(f"{file.stat().st_size / 1e6:.2f} MB" for file in (page, saved)),
    ]


@click.command(help=__doc__)
@click.argument("owners", nargs=-1, type=click.IntRange(6))
@click.option("--in-process", is_flag=True, hidden=True)
def main(owners: tuple[int, ...], in_process: bool) -> None:
    if in_process:
        with tempfile.TemporaryDirectory() as directory:
            print(json.dumps({"row": measure_analysis(owners[0], Path(directory))}))
        return
    commands = (
        [sys.executable, __file__, "--in-process", n] for n in owners or (5000, 10**4, 20_000)
    )
    headings = ["Owners", "Messages", "Tables", "Report", "Save", "Load", "Page", "Saved file"]
    print_table(headings, (measure_command(command).document["row"] for command in commands))


if __name__ == "__main__":
    main()
