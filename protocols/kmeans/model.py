"""A finished k-means job's centres and scaling, which label further rows in the clear."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from protocols import standardization
from protocols.dataset.dataset import PointArray
from protocols.dataset.fixed_point import Encoding
from protocols.kmeans import reference
from protocols.standardization import MAX_DEVIATIONS, Moments, Standardizer


@dataclass(frozen=True, eq=False)
class ClusterModel:
    encoding: Encoding
    centers: list[list[int] | None]  # None if withheld; if standardized, 0 is a column's mean
    moments: Moments | None = None

    @classmethod
    def from_output(cls, output: Mapping[str, Any], encoding: Encoding) -> "ClusterModel":
        """Return the model in the `output` of a party that gets the centres."""
        centers, moments = np.asarray(output["centers"]), output.get("moments")
        withheld = output.get("withheld", [False] * len(centers))
        if moments and any(withheld):  # `withheld_totals` opened them in the table's units
            standardizer = Standardizer(encoding, MAX_DEVIATIONS, moments.decimals)
            centers = (
                standardizer.standardize_widened_points(centers, moments) - standardizer.offset
            )
        pairs = zip(centers.tolist(), withheld, strict=True)
        return cls(encoding, [None if flag else center for center, flag in pairs], moments)

    @property
    def opened_indices(self) -> list[int]:
        return [index for index, center in enumerate(self.centers) if center is not None]

    def decode_centers(self) -> list[list[float] | None]:
        """Return the centres in the data's units, with None for each withheld one."""
        centers = self._get_opened_centers()
        decoded = iter(
            standardization.decode_points(centers, self.moments, self.encoding)
            if self.moments
            else self.encoding.decode(centers)
        )
        return [None if center is None else next(decoded) for center in self.centers]

    def label_points(self, points: PointArray) -> PointArray:
        """Return the index of the first nearest opened centre of each of the encoded `points`."""
        centers = self._get_opened_centers()
        if self.moments:
            standardizer = Standardizer(self.encoding, MAX_DEVIATIONS, self.moments.decimals)
            points = standardizer.standardize_points(points, self.moments) - standardizer.offset
        max_gap = int(np.abs(points).max()) + int(np.abs(centers).max())
        if max_gap <= math.isqrt(np.iinfo(np.int64).max // centers.shape[1]):
            nearest = reference.assign_points(points, centers)
        else:  # a squared distance may exceed int64
            exact_points = points.astype(object)
            distances = [np.square(exact_points - center).sum(axis=1) for center in centers]
            nearest = np.argmin(distances, axis=0)
        return np.array(self.opened_indices)[nearest]

    def _get_opened_centers(self) -> PointArray:
        centers = [self.centers[index] for index in self.opened_indices]
        return np.array(centers, np.int64).reshape(-1, len(self.encoding.bounds))
