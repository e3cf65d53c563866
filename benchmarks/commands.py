"""Time the commands as a user meets them, start-up included, at a usual size and ten times it."""

import subprocess
import tempfile
import time
from collections.abc import Iterator

import click
from harness import MPCLAB, format_set_options, measure_command, print_table

from scenarios.config import catalog

# Each command, and the usual value of its {size}.
COMMANDS = {
    "--help": 0,
    "list": 0,
    "run secure-sum": 0,
    "run outsourced-kmeans --set n={size}": 500,
    "run outsourced-kmeans --set n={size} --report run.html": 500,
    "run outsourced-kmeans --set n={size} --transport tcp": 500,
    "run shared-kmeans --set n={size}": 500,
    "audit secure-sum --set audit.runs={size}": 200,
    "sweep shared-kmeans --over k=2,3 --set n=100 --repeat {size} --out {size}.csv": 2,
    "estimate outsourced-kmeans --set n={size}": 10**6,
}


def time_command(command: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        subprocess.run([*MPCLAB, *command.split()], cwd=directory, check=True, capture_output=True)
        return f"{time.perf_counter() - start:.2f} s"


def measure_commands() -> None:
    def measure_row(command: str, size: int) -> list[str]:
        sizes = [size, 10 * size] if size else [size]
        times = [time_command(command.format(size=value)) for value in sizes]
        return [f"`{command.format(size=size)}`", *times, ""][:3]

    print_table(
        ["Command", "Time", "At ten times"], (measure_row(*item) for item in COMMANDS.items())
    )


def measure_audits() -> None:
    """Every bundled audit. One that does not end as its scenario expects stops the benchmark."""
    print_table(
        ["Audit", "Time"],
        ([name, time_command(f"audit {name}")] for name in catalog.list_bundled_scenarios()),
    )


def measure_million_rows() -> None:
    def iter_rows() -> Iterator[list[str]]:
        for n in (10**5, 10**6):
            options = format_set_options(n=n, k=8, l=10, iterations=5, holders=2, triples="dealer")
            measured = measure_command([*MPCLAB, "run", "shared-kmeans", "--json", *options])
            costs = f"{measured.document['seconds']:.1f} s", str(measured.document["rounds"])
            yield [f"{n:,}", *costs, f"{measured.peak_megabytes:,.0f} MB"]

    print_table(["n", "Time", "Rounds", "Memory"], iter_rows())


PARTS = {"commands": measure_commands, "audits": measure_audits, "million": measure_million_rows}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
