"""Generate Gaussian blobs as an encoded dataset."""

import numpy as np
from numpy.typing import NDArray

from protocols.dataset.dataset import Dataset
from protocols.dataset.fixed_point import Bounds, Encoding, Scale
from protocols.dataset.precision import derive_decimals


def generate_blobs(
    n: int, k: int, bounds: tuple[Bounds, ...], decimals: int | None, scale: Scale, seed: int
) -> tuple[Dataset, NDArray[np.int64]]:
    """Return `n` points inside `bounds`, assigned round-robin to `k` blobs, and their labels."""
    l = len(bounds)
    if decimals is None:  # there are no digits to keep, so the bounds alone decide
        decimals = derive_decimals([np.empty(0)] * l, bounds, scale)
    encoding = Encoding(decimals, bounds, scale)
    encoding.check_step_count()

    # Centers take distinct cells of a lattice along a few axes, so that blobs seldom overlap.
    generator = np.random.default_rng(seed)
    k, axis_count = min(k, n), min(l, 3)
    side = int((2 * k) ** (1 / axis_count)) + 1
    cells = generator.integers(side, size=(k, l))
    flat_indices = generator.choice(side**axis_count, k, replace=False)
    cells[:, :axis_count] = np.column_stack(np.unravel_index(flat_indices, (side,) * axis_count))
    centers = cells + generator.uniform(0.35, 0.65, (k, l))
    labels = np.arange(n) % k
    fractions = (generator.normal(centers[labels], 0.1) / side).clip(0, 1)
    return Dataset(np.rint(fractions * encoding.ranges).astype(np.int64), encoding), labels
