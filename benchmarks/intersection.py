"""Time `join = "intersection"` on three files with text ids, and check it against pandas."""

import functools
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from harness import MPCLAB, format_set_options, measure_command, print_table

HOLDER_COUNT = 3


def write_files(directory: Path, id_count: int) -> list[Path]:
    """Give each holder one column, and a random sample of 80% of the ids."""
    generator, paths = np.random.default_rng(0), []
    for holder in range(HOLDER_COUNT):
        ids = [
            f"patient-{number}" for number in generator.permutation(id_count * 5 // 4)[:id_count]
        ]
        paths.append(directory / f"{holder}.csv")
        frame = pd.DataFrame({"id": ids, f"x{holder}": generator.integers(0, 1000, id_count)})
        frame.to_csv(paths[-1], index=False)
    return paths


def measure_join(id_count: int, scheme: str, triples: str) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        paths = write_files(Path(directory), id_count)
        options = {"k": 2, "iterations": 1, "init": "random", "scheme": scheme, "triples": triples}
        options |= {"partition": "columns", "join": "intersection"}
        options["data.files"] = list(map(str, paths))
        command = [*MPCLAB, "run", "shared-kmeans", "--json", *format_set_options(**options)]
        measured = measure_command(command)
        expected_count = len(functools.reduce(pd.merge, map(pd.read_csv, paths)))
    costs = measured.document
    assert (costs["correct"], costs["output"]["matched_count"]) == (True, expected_count)
    return [
        *(f"{id_count:,}", f"{expected_count:,}", f"{costs['seconds']:.1f} s"),
        *(f"{costs['bytes'] / 1e6:,.0f} MB", f"{costs['rounds']:,}"),
        f"{measured.peak_megabytes:,.0f} MB",
    ]


@click.command()
@click.argument("id_counts", type=int, nargs=-1)
@click.option("--scheme", default="additive")
@click.option("--triples", default="dealer")
def main(id_counts: tuple[int, ...], scheme: str, triples: str) -> None:
    """Join ID_COUNTS ids from each holder, and run one iteration of k-means on the matches."""
    rows = (measure_join(count, scheme, triples) for count in id_counts or (10_000, 100_000))
    print_table(["Ids each", "Matched", "Time", "Bytes", "Rounds", "Peak memory"], rows)


if __name__ == "__main__":
    main()
