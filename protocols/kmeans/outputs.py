"""The outputs besides the centres: computed on secret arrays, opened, and in the clear."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors import BadInput, Party
from protocols.arrays import assume_bounds, find_marked_rows, mark_minimum, step
from protocols.dataset.dataset import PointArray
from protocols.dataset.fixed_point import Encoding
from protocols.intersection.reference import restore_row_order
from protocols.kmeans import lloyd, reference
from protocols.kmeans.lloyd import SharedTable
from protocols.kmeans.plan import KMeansPlan
from protocols.sharing.schemes.shared_array import MAX_RING_BITS

LabelRows = Mapping[str, NDArray[np.intp]]  # the rows whose labels each party gets
SecretResult = dict[str, Any]  # secret arrays by name
_MAX_INT64 = (1 << 63) - 1


@dataclass(frozen=True)
class OutputOptions:
    labels: bool = False
    sizes: bool = False
    inertia: bool = False
    moved: bool = False

    @property
    def needs_assignment(self) -> bool:
        return self.labels or self.sizes or self.inertia


def check_inertia_range(inertia_bits: int, encoding: Encoding) -> None:
    """Refuse a job whose inertia could overflow or underflow a float in the data's units."""
    unit = Fraction(100) ** -encoding.decimals
    if unit < sys.float_info.min or unit * 2**inertia_bits > sys.float_info.max:
        raise BadInput(
            f"at data.decimals = {encoding.decimals} the inertia, a sum of squares, may lie "
            "outside the range of a float (1e-308 to 1e308). Express the data in another unit, "
            'or set data.scale = "bounds" with data.decimals = 6.'
        )


def compute_plain_outputs(
    options: OutputOptions, points: PointArray, centers: PointArray
) -> dict[str, Any]:
    """Return `centers`, and those of the labels, sizes and inertia that `options` selects."""
    output: dict[str, Any] = {"centers": centers}
    if options.labels or options.sizes:
        labels = reference.assign_points(points, centers)
    if options.sizes:
        output["sizes"] = np.bincount(labels, minlength=len(centers))
    if options.inertia:
        output["inertia"] = reference.compute_inertia(points, centers)
    if options.labels:
        output["labels"] = labels
    return output


async def assign_rows(
    me: Party,
    table: SharedTable,
    plan: KMeansPlan,
    center_sets: Sequence[Any],
    options: OutputOptions,
) -> list[SecretResult]:
    """Assign all rows to each of `center_sets`, and return what `options` or several starts need.

    "relative_inertia" is the inertia less the sum of |x|² over all rows, modulo 2^64.
    """
    needs_inertia = options.inertia or len(center_sets) > 1
    is_needed = {
        "sizes": options.sizes,
        "relative_inertia": needs_inertia,
        "labels": options.labels,
    }
    if not (names := [name for name in is_needed if is_needed[name]]):
        return [{} for _ in center_sets]

    def assign_block(points: Any, centers: Any) -> list[Any]:
        with step("assignment"):
            members = lloyd.assign_points(points, centers, plan.max_distance)
            sums, counts = lloyd.sum_clusters(points, members)
            inertia = (centers * (counts * centers - 2 * sums)).sum()
            arrays = {
                "sizes": counts[:, 0],
                "relative_inertia": assume_bounds(inertia, -_MAX_INT64 - 1, _MAX_INT64),
                "labels": find_marked_rows(members),
            }
        return [arrays[name] for name in names]

    ring_bits = MAX_RING_BITS if needs_inertia else plan.count_bits + 1
    results = await table.map_blocks(me, assign_block, center_sets, ring_bits)
    return [
        {
            name: np.concatenate(parts) if name == "labels" else lloyd.add_arrays(parts)
            for name, parts in zip(names, zip(*blocks, strict=True), strict=True)
        }
        for blocks in results
    ]


def select_best_start(results: Sequence[SecretResult], plan: KMeansPlan) -> SecretResult:
    """Return the first of `results` with the least inertia. Its index stays secret."""
    if len(results) == 1:
        return results[0]
    inertias = np.stack([result["relative_inertia"] for result in results])[:, None]
    inertias = assume_bounds(inertias, -plan.max_inertia, plan.max_inertia)
    is_best = mark_minimum(inertias, max_gap=plan.max_inertia).T

    def select_array(arrays: Any) -> Any:
        selected = (is_best @ arrays.reshape(len(arrays), -1)).reshape(arrays.shape[1:])
        low, high = arrays.bounds
        return assume_bounds(selected, max(low, -_MAX_INT64), min(high, _MAX_INT64))

    return {name: select_array(np.stack([item[name] for item in results])) for name in results[0]}


def compute_inertia(table: SharedTable, plan: KMeansPlan, result: SecretResult) -> tuple[Any, int]:
    """Return the inertia of `result` less an offset that makes it fit int64, and the offset."""
    offset = max(0, plan.max_inertia - _MAX_INT64)
    with step("output"):
        square_sums = [(block * block).sum() for block in table.blocks]
    inertia = lloyd.add_arrays([result["relative_inertia"], *square_sums, -offset])
    return assume_bounds(inertia, -offset, plan.max_inertia - offset), offset


async def reveal_outputs(
    me: Party,
    table: SharedTable,
    plan: KMeansPlan,
    result: SecretResult,
    options: OutputOptions,
    receivers: Sequence[str],
    label_rows: LabelRows,
) -> dict[str, Any] | None:
    """Open `result` to `receivers`, and to each party in `label_rows` only its own labels.

    If `result` has the secret bit "is_inertia_withheld" and it is set, the inertia is None.
    """
    common = {name: result[name] for name in result if name not in ("relative_inertia", "labels")}
    if options.inertia:
        common["inertia"], offset = compute_inertia(table, plan, result)
        if "is_inertia_withheld" in result:
            with step("output"):
                common["inertia"] = common["inertia"] * ~result["is_inertia_withheld"]
    label_requests = [(result["labels"][rows], party) for party, rows in label_rows.items()]
    output, *labels = await table.session.reveal_each(me, [(common, receivers), *label_requests])
    if output is None:
        return None
    is_inertia_withheld = output.pop("is_inertia_withheld", False)
    if options.inertia:
        output["inertia"] = None if is_inertia_withheld else output["inertia"] + offset
    if me.name in label_rows:
        own_labels = labels[list(label_rows).index(me.name)]
        output["labels"] = restore_row_order(own_labels, table.local_rows)
    return dict(output)
