"""Read each holder's file by itself, with every check that needs no other party's.

`protocols.dataset` then checks the holders' schemas against each other, and combines their cells.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from actors.errors import BadInput, format_suggestion
from protocols.dataset.table_layout import FileSchema, Holder, JoinRules, fold_name, pack_mask
from scenarios.data.inference import columns as inference
from scenarios.data.inference.columns import ColumnSelection, SheetColumn, build_columns
from scenarios.data.inference.layout import is_row_index
from scenarios.data.inference.numerals import EMPTY_TOKENS
from scenarios.data.inference.rows import check_ids_are_unique, describe_invalid_cell, select_rows
from scenarios.data.readers.dispatch import read_sheet
from scenarios.data.sheet import Sheet
from scenarios.files.data_schema import DataSpec
from scenarios.files.paths import check_distinct_files


def read_holders(
    paths: Mapping[str, Path], spec: DataSpec, rules: JoinRules
) -> tuple[dict[str, Holder], JoinRules]:
    """Read the files of a simulation. Return the holders, and `rules` with only named columns."""
    check_distinct_files(list(paths.values()))
    sheets = {name: read_sheet(path, spec) for name, path in paths.items()}
    rules = resolve_column_positions(sheets, rules)
    holders = {name: read_holder(name, sheet, rules) for name, sheet in sheets.items()}
    if rules.is_joined_by_ids and all(holder.ids is None for holder in holders.values()):
        _check_no_column_is_id(list(sheets.values()), rules)
    return holders, rules


def resolve_column_positions(sheets: dict[str, Sheet], rules: JoinRules) -> JoinRules:
    """Replace each position in data.columns, which counts through `sheets`, by a name."""
    keys = rules.columns or ()
    positions = [key for key in keys if isinstance(key, int)]
    if not positions:
        return rules
    names = [_qualify_name(name, c, rules) for name in sheets for c in build_columns(sheets[name])]
    if (last := max(positions)) >= len(names):
        raise BadInput(f"data.columns: there are columns 0 to {len(names) - 1}, not {last}.")
    return replace(rules, columns=tuple(names[k] if isinstance(k, int) else k for k in keys))


def read_holder(name: str, sheet: Sheet, rules: JoinRules, max_rows: int | None = None) -> Holder:
    """Select and check the features of party `name`. `max_rows` applies to a partition by rows."""
    selection = inference.classify_columns(sheet, rules.id_column)
    _check_ids(sheet, selection, rules)
    features, ids = _select_features(name, sheet, selection, rules), selection.ids
    has_ids = rules.is_joined_by_ids and ids is not None

    def check_skipped_columns(feature_names: Set[str]) -> None:
        """Name the bad cell in a column that is text here, but a feature in another file."""
        unused_names = feature_names - {column.folded_name for column in features}
        if rules.partition != "columns":
            unused = [c for c in selection.columns if c.heading and c.folded_name in unused_names]
            _check_cells(sheet, unused, rules)

    if rules.partition == "rows" or rules.is_intersection:
        rows, notes = select_rows(sheet, features, rules.missing, max_rows)
        row_numbers = sheet.cells.index[rows]
    else:
        _check_cells(sheet, features, rules)
        blank_rows = np.array(() if has_ids else sheet.empty_rows, int)  # they count by position
        row_numbers = sheet.cells.index.union(pd.Index(blank_rows))
        rows, notes = sheet.cells.index.get_indexer(row_numbers), []
    is_held = np.array([column.numbers[1][rows] & (rows >= 0) for column in features], bool).T
    skipped = selection.skipped
    counters = [key for key in skipped if skipped[key] == inference.COUNTS_ROWS]
    shape = FileSchema(
        len(rows),
        tuple(_qualify_name(name, column, rules) for column in features),
        held_cells=pack_mask(is_held),
        filled_rows=pack_mask(rows >= 0),
        has_ids=has_ids,
        row_counters=tuple(counters) if rules.partition == "rows" and not rules.columns else (),
    )
    if rules.columns:
        skipped = {c.name: inference.NOT_SELECTED for c in selection.features} | skipped
    return Holder(
        shape=shape,
        file_name=sheet.name,
        header=sheet.header or (),
        is_header_inferred=sheet.is_header_inferred,
        features={column.name: column.numbers[0][rows] for column in features},
        source_rows=rows,
        ids=np.array([*ids.texts, ""], object)[rows] if ids else None,
        labels=selection.label.cells.iloc[rows].to_numpy() if selection.label else None,
        skipped=skipped,
        notes=(*sheet.notes, *notes),
        format_location=lambda row, index: sheet.format_location(
            row_numbers[row], None if index is None else features[index].position
        ),
        check_skipped_columns=check_skipped_columns,
    )


def _qualify_name(holder: str, column: SheetColumn, rules: JoinRules) -> str:
    return f"{holder}.{column.name}" if rules.is_prefixed and not column.heading else column.name


def _raise_undeclared_id(sheet: Sheet, column: SheetColumn, partition: str) -> NoReturn:
    key = json.dumps(column.heading or column.position, ensure_ascii=False)
    alternative = "list the features in data.columns"
    if partition != "rows":
        alternative = 'and row i is the same record in every file, set join = "position"'
    raise BadInput(
        f"{sheet.name}: column {key} seems to name the rows. If it does, set data.id = {key} and "
        f"give every file that column. If it does not, {alternative}."
    )


def _check_ids(sheet: Sheet, selection: ColumnSelection, rules: JoinRules) -> None:
    if selection.ids:
        check_ids_are_unique(sheet, selection.ids)
    elif rules.is_joined_by_ids and (join := rules.join):
        raise BadInput(f'join = "{join}", but {sheet.name} has no id column. Name it in data.id.')
    elif not rules.columns and (rules.is_joined_by_ids or rules.partition == "rows"):
        for column in selection.columns:
            if column.has_id_name:
                _raise_undeclared_id(sheet, column, rules.partition)


def _select_features(
    name: str, sheet: Sheet, selection: ColumnSelection, rules: JoinRules
) -> list[SheetColumn]:
    if keys := rules.columns:
        by_name = {column.folded_name: column for column in selection.columns}
        by_name |= {fold_name(f"{name}.{c.name}"): c for c in selection.columns if not c.heading}
        features = [by_name[fold_name(key)] for key in keys if fold_name(key) in by_name]
        absent = [str(key) for key in keys if fold_name(key) not in by_name]
        if absent and (rules.partition == "rows" or not features):
            hint = format_suggestion(absent[0], (column.name for column in selection.columns))
            raise BadInput(f"data.columns: {sheet.name} has no column {absent[0]!r}. {hint}")
    elif rules.partition == "cells":
        numeric = set(selection.features)
        features = [c for c in selection.columns if c in numeric or _is_sparse(c, selection)]
    else:
        features = selection.require_features(sheet)
    declared_ids = [selection.ids] if rules.id_column is not None else []
    use_counts = Counter([*features, *declared_ids])
    heading_counts = Counter(map(fold_name, sheet.header or ()))
    for column in features:
        if use_counts[column] > 1:
            raise BadInput(f"data.columns and data.id may name {column.name!r} only once.")
        if heading_counts[column.folded_name] > 1:
            raise BadInput(f"{sheet.name} has several columns {column.name!r}. Rename one.")
    return features


def _is_sparse(column: SheetColumn, selection: ColumnSelection) -> bool:
    """A column with gaps can look empty or like a row counter, since others hold the rest."""
    reason = selection.skipped.get(column.name)
    return reason in ("empty", inference.COUNTS_ROWS) and not column.numbers[1].all()


def _check_cells(sheet: Sheet, columns: list[SheetColumn], rules: JoinRules) -> None:
    if rules.missing == "drop":
        return
    for column in columns:
        for row in np.flatnonzero(~column.numbers[1]).tolist():
            if rules.partition != "cells" or column.texts[row].casefold() not in EMPTY_TOKENS:
                raise BadInput(describe_invalid_cell(sheet, row, [column]))


def _check_no_column_is_id(sheets: list[Sheet], rules: JoinRules) -> None:
    """Refuse a join by position if a column that all `sheets` have seems to identify the rows."""
    selected = set(map(fold_name, rules.columns or ()))
    by_name = [{c.folded_name: c for c in build_columns(sheet)} for sheet in sheets]
    for name, column in by_name[0].items():
        copies = [columns[name] for columns in by_name if name in columns]
        is_candidate = column.heading is not None and name not in selected
        if is_candidate and len(copies) == len(sheets) and _is_likely_id(copies):
            _raise_undeclared_id(sheets[0], column, rules.partition)


def _is_likely_id(copies: Sequence[SheetColumn]) -> bool:
    """Whether a column that every file has is named like an id, or distinguishes most rows."""
    first = copies[0]
    if first.has_id_name:
        return True
    is_unnamed = not first.heading or first.heading.startswith("Unnamed: ")
    is_default_index = is_unnamed and all(is_row_index(copy.texts) for copy in copies)
    if is_default_index or inference.LABEL_NAME.fullmatch(first.name):
        return False
    values = [
        {text for text in copy.texts if text.casefold() not in EMPTY_TOKENS} for copy in copies
    ]
    if first.heading and not first.get_skip_reason():
        values = [set.intersection(*values)]  # disjoint values are two features with one name
    return all(2 * len(distinct) > len(first.texts) for distinct in values)
