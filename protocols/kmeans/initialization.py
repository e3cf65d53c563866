"""The initial centres, and greedy k-means++ on secret arrays (Arthur and Vassilvitskii, 2007).

The random fractions are public. The first row follows from them alone, and the later rows stay
secret. `reference.select_kmeans_pp_rows` is the plaintext reference.
"""

from typing import Any

import numpy as np

from actors import Party
from protocols.arrays import assume_bounds, mark_minimum, step, to_secret
from protocols.kmeans.lloyd import SharedTable
from protocols.kmeans.plan import KMeansPlan, Start
from protocols.kmeans.reference import FRACTION_BITS


async def compute_initial_centers(me: Party, table: SharedTable, plan: KMeansPlan) -> list[Any]:
    """Return the (k, l) initial centres of each of `plan.starts`, which share their rounds."""
    points = table.join_blocks()
    sampler = _RowSampler(plan, points)
    center_sets = [
        to_secret(start.points) if start.points is not None else sampler.select_rows(start)
        for start in plan.starts
    ]
    await table.session.prepare_multipliers(me, *center_sets)
    return center_sets


class _RowSampler:
    """Draws rows of `points`, with weights from their coarse coordinates."""

    def __init__(self, plan: KMeansPlan, points: Any) -> None:
        self.plan, self.points, self.coarse_plan = plan, points, plan.coarse_plan
        with step("weights"):
            self.coarse_points = points >> plan.coarse_shift if plan.coarse_shift else points
            self.norms = (self.coarse_points * self.coarse_points).sum(axis=1)

    def select_rows(self, start: Start) -> Any:
        centers = [self.points[start.rows]]
        if start.fractions is None:
            return centers[0]
        with step("weights"):
            weights = self._compute_distances(self.coarse_points[start.rows])[0]
        for fractions in start.fractions:
            with step("draw"):
                marks = self._mark_candidates(weights, fractions)
                coarse_candidates = _select_rows(marks, self.coarse_points)
                candidates = coarse_candidates
                if self.plan.coarse_shift:
                    candidates = _select_rows(marks, self.points)
            with step("weights"):
                new_weights = np.minimum(self._compute_distances(coarse_candidates), weights)
                is_best = mark_minimum(new_weights.sum(axis=1, keepdims=True)).T
                weights = _select_rows(is_best, new_weights)[0]
                centers.append(_select_rows(is_best, candidates))
        return np.concatenate(centers)

    def _compute_distances(self, centers: Any) -> Any:
        """Return the squared distance from each of the coarse `centers` to each coarse point."""
        center_norms = (centers * centers).sum(axis=1, keepdims=True)
        distances = center_norms - 2 * (centers @ self.coarse_points.T) + self.norms
        return assume_bounds(distances, 0, self.coarse_plan.max_distance)

    def _mark_candidates(self, weights: Any, fractions: Any) -> Any:
        """Mark, for each of `fractions`, the first row whose running weight exceeds that fraction.

        If all weights are 0, the last row is marked.
        """
        running, shift = np.cumsum(weights), self.plan.total_weight_shift
        thresholds = (running[-1] >> shift) * fractions[:, None]
        is_exceeded = thresholds < running[:-1] << FRACTION_BITS - shift
        edge = np.ones((len(fractions), 1), np.bool_)
        return np.diff(np.hstack([~edge, is_exceeded, edge]))


def _select_rows(marks: Any, rows: Any) -> Any:
    """Return one of `rows` for each one-hot row of `marks`."""
    return assume_bounds(marks @ rows, *rows.bounds)
