"""A party's copy of the joint table, in which only its own cells are known."""

from dataclasses import replace
from typing import Any

import numpy as np

from protocols.dataset.assembly import HoldersByName, compute_id_digests, list_row_ids
from protocols.dataset.dataset import Dataset
from protocols.dataset.fixed_point import Encoding
from protocols.dataset.table import Table
from protocols.dataset.table_layout import TableLayout
from scenarios.files.data_schema import DataSpec


def build_stated_encoding(spec: DataSpec, column_count: int) -> Encoding:
    assert spec.decimals is not None
    bounds = spec.get_column_bounds(column_count) or ()
    encoding = Encoding(spec.decimals, bounds, spec.scale)
    encoding.check_step_count()
    return encoding


def embed_local_cells(
    layout: TableLayout,
    holders: HoldersByName,
    local: Table | None,
    spec: DataSpec,
    mode: Any,
    fill_value: int,
) -> Table:
    """Return the whole table: the cells of `local`, and `fill_value` in all others."""
    encoding = build_stated_encoding(spec, len(layout.columns))
    points = np.tile(np.minimum(fill_value, encoding.ranges), (len(layout.owner), 1))
    digests, ids = compute_id_digests(layout, holders), list_row_ids(layout, holders)
    dataset = Dataset(points, encoding, layout.build_partition(mode), digests, ids)
    if local is None:
        owners = np.array(list(layout.shapes))[layout.owner[:, 0]]
        keys = {"owner": owners, "row": layout.row_numbers}
        return Table(dataset, layout.columns, {}, np.arange(len(points)), keys, None, (), True)
    is_local = layout.get_cell_mask(holders)
    block = np.ix_(is_local.any(axis=1), is_local.any(axis=0))
    points[is_local] = local.dataset.points[is_local[block]]
    return replace(local, dataset=dataset, columns=layout.columns, is_partial=not is_local.all())
