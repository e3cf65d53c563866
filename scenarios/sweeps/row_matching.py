"""Match the rows of a stored table to the cells of the sweep that resumes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from actors import BadInput, RunFailed
from scenarios.sweeps import result_rows
from scenarios.sweeps.grid import SweepCell
from scenarios.sweeps.identifiers import (
    HashKey,
    KeyRing,
    hash_public_settings,
    matches_unkeyed_input_hash,
    parse_cell_id,
)
from scenarios.sweeps.table_format import TextRow, format_value


@dataclass
class RowMatches:
    rows: dict[SweepCell, TextRow] = field(default_factory=dict)
    foreign_count: int = 0  # rows of another sweep
    unverified_count: int = 0  # rows that matched by their columns, not by `cell`


def match_rows(
    stored: Sequence[TextRow],
    cells: Sequence[SweepCell],
    swept_columns: Sequence[str],
    key_ring: KeyRing,
) -> RowMatches:
    """Match by `cell`. If another release or another user's key made that, match by columns."""
    ids = [parse_cell_id(row["cell"]) for row in stored]
    keys = {key_id: key_ring.recover_key(key_id) for key_id in {pair[0] for pair in ids if pair}}
    by_id = {cell.compute_id(key): cell for key in keys.values() if key for cell in cells}
    index = _CoordinateIndex(cells, swept_columns)
    matches = RowMatches()
    for row, parsed_id in zip(stored, ids, strict=True):
        key = keys[parsed_id[0]] if parsed_id else None
        cell = by_id.get(row["cell"])
        if cell is None and (
            key is None or row[result_rows.VERSION_COLUMN] != result_rows.get_version()
        ):
            candidate = index.find_cell(row)
            if candidate and candidate not in matches.rows and _is_consistent(row, candidate, key):
                cell = candidate
                matches.unverified_count += 1
        if cell is None:
            matches.foreign_count += 1
        else:
            matches.rows[cell] = _renumber_placeholders(row, cell)
    return matches


class _CoordinateIndex:
    """Find a cell from a row's columns, in which a swept value may be a placeholder."""

    def __init__(self, cells: Sequence[SweepCell], swept_columns: Sequence[str]) -> None:
        self._columns = ["scenario", *swept_columns, "repeat"]
        self._cells: dict[tuple[str, ...], SweepCell] = {}
        self._withheld_values: dict[tuple[str, str], str] = {}  # (column, placeholder) -> text
        for cell in cells:
            values = result_rows.get_coordinates(cell)
            texts = {column: format_value(values.get(column)) for column in self._columns}
            self._cells[tuple(texts.values())] = cell
            for key in cell.values:
                column = result_rows.get_column_name(key)
                self._withheld_values[column, result_rows.format_placeholder(cell, key)] = texts[
                    column
                ]

    def find_cell(self, row: TextRow) -> SweepCell | None:
        fields = [(column, row.get(column, "")) for column in self._columns]
        return self._cells.get(tuple(self._withheld_values.get(pair, pair[1]) for pair in fields))


def _is_consistent(row: Mapping[str, str], cell: SweepCell, key: HashKey | None) -> bool:
    """Compare the public settings, the stated parameters and, where possible, the inputs."""
    parsed_id = parse_cell_id(row["cell"])
    if parsed_id and parsed_id[1] != hash_public_settings(cell.scenario):
        return False
    if not row["input_hash"]:  # the stored cell failed before it had inputs
        return True
    try:
        prepared = cell.prepare_job()
    except (BadInput, RunFailed):
        return True  # this release refuses the job, and the stored row remains its only result
    spec = prepared.scenario.spec
    swept = set(map(result_rows.get_column_name, cell.values))
    for name, value in spec.params.items():
        column = result_rows.get_column_name(name)
        if column not in swept and row.get(column, "") not in ("", format_value(value)):
            return False
    if row["rounds"] and bool(row["network_seconds"]) != bool(spec.network):
        return False
    if parsed_id is None:
        return matches_unkeyed_input_hash(prepared, row["input_hash"])
    return key is None or row["input_hash"] == key.compute_input_hash(prepared)


def _renumber_placeholders(row: TextRow, cell: SweepCell) -> TextRow:
    """Values that were added to an axis may have shifted the positions."""
    renumbered = dict(row)
    for key in cell.values:
        column = result_rows.get_column_name(key)
        if row.get(column, "").startswith(result_rows.PLACEHOLDER_PREFIX):
            renumbered[column] = result_rows.format_placeholder(cell, key)
    return renumbered
