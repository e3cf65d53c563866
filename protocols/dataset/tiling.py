"""Split rows, and pairs of rows, into chunks of bounded size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Block = tuple[NDArray[np.intp], NDArray[np.intp]]  # row and column indices


@dataclass(frozen=True)
class Tile:
    """A square of the table of all pairs, on or above its diagonal."""

    rows: range
    columns: range

    @property
    def pairs(self) -> tuple[NDArray[np.intp], ...]:
        """The (row, column) offsets in the tile whose row index is below the column index."""
        return np.nonzero(np.less.outer(self.rows, self.columns))


def split_rows(n: int, max_rows: int) -> list[slice]:
    """Split `n` rows into the fewest slices of at most `max_rows`, of nearly equal length."""
    size = -(-n // -(-n // max(1, max_rows)))
    return [slice(start, start + size) for start in range(0, n, size)]
