"""An encoded table, and the public part of it from which a job is planned."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protocols.dataset.fixed_point import Encoding
from protocols.dataset.partitioning import HolderInput, Partition

PointArray = NDArray[np.int64]


@dataclass(frozen=True)
class TableSchema:
    """All that is public about a table: its encoding, its shape and who holds each cell."""

    encoding: Encoding
    partition: Partition

    @property
    def row_count(self) -> int:
        return self.partition.shape[0]

    @property
    def column_count(self) -> int:
        return self.partition.shape[1]


@dataclass(frozen=True)
class Dataset:
    """Encoded points, one in each row."""

    points: PointArray
    encoding: Encoding
    partition: Partition | None = None  # if the table was joined from several parties' files
    id_digests: Mapping[str, bytes] = field(default_factory=dict)  # by party, for the id check
    ids: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by party, to reorder rows
    # The cells of `partition`, if `points` is the result of matching the parties' rows by `ids`.
    input_points: PointArray | None = None

    @property
    def row_count(self) -> int:
        return len(self.points)

    def create_input(self, partition: Partition, party: str) -> Any:
        """Return the input of `party`."""
        points = self.points if self.input_points is None else self.input_points
        if partition.mode is None:
            return points[partition.get_row_slice(party)]
        cells = points[partition.get_cell_mask([party])]
        return HolderInput(cells, self.id_digests.get(party), self.ids.get(party))
