"""A sweep's rows, and the CSV file that receives them as they finish."""

import csv
import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import filelock

from actors import BadInput
from scenarios.files.output import OutputError, append_text, open_output
from scenarios.sweeps import result_rows
from scenarios.sweeps.grid import SweepCell
from scenarios.sweeps.identifiers import KeyRing
from scenarios.sweeps.row_matching import RowMatches, match_rows
from scenarios.sweeps.table_format import USE_ANOTHER_FILE, TextRow, format_value, read_table

if TYPE_CHECKING:
    from scenarios.sweeps.sweep_frame import SweepFrame


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device, which cannot be resumed, locked or rewritten."""
    return str(path) in ("/dev/stdout", "/dev/stderr") or (path.exists() and not path.is_file())


@contextmanager
def lock_table(path: Path) -> Iterator[None]:
    """Exclude other sweeps from `path`. The table is replaced on writing, so lock a sibling."""
    target = Path(os.path.realpath(path))
    name_hash = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    lock_path = target.with_name(f".mpclab-{name_hash}.lock")
    lock = filelock.FileLock(lock_path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BadInput(
            f"another sweep is writing {path}. Wait for it to end, or name another file."
        ) from None
    except OSError as error:
        raise OutputError(f"cannot lock {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # before the release: filelock rejects a lock on an unlinked file
            lock_path.unlink()
        lock.release()


class ResultStore:
    """Rows are kept as the text that the file has, so that resuming changes none of them."""

    def __init__(
        self, path: Path | None, cells: Sequence[SweepCell], keys: Iterable[str], *, private: bool
    ) -> None:
        self._path, self._cells, self._private = path, cells, private
        self._is_incremental = path is not None and not is_stream(path)
        self._swept_columns = list(map(result_rows.get_column_name, keys))
        self._rows: dict[SweepCell, TextRow] = {}
        self._full_errors: dict[SweepCell, str] = {}
        self._trailing_columns = [result_rows.VERSION_COLUMN, *result_rows.TRAILING_COLUMNS]
        self._leading_columns = [
            "scenario",
            *self._swept_columns,
            "repeat",
            *result_rows.METRIC_COLUMNS,
            *result_rows.PHASE_COLUMNS,
        ]
        self._is_appendable = False  # whether the file has these columns and ends with a whole row

    @property
    def missing_cells(self) -> list[SweepCell]:
        return [cell for cell in self._cells if cell not in self._rows]

    def load_rows(self, key_ring: KeyRing) -> RowMatches:
        """Adopt the rows of an existing file, or refuse it if any is of another sweep."""
        if not (self._path and self._is_incremental and self._path.exists()):
            return RowMatches()
        header, stored = read_table(self._path)
        matches = match_rows(stored, self._cells, self._swept_columns, key_ring)
        if matches.foreign_count:
            raise BadInput(
                f"{self._path} has {matches.foreign_count:,} rows of a different sweep: the "
                f"scenarios, settings, data or code are not these. {USE_ANOTHER_FILE}"
            )
        self._add_columns(header)
        self._rows = dict(matches.rows)
        return matches

    def add_row(self, cell: SweepCell, outcome: result_rows.CellOutcome) -> None:
        """A failed write is retried with the next row, and finally by `write_file`."""
        row = self._rows[cell] = {name: format_value(value) for name, value in outcome.row.items()}
        if outcome.full_error:
            self._full_errors[cell] = outcome.full_error
        self._add_columns(row)
        if not (self._path and self._is_incremental):
            return
        try:
            if self._is_appendable:
                self._create_writer(line := io.StringIO()).writerow(row)
                append_text(self._path, line.getvalue())
            else:
                self.write_file()
        except OutputError:
            self._is_appendable = False

    def write_file(self) -> None:
        """Write the whole table, in the order of the grid."""
        if self._path:
            with open_output(self._path, private=self._private) as file:
                self._write_table(file)
        self._is_appendable = True

    def build_redacted_frame(self) -> "SweepFrame":
        """Return the table as the file has it."""
        import pandas as pd

        from scenarios.sweeps.sweep_frame import SweepFrame

        self._write_table(text := io.StringIO())
        text.seek(0)
        dtypes = {"error": "str", result_rows.VERSION_COLUMN: "str"}
        return SweepFrame(pd.read_csv(text, keep_default_na=False, na_values=[""], dtype=dtypes))

    def build_frame(self) -> "SweepFrame":
        """Return the table with the swept values as given, and this call's errors in full."""
        import pandas as pd

        frame = self.build_redacted_frame()
        coordinates = pd.DataFrame(map(result_rows.get_coordinates, self._cells))
        frame[coordinates.columns] = coordinates  # lists as lists, and text with no escaping quote
        full_errors = pd.Series(map(self._full_errors.get, self._cells), dtype="str")
        frame["error"] = full_errors.fillna(frame["error"])
        return frame

    def _create_writer(self, file: TextIO) -> "csv.DictWriter[str]":
        return csv.DictWriter(file, [*self._leading_columns, *self._trailing_columns])

    def _write_table(self, file: TextIO) -> None:
        writer = self._create_writer(file)
        writer.writeheader()
        writer.writerows(self._rows[cell] for cell in self._cells if cell in self._rows)

    def _add_columns(self, names: Iterable[str]) -> None:
        existing = {*self._leading_columns, *self._trailing_columns}
        if added := [name for name in names if name not in existing]:
            self._leading_columns += added
            self._is_appendable = False
