"""Match rows by id in the clear, for a simulation that has every holder's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from protocols.dataset.dataset import Dataset, PointArray
from protocols.dataset.partitioning import NO_OWNER, Partition
from protocols.dataset.table import Table, check_stated_shape

RowsByParty = Mapping[str, NDArray[np.intp]]


def find_common_rows(ids: Mapping[str, Sequence[str]]) -> RowsByParty:
    """Return each party's index of every id that all have, in the first party's order."""
    indices = {name: {text: row for row, text in enumerate(ids[name])} for name in ids}
    common = list(next(iter(ids.values())))
    for rows in indices.values():
        common = [text for text in common if text in rows]
    return {name: np.array([indices[name][text] for text in common], np.intp) for name in ids}


def gather_rows(points: PointArray, partition: Partition, rows: RowsByParty) -> PointArray:
    """Return a table with each party's `rows` of its own columns, padded with zeros."""
    table = np.zeros((max(map(len, rows.values())), points.shape[1]), np.int64)
    for name, own_rows in rows.items():
        columns = partition.get_column_indices(name)
        table[: len(own_rows), columns] = points[np.ix_(own_rows, columns)]
    return table


def match_table_rows(table: Table, n: int | None) -> Table:
    """Return the rows of `table` whose ids all parties have, in the first party's order.

    Its dataset keeps the parties' unmatched inputs. With `n`, these are cut to the first `n`
    matched rows, and the first `n` other rows of each party.
    """
    dataset, notes = table.dataset, table.notes
    matched = find_common_rows(dataset.ids)
    first_rows = next(iter(matched.values()))
    check_stated_shape("the join of data.files", len(first_rows), table.columns, n, None)
    assert dataset.partition is not None
    points = gather_rows(dataset.points, dataset.partition, matched)[:n]
    if n is not None and n < len(first_rows):
        notes += (f"Took the first {n:,} of {len(first_rows):,} matched rows, because n = {n}.",)
        dataset = _truncate_inputs(dataset, matched, n)
    return replace(
        table,
        dataset=replace(dataset, points=points, input_points=dataset.points),
        source_rows=first_rows[:n],
        keys={name: values[first_rows[:n]] for name, values in table.keys.items()},
        notes=notes,
    )


def _truncate_inputs(dataset: Dataset, matched: RowsByParty, n: int) -> Dataset:
    partition, ids = dataset.partition, dataset.ids
    assert partition is not None
    kept = {
        name: np.union1d(rows[:n], np.setdiff1d(np.arange(len(ids[name])), rows)[:n])
        for name, rows in matched.items()
    }
    points, column_owners = gather_rows(dataset.points, partition, kept), partition.cell_owners[0]
    lengths = np.array([len(kept[name]) for name in partition.parties])[column_owners]
    owners = np.where(np.arange(len(points))[:, None] < lengths, column_owners, NO_OWNER)
    return replace(
        dataset,
        points=points,
        partition=replace(partition, shape=owners.shape, stated_owners=owners),
        ids={name: tuple(ids[name][row] for row in rows) for name, rows in kept.items()},
    )
