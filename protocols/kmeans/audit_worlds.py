"""Pairs of different tables that are built to give the same centres.

The audit checks each pair against the ideal functionality, and drops those whose outputs differ.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from protocols.crypto.bits import BoolArray
from protocols.dataset.dataset import PointArray
from protocols.kmeans.plan import KMeansPlan


def get_cluster_positions(plan: KMeansPlan) -> PointArray:
    """Return a distinct point for each cluster, (k, l)."""
    if (points := plan.starts[0].points) is not None:
        return points
    return np.outer(2 * np.arange(plan.k) + 1, plan.ranges) // (2 * plan.k)


def generate_table_pairs(
    plan: KMeansPlan, is_known: BoolArray
) -> Iterator[tuple[PointArray, PointArray]]:
    """Yield pairs of tables that agree in the cells `is_known`, which the coalition holds."""
    # This pair serves coalitions that get no output.
    yield np.zeros(is_known.shape, np.int64), np.where(is_known, 0, plan.ranges)

    has_unknown_cell = ~is_known.all(axis=0)
    positions, labels = get_cluster_positions(plan) * has_unknown_cell, np.arange(plan.n) % plan.k
    is_movable, start = np.array(~is_known[:, has_unknown_cell].any(axis=1)), plan.starts[0]
    is_movable[start.rows] = False
    if start.fractions is None:
        labels[start.rows] = range(len(start.rows))

    def build_perturbed(labels: PointArray, is_fixed: BoolArray = is_known) -> PointArray:
        return _perturb_cells(plan, positions[labels], labels, is_fixed)

    for cluster in range(min(plan.k, 8)):
        yield positions[labels], build_perturbed(np.where(is_movable, cluster, labels))
    yield positions[labels], build_perturbed(labels)
    movable_rows = np.flatnonzero(is_movable)
    for row in movable_rows[:16]:  # one row alone changes its cluster
        yield positions[labels], positions[(labels + (np.arange(plan.n) == row)) % plan.k]
    # These also keep the inertia: it comes from another cluster, or two rows are swapped.
    for row, other_row in itertools.islice(itertools.combinations(movable_rows, 2), 16):
        if labels[row] != labels[other_row]:
            swapped = labels.copy()
            swapped[[row, other_row]] = labels[[other_row, row]]
            first, second = (
                build_perturbed(labels, is_known | (labels != label)[:, None])
                for label in labels[[row, other_row]]
            )
            yield from [(first, second), (positions[labels], positions[swapped])]


def _perturb_cells(
    plan: KMeansPlan, table: PointArray, labels: PointArray, is_fixed: BoolArray
) -> PointArray:
    """Move two free cells of each cluster and column apart, in place. That keeps their mean."""
    for cluster, column in np.ndindex(plan.k, plan.l):
        rows = np.flatnonzero((labels == cluster) & ~is_fixed[:, column])[-2:]
        if len(rows) == 2:
            value, max_value = table[rows[0], column], plan.ranges[column]
            offset = min(max_value // (8 * plan.k), value, max_value - value)
            table[rows, column] += [offset, -offset]
    return table
