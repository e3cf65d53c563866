"""Reconstruct the clusters from S's view of the paper form, without the key."""

import numpy as np

from actors.view import View
from protocols.optics.reference import IntArray


def clusters_seen_by(view: View, min_samples: int) -> IntArray:
    """Return the labels that C gets at cut = eps if border points are kept, from S's `view`."""
    (adjacency,) = view.values("neighbours")
    is_core = adjacency.sum(axis=1) >= min_samples
    labels = np.full(len(adjacency), -1)
    for start in np.flatnonzero(is_core):
        frontier, label = (np.arange(len(adjacency)) == start) & (labels < 0), labels.max() + 1
        while frontier.any():
            labels[frontier] = label
            frontier = adjacency[frontier & is_core].any(axis=0) & (labels < 0)
    return labels
