"""Notes on a k-means result that need the whole table, so that only a simulation gives them."""

from collections.abc import Iterator

import numpy as np

from protocols.dataset.dataset import PointArray
from protocols.kmeans import reference


def diagnose_centers(centers: PointArray, next_centers: PointArray) -> Iterator[str]:
    """`next_centers` are those of one more iteration. No note identifies a centre."""
    if len(np.unique(centers, axis=0)) < len(centers):
        yield "Some centres are equal, so there are fewer than k clusters. Lower k, or change init."
    if (centers != next_centers).any():
        yield "k-means has not converged: one more iteration would move a centre. Raise iterations."


def diagnose_lloyd(points: PointArray, final_centers: PointArray) -> Iterator[str]:
    return diagnose_centers(final_centers, reference.run_lloyd(points, final_centers, 1))
