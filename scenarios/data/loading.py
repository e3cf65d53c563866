"""The package's entry points. They import pandas lazily, since that outlasts a small run."""

import numpy as np

from actors.errors import BadInput
from protocols.dataset import table as tables
from protocols.dataset.assembly import assemble_table
from protocols.dataset.quantization import PointList
from protocols.dataset.table import Table
from scenarios.files.data_schema import DataSpec


def load_data(
    spec: DataSpec,
    source: object,
    *,
    n: int | None = None,
    k: int | None = None,
    l: int | None = None,
    cover: PointList = (),
    partition: str | None = None,
    join: str | None = None,
    family: str = "P",
) -> Table:
    """Encode a file, a DataFrame or an array-like; or, if `source` is None, `k` generated blobs.

    `n` takes the first rows of `source`, and `l` must equal its feature count. Derived bounds
    also contain the public points in `cover`. With `spec.files`, `source` is their paths, and
    `partition` and `join` say how they combine. Their parties are `family`1, `family`2, etc.
    """
    for name, size in {"n": n, "k": k, "l": l}.items():
        if size is not None and size < 1:
            raise BadInput(f"{name} must be at least 1, not {size}.")
    if source is None:
        if spec.columns is not None or spec.id is not None:
            raise BadInput("data.columns and data.id name a table's columns. Set data.file too.")
        return tables.generate_table(spec.encoding_settings, n or 100, k or 3, l or 2, spec.seed)
    if spec.files is None or not isinstance(source, list):
        return _load_table(source, spec, n, l, cover)

    from scenarios.data.partitions import read_holders

    paths = {f"{family}{number}": path for number, path in enumerate(source, 1)}
    holders, rules = read_holders(paths, spec, spec.build_join_rules(partition, join))
    return assemble_table(holders, rules, spec.encoding_settings, n, l, cover)


def _load_table(
    source: object, spec: DataSpec, n: int | None, l: int | None, cover: PointList
) -> Table:
    from scenarios.data.inference.columns import classify_columns
    from scenarios.data.inference.rows import check_ids_are_unique, select_rows
    from scenarios.data.readers.dispatch import read_sheet

    sheet = read_sheet(source, spec)
    selection = classify_columns(sheet, spec.id, spec.columns)
    features, ids = selection.require_features(sheet), selection.ids
    names = tuple(column.name for column in features)
    if ids and spec.id is not None:
        check_ids_are_unique(sheet, ids)
    rows, notes = select_rows(sheet, features, spec.missing, n)
    tables.check_stated_shape(sheet.name, len(rows), names, n, l)
    if ids and (repeats := (ids.cells.duplicated() & ids.cells.notna()).to_numpy()).any():
        row = int(repeats.argmax())
        notes.append(
            f"The id {ids.texts[row][:40]!r} at {sheet.locate_row(row)} repeats an earlier one. "
            "Rows with the same id count as different points."
        )
    subset = rows if len(rows) < len(sheet.cells) else slice(None)  # a slice copies nothing
    dataset, encoding_notes = tables.encode_columns(
        {column.name: column.numbers[0][subset] for column in features},
        spec.encoding_settings,
        cover,
        lambda row, index: sheet.describe_cell(rows[row], features[index].position, names[index]),
    )
    return Table(
        dataset=dataset,
        columns=names,
        skipped=selection.skipped,
        source_rows=rows,
        keys={"row": rows} | ({"id": np.array(ids.texts, object)[subset]} if ids else {}),
        labels=selection.label.cells.iloc[subset].to_numpy() if selection.label else None,
        notes=(*sheet.notes, *notes, *encoding_notes),
        is_header_inferred=sheet.is_header_inferred,
    )
