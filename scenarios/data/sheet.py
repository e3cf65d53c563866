"""The representation of cells that every reader produces."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from actors.errors import BadInput

MAX_FILE_BYTES = 2**29


@dataclass(frozen=True)
class Sheet:
    """Data rows, indexed by their numbers in the source. Columns are typed, or stripped text."""

    name: str
    cells: pd.DataFrame
    header: tuple[str, ...] | None
    format_location: Callable[[int, int | None], str]  # from a row number and a column index
    decimal_mark: str | None = None  # None if no cell has shown it
    header_fix: str | None = None  # the settings that make the first data row the header
    notes: tuple[str, ...] = ()
    declared: Mapping[int, str] = field(default_factory=dict)  # skip reasons, by column index
    empty_rows: Sequence[int] = ()  # the numbers of those below the header
    is_array: bool = False  # then no row or column is a spreadsheet artifact
    is_header_inferred: bool = False  # then the header may be a private data row

    def locate_row(self, row: int) -> str:
        """Format the location of the `row`-th data row."""
        return self.format_location(self.cells.index[row], None)

    def describe_cell(self, row: int, column: int, column_name: str) -> str:
        location = self.format_location(self.cells.index[row], column)
        return f"{self.name}, {location}, column {column_name!r}"

    def drop_rows(self, rows: list[int], note: str) -> Self:
        cells = self.cells.drop(self.cells.index[rows])
        return replace(self, cells=cells, notes=(*self.notes, note))


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadInput(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
