"""The plaintext reference of every join of the holders' inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protocols.dataset.dataset import PointArray
from protocols.dataset.partitioning import HolderInput, Partition
from protocols.dataset.row_matching import find_common_rows, gather_rows
from protocols.intersection.id_check import sort_by_id
from protocols.intersection.id_hashes import hash_id


@dataclass(frozen=True)
class PlainJoin:
    partition: Partition
    inputs: Mapping[str, HolderInput]
    # By holder, the index in its input of each joined row. It is empty if no row moves.
    local_rows: Mapping[str, NDArray[np.intp]]

    @property
    def points(self) -> PointArray:
        table = self.partition.join_inputs(self.inputs)
        return gather_rows(table, self.partition, self.local_rows) if self.local_rows else table

    def replace_points(self, points: PointArray) -> dict[str, HolderInput]:
        """Return inputs with the same ids and unmatched rows, whose join is `points`."""
        table = self.partition.join_inputs(self.inputs) if self.local_rows else points
        for name, rows in self.local_rows.items():
            columns = self.partition.get_column_indices(name)
            table[np.ix_(rows, columns)] = points[:, columns]
        return {
            name: self.inputs[name]._replace(cells=part.cells)
            for name, part in self.partition.split_table(table).items()
        }


def join_plain_inputs(partition: Partition, inputs: Mapping[str, HolderInput]) -> PlainJoin:
    """The reference of `id_check.align_rows`."""
    holder_inputs = {name: inputs[name] for name in partition.parties}
    if len({part.id_digest for part in holder_inputs.values()}) == 1:
        return PlainJoin(partition, inputs, {})
    rows = {name: sort_by_id(part.ids) for name, part in holder_inputs.items() if part.ids}
    return PlainJoin(partition, inputs, rows)


def intersect_plain_inputs(partition: Partition, inputs: Mapping[str, HolderInput]) -> PlainJoin:
    """The reference of `private_join.intersect_rows`. It compares the ids themselves."""
    lengths = partition.count_rows_by_party()
    ids = {name: inputs[name].list_ids(length) for name, length in lengths.items()}
    rows, first = find_common_rows(ids), next(iter(ids))
    hashes = [hash_id(ids[first][row]) for row in rows[first]]
    order = np.array(sorted(range(len(hashes)), key=hashes.__getitem__), np.intp)
    return PlainJoin(partition, inputs, {name: rows[name][order] for name in rows})


def restore_row_order(values: Any, local_rows: NDArray[np.intp] | None) -> Any:
    """Return one of `values` for each joined row, in the order of a holder's input."""
    return values if local_rows is None else values[local_rows.argsort()]
