"""Local post-processing of C's output: distances in the data's units, and cluster labels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actors import Outputs
from protocols.optics.plan import OpticsPlan
from protocols.optics.reference import IntArray, Ordering, extract_dbscan_labels
from protocols.standardization import Moments, decode_moments

OUTPUTS = Outputs(per_row=("labels",))


class StandardizedResult(NamedTuple):
    """C's result under data.scale = "standard"."""

    result: Ordering | IntArray
    moments: Moments


OpticsResult = Ordering | IntArray | StandardizedResult


def attach_moments(result: Ordering | IntArray, moments: Moments | None) -> OpticsResult:
    return result if moments is None else StandardizedResult(result, moments)


def format_report(outputs: Mapping[str, OpticsResult], *, plan: OpticsPlan) -> dict[str, Any]:
    return format_result(outputs["C"], plan, np.arange(plan.n))


def format_result(result: OpticsResult, plan: OpticsPlan, present_rows: IntArray) -> dict[str, Any]:
    """Return `result`, an ordering or labels of `present_rows`, as lists over all `plan.n` rows.

    An absent row is noise, at infinite distances, and comes last in the ordering.
    """

    def expand_rows(values: NDArray[Any], absent_value: float) -> list[Any]:
        expanded = np.full(plan.n, absent_value, values.dtype)
        expanded[present_rows] = values
        return list(expanded.tolist())

    if isinstance(result, StandardizedResult):
        moments = decode_moments(result.moments, plan.input_encoding)
        return format_result(result.result, plan, present_rows) | moments
    if not isinstance(result, Ordering):
        return {"labels": expand_rows(result, -1)}
    reach = _decode_distances(result.reachability, plan)
    labels = (
        _extract_xi_labels(result, reach, plan)
        if plan.cut is None
        else extract_dbscan_labels(result, plan)
    )
    absent_rows = np.setdiff1d(np.arange(plan.n), present_rows)
    return {
        "ordering": np.concatenate([present_rows[result.order], absent_rows]).tolist(),
        "reachability": expand_rows(reach, np.inf),
        "core_distances": expand_rows(_decode_distances(result.core_distances, plan), np.inf),
        "predecessor": expand_rows(np.append(present_rows, -1)[result.predecessor], -1),
        "labels": expand_rows(labels, -1),
    }


def _decode_distances(squared_distances: IntArray, plan: OpticsPlan) -> NDArray[np.float64]:
    decimals = plan.encoding.decimals
    roots = np.sqrt(squared_distances) / 10.0 ** max(0, decimals) * 10.0 ** max(0, -decimals)
    return np.where(squared_distances < plan.infinity, roots, np.inf)


def _extract_xi_labels(
    ordering: Ordering, reach: NDArray[np.float64], plan: OpticsPlan
) -> IntArray:
    from sklearn.cluster import cluster_optics_xi

    with np.errstate(divide="ignore"):  # duplicates are at distance 0
        labels, _ = cluster_optics_xi(
            reachability=reach,
            predecessor=ordering.predecessor,
            ordering=ordering.order,
            min_samples=plan.min_samples,
            xi=plan.xi,
        )
    return np.asarray(labels, np.int64)
