"""Checks on the paths of input files."""

import os
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from actors.errors import BadInput


def check_distinct_files(paths: Sequence[Path]) -> None:
    """Raise `BadInput` if two of `paths` are one file, also through a link."""
    for first, second in combinations(filter(os.path.exists, paths), 2):
        if first.samefile(second):
            raise BadInput(
                f"data.files names the same file twice, as {first} and {second}. "
                "Give each holder its own."
            )
