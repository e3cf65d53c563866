"""Combine the parts of the holders that this process has into one encoded table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protocols.dataset.partitioning import compute_digest
from protocols.dataset.quantization import PointList
from protocols.dataset.row_matching import match_table_rows
from protocols.dataset.table import EncodingSettings, Table, check_stated_shape, encode_columns
from protocols.dataset.table_layout import Holder, JoinRules, TableLayout, build_layout, fold_name

HoldersByName = Mapping[str, Holder]
MAX_EXACT_FLOAT = 2**53


def assemble_table(
    holders: HoldersByName,
    rules: JoinRules,
    settings: EncodingSettings,
    n: int | None,
    l: int | None,
    cover: PointList,
) -> Table:
    """Return the partitioned table of a simulation, which has all `holders`."""
    layout = build_layout({name: holder.shape for name, holder in holders.items()}, rules, holders)
    ids = list_row_ids(layout, holders)
    needs_matching = rules.is_intersection or len(set(ids.values())) > 1
    table = encode_local_cells(layout, holders, settings, None if needs_matching else n, l, cover)
    layout = replace(layout, owner=layout.owner[table.source_rows])
    dataset = replace(
        table.dataset,
        partition=layout.build_partition(rules.partition),
        id_digests=compute_id_digests(layout, holders),
        ids=ids if needs_matching else {},
    )
    notes = _describe_shared_id(holders) if layout.is_stacked else []
    if not (layout.is_stacked or rules.join or layout.has_id_check):
        notes = [
            'Rows were matched by position. Between parties, set data.id or join = "position".'
        ]
    table = replace(table, dataset=dataset, notes=(*notes, *table.notes))
    return match_table_rows(table, n) if needs_matching else table


def encode_local_cells(
    layout: TableLayout,
    holders: HoldersByName,
    settings: EncodingSettings,
    n: int | None = None,
    l: int | None = None,
    cover: PointList = (),
) -> Table:
    """Return the rows and columns in which `holders` own a cell. Other cells are arbitrary."""
    is_local = layout.get_cell_mask(holders)
    rows, columns = np.flatnonzero(is_local.any(axis=1)), np.flatnonzero(is_local.any(axis=0))
    titles, first = tuple(layout.columns[index] for index in columns), next(iter(holders.values()))
    source_name = "data.files" if len(holders) > 1 else first.file_name
    check_stated_shape(source_name, len(rows), titles, n, l)
    notes = [*_list_file_notes(holders), *layout.notes]
    if n is not None and n < len(rows):
        notes.append(f"Took the first {n:,} of {len(rows):,} rows, because n = {n}.")
        rows = rows[:n]
    owner, shape_rows = layout.owner[np.ix_(rows, columns)], layout.shape_rows[rows]

    pieces: dict[str, list[tuple[NDArray[np.intp], NDArray[Any]]]] = {x: [] for x in titles}
    indices = {fold_name(title): index for index, title in enumerate(titles)}
    skipped: dict[str, str] = {}
    sources: dict[int, dict[int, tuple[Holder, int]]] = {}  # by column, then by owner
    for number, (name, shape) in enumerate(layout.shapes.items()):
        if (holder := holders.get(name)) is None:
            continue
        unused = dict(holder.skipped)
        for feature, (feature_name, values) in enumerate(holder.features.items()):
            index = indices.get(fold_name(shape.columns[feature]))
            if index is not None and len(owned := np.flatnonzero(owner[:, index] == number)):
                pieces[titles[index]].append((owned, values[shape_rows[owned]]))
                sources.setdefault(index, {})[number] = holder, feature
                unused.pop(feature_name, None)
        skipped |= unused

    def describe_cell(row: int, column: int) -> str:
        if owner[row, column] not in sources[column]:  # it repeats the column's first local cell
            row = int(pieces[titles[column]][0][0][0])
        holder, feature = sources[column][owner[row, column]]
        location = holder.format_location(int(shape_rows[row]), feature)
        suffix = f" of {holder.file_name}" if len(holders) > 1 else ""
        return f"{source_name}, {location}{suffix}, column {titles[column]!r}"

    merged = {title: _merge_pieces(pieces[title], len(rows)) for title in titles}
    bounds = settings.get_bounds(len(layout.columns))
    local_bounds = bounds and tuple(bounds[index] for index in columns)
    settings = replace(settings, get_bounds=lambda _: local_bounds)
    cell_mask = is_local[np.ix_(rows, columns)]
    dataset, encoding_notes = encode_columns(merged, settings, cover, describe_cell, cell_mask)
    return Table(
        dataset=dataset,
        columns=titles,
        skipped=skipped,
        source_rows=np.arange(len(rows)),
        keys=_build_keys(layout, holders, rows),
        labels=first.labels[rows] if len(layout.shapes) == 1 and first.labels is not None else None,
        notes=(*notes, *encoding_notes),
        is_header_inferred=any(holder.is_header_inferred for holder in holders.values()),
    )


def compute_id_digests(layout: TableLayout, holders: HoldersByName) -> dict[str, bytes]:
    """Hash what the holders compare inside the protocol: ids, and unannounced column names."""
    if not layout.has_id_check:
        return {}
    digests = {}
    for name, holder in holders.items():
        ids = holder.ids.tolist() if holder.ids is not None and holder.shape.has_ids else []
        names = [feature.casefold() for feature in holder.features] if layout.is_anonymous else []
        digests[name] = compute_digest([ids, names])
    return digests


def list_row_ids(layout: TableLayout, holders: HoldersByName) -> dict[str, tuple[str, ...]]:
    """Return the ids of each of `holders`, if the protocol may reorder their rows."""
    if not layout.is_reorderable:
        return {}
    return {name: tuple(holder.ids) for name, holder in holders.items() if holder.ids is not None}


def _merge_pieces(
    pieces: list[tuple[NDArray[np.intp], NDArray[Any]]], row_count: int
) -> NDArray[Any]:
    """Scatter (rows, values) pairs, as objects if a common float dtype would round an integer."""
    dtype = np.result_type(*(values for _, values in pieces))
    integers = (values for _, values in pieces if values.dtype.kind in "iu")
    if dtype.kind == "f" and any(max(-int(x.min()), x.max()) > MAX_EXACT_FLOAT for x in integers):
        dtype = np.dtype(object)
    merged = np.full(row_count, pieces[0][1][:1].astype(dtype)[0], dtype)
    for rows, values in pieces:
        merged[rows] = values
    return merged


def _build_keys(
    layout: TableLayout, holders: HoldersByName, rows: NDArray[np.intp]
) -> dict[str, NDArray[Any]]:
    files, ids = np.full(len(rows), "", object), np.full(len(rows), "", object)
    numbers = layout.row_numbers[rows]
    for number, name in reversed(list(enumerate(layout.shapes))):
        if (holder := holders.get(name)) is None:
            continue
        is_own = (layout.owner[rows] == number).any(axis=1)
        shape_rows = layout.shape_rows[rows[is_own]]
        if layout.is_stacked or layout.is_reorderable:
            files[is_own], numbers[is_own] = holder.file_name, holder.source_rows[shape_rows]
        if holder.ids is not None:
            ids[is_own] = holder.ids[shape_rows]
    keys = {"file": files} if layout.is_stacked and len(holders) > 1 else {}
    has_ids = any(holder.ids is not None for holder in holders.values())
    return keys | {"row": numbers} | ({"id": ids} if has_ids else {})


def _list_file_notes(holders: HoldersByName) -> list[str]:
    return [
        f"{holder.file_name}: {note}" if len(holders) > 1 else note
        for holder in holders.values()
        for note in holder.notes
    ]


def _describe_shared_id(holders: HoldersByName) -> list[str]:
    """Note an id that two holders have. It is no error, since both may number rows from 1."""
    files: dict[str, str] = {}
    for holder in holders.values():
        for text in () if holder.ids is None else holder.ids:
            if files.setdefault(text, holder.file_name) != holder.file_name:
                return [
                    f"The id {text[:40]!r} is in both {files[text]} and {holder.file_name}. "
                    "Rows with the same id count as different points."
                ]
    return []
