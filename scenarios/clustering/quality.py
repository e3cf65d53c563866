"""Score a clustering. Noise counts as one more cluster, as in scikit-learn's examples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scenarios.data import Table

MAX_SILHOUETTE_ROWS = 20_000  # the silhouette takes quadratic time
SCORE_NAMES = ("silhouette", "f1", "adjusted_rand")


def compute_quality_scores(table: Table, labels: Sequence[int]) -> dict[str, float | None]:
    """Return the silhouette and, if `table` has labels, pairwise F1 and adjusted Rand index."""
    from sklearn import metrics, preprocessing

    points: Any = table.dataset.points
    if table.dataset.encoding.scale == "standard":  # the protocol measured in these units
        points = preprocessing.StandardScaler().fit_transform(points)
    has_silhouette = 1 < len(set(labels)) < len(points) <= MAX_SILHOUETTE_ROWS
    scores = {
        "silhouette": float(metrics.silhouette_score(points, labels)) if has_silhouette else None
    }
    if table.labels is not None:
        classes = np.asarray(table.labels, str)
        (_, false_positives), (false_negatives, true_positives) = metrics.pair_confusion_matrix(
            classes, labels
        ).tolist()
        errors = false_positives + false_negatives
        scores["f1"] = 2 * true_positives / (2 * true_positives + errors) if errors else 1.0
        scores["adjusted_rand"] = float(metrics.adjusted_rand_score(classes, labels))
    return scores
