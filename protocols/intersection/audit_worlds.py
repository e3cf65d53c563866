"""Pairs of inputs whose intersections have one size, but whose ids overlap differently."""

from collections.abc import Collection, Iterator

import numpy as np

from protocols.dataset.partitioning import HolderInput
from protocols.intersection.reference import PlainJoin

Inputs = dict[str, HolderInput]


def generate_id_pairs(join: PlainJoin, corrupt: Collection[str]) -> Iterator[tuple[Inputs, Inputs]]:
    """All cells are zero, so that the pairs differ only in the ids of honest holders."""
    lengths = join.partition.count_rows_by_party()
    honest = [name for name in lengths if name not in corrupt]
    if not honest:
        return
    observer = next((name for name in lengths if name in corrupt), honest[0])
    all_ids = join.inputs[observer].list_ids(lengths[observer])
    matched = [all_ids[row] for row in join.local_rows[observer]]
    unmatched = sorted(set(all_ids) - set(matched))

    def build_inputs(common_ids: list[str], partial_ids: list[str]) -> Inputs:
        """All honest holders have `common_ids`, and the last one also has `partial_ids`."""
        parts = {name: join.inputs[name] for name in join.partition.parties}
        for name in honest:
            shared_ids = common_ids + (partial_ids if name == honest[-1] else [])
            unique_ids = [f"\0{name} {row}" for row in range(lengths[name])]
            parts[name] = parts[name]._replace(ids=(*shared_ids, *unique_ids)[: lengths[name]])
        return {name: x._replace(cells=np.zeros_like(x.cells)) for name, x in parts.items()}

    if unmatched:
        yield build_inputs(matched, []), build_inputs(matched, unmatched)
        yield build_inputs(matched, []), build_inputs([*unmatched, *matched][: len(matched)], [])
