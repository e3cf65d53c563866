"""Plaintext OPTICS on exact squared integers: scikit-learn's algorithm, and the paper's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocols.optics.plan import OpticsPlan

IntArray = NDArray[np.int64]


class Ordering(NamedTuple):
    """An OPTICS result. All fields but `order` are indexed by row; no predecessor is −1."""

    order: IntArray
    reachability: IntArray
    core_distances: IntArray
    predecessor: IntArray


def compute_squared_distances(points: IntArray, row: int) -> IntArray:
    squares: IntArray = ((points - points[row]) ** 2).sum(axis=1)
    return squares


def compute_core_distances(points: IntArray, plan: OpticsPlan) -> IntArray:
    rank = plan.min_samples - 1
    core_distances = [
        np.partition(compute_squared_distances(points, row), rank)[rank]
        for row in range(len(points))
    ]
    return np.minimum(core_distances, plan.infinity)


class _Traversal:
    def __init__(self, points: IntArray, plan: OpticsPlan) -> None:
        self.points, self.core = points, compute_core_distances(points, plan)
        self.reach, self.predecessor = np.full(plan.n, plan.infinity), np.full(plan.n, -1)
        self.unvisited = np.ones(plan.n, np.bool_)
        self.order: list[int] = []

    def find_next_row(self) -> int:
        rows = np.flatnonzero(self.unvisited)
        return int(rows[self.reach[rows].argmin()])

    def visit_row(self, row: int) -> None:
        self.unvisited[row] = False
        self.order.append(row)
        candidates = np.maximum(compute_squared_distances(self.points, row), self.core[row])
        is_improved = self.unvisited & (candidates < self.reach)
        self.reach[is_improved], self.predecessor[is_improved] = candidates[is_improved], row

    def to_ordering(self) -> Ordering:
        return Ordering(np.array(self.order), self.reach, self.core, self.predecessor)


def run_optics(points: IntArray, plan: OpticsPlan) -> Ordering:
    """Run scikit-learn's algorithm: the next row has the smallest (reachability, index)."""
    traversal = _Traversal(points, plan)
    while traversal.unvisited.any():
        traversal.visit_row(traversal.find_next_row())
    return traversal.to_ordering()


def run_optics_with_queues(points: IntArray, plan: OpticsPlan, drop_border: bool) -> Ordering:
    """Run the paper's algorithm: start only at core points; unreached or dropped rows go last."""
    traversal = _Traversal(points, plan)
    for start in np.flatnonzero(traversal.core < plan.infinity):
        if traversal.unvisited[start]:
            traversal.visit_row(int(start))
        while (traversal.reach[traversal.unvisited] < plan.infinity).any():
            traversal.visit_row(traversal.find_next_row())
    kept = [
        row for row in traversal.order if traversal.core[row] < plan.infinity or not drop_border
    ]
    remaining = np.setdiff1d(np.arange(plan.n), kept)
    traversal.order = [*kept, *remaining.tolist()]
    traversal.reach[remaining], traversal.predecessor[remaining] = plan.infinity, -1
    return traversal.to_ordering()


def extract_dbscan_labels(ordering: Ordering, plan: OpticsPlan) -> IntArray:
    """Return the labels of scikit-learn's `cluster_optics_dbscan` at the cut. Noise is −1."""
    if plan.cut is None:
        cut = np.sort(ordering.core_distances)[plan.cut_rank - 1]
    else:
        cut = plan.encode_squared_distance(plan.cut)
    is_far, is_core = ordering.reachability > cut, ordering.core_distances <= cut
    labels = np.empty_like(ordering.order)
    labels[ordering.order] = (is_far & is_core)[ordering.order].cumsum() - 1
    return np.where(is_far & ~is_core, -1, labels)
