"""Candidate input tables for the privacy audit.

The audit keeps the pairs on which the ideal functionality gives a coalition the same output.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from protocols.optics.plan import OpticsPlan
from protocols.optics.reference import IntArray


def generate_table_pairs(
    plan: OpticsPlan, known_cells: NDArray[np.bool_]
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield pairs of (n, l) tables that are 0 wherever the mask `known_cells` is set."""
    max_values, rows = np.array(plan.input_encoding.ranges), np.arange(plan.n)[:, None]
    # Rows that differ by at most this in every column are neighbours.
    column_radius = math.isqrt(plan.encode_squared_distance(plan.cut or plan.eps) // plan.l)
    one_cluster = (
        np.minimum(column_radius, max_values) * (rows**2 % (2 * plan.n + 1)) // (2 * plan.n)
    )
    tables = [
        np.zeros(known_cells.shape, np.int64),
        max_values * (rows % 2),  # two clusters
        one_cluster,  # one cluster, in another order
        max_values * rows // plan.n,  # evenly spaced
        one_cluster // 2,
        max_values - one_cluster,
        np.minimum(one_cluster[:, ::-1], max_values),
        max_values * (rows % 2) // 2,
        max_values * rows[::-1] // plan.n,
    ]
    return itertools.combinations([np.where(known_cells, 0, table) for table in tables], 2)
