"""A longer run than the tests make. It prints one input for each distinct fault."""

import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import click

from fuzz.mutation import generate_mutations
from fuzz.targets import TARGETS, Target


def count_faults(name: str, target: Target, seed: int, seconds: float, directory: Path) -> int:
    outcomes, locations = Counter[str](), set[tuple[str, int | None]]()
    end = time.process_time() + seconds
    for content in generate_mutations(target.samples, seed):
        if time.process_time() > end:
            break
        try:
            outcomes["accepted" if target.accepts_content(content, directory) else "refused"] += 1
        except Exception as error:
            outcomes["faults"] += 1
            last = traceback.extract_tb(error.__traceback__)[-1]
            if (location := (last.filename, last.lineno)) not in locations:
                locations.add(location)
                print(f"{name}: {content!r}")
                traceback.print_exception(error, limit=-4, file=sys.stdout, chain=False)
    print(f"{name}: {outcomes.total():,} inputs, {outcomes['accepted']:,} accepted, ", end="")
    print(f"{outcomes['faults']:,} faults", flush=True)
    return outcomes["faults"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seed", default=1, help="The tests use 0.")
@click.option("--seconds", default=15.0, show_default=True, help="CPU time for each parser.")
def main(names: tuple[str, ...], seed: int, seconds: float) -> None:
    """Fuzz these parsers, or all. The exit status is 1 if any gave an error that is not ours."""
    with tempfile.TemporaryDirectory() as directory:
        faults = [
            count_faults(n, TARGETS[n], seed, seconds, Path(directory)) for n in names or TARGETS
        ]
    sys.exit(any(faults))


if __name__ == "__main__":
    main()
