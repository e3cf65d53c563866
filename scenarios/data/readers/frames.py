"""Read sources whose cells have types: DataFrames, arrays, and .npy and Parquet files."""

import math
from dataclasses import replace
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from actors.errors import BadInput
from protocols.dataset.limits import check_shape
from scenarios.data.inference.columns import find_id_indices
from scenarios.data.inference.dialect import infer_decimal_mark
from scenarios.data.inference.layout import SAMPLE_ROWS
from scenarios.data.sheet import Sheet, check_size
from scenarios.files.data_schema import DataSpec


def read_memory(source: object, spec: DataSpec) -> Sheet:
    """Read a DataFrame, a Series, an array, a SciPy sparse matrix or a nested list."""
    if isinstance(source, pd.Series | pd.DataFrame):
        frame = source.to_frame() if isinstance(source, pd.Series) else source
        sheet = build_sheet("The DataFrame", frame.reset_index(drop=True), spec)
        return replace(sheet, format_location=lambda row, _: f"index {frame.index[row]}")
    if hasattr(source, "toarray") and hasattr(source, "shape"):
        check_shape("The sparse matrix", source.shape[0], math.prod(source.shape[1:]))
        source = source.toarray()
    # As objects, a list's large integers and float32s keep their spellings.
    array = np.asanyarray(source, dtype=None if hasattr(source, "__array__") else object)
    return replace(_read_ndarray("The array", array, spec), is_array=not array.dtype.names)


def read_npy(path: Path, spec: DataSpec) -> Sheet:
    # Mapping neither unpickles, nor allocates the shape that the file declares.
    return _read_ndarray(str(path), np.lib.format.open_memmap(path, mode="r"), spec)


def read_parquet(path: Path, spec: DataSpec) -> Sheet:
    import pyarrow.parquet as pq

    name, metadata = str(path), pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    value_count = sum(chunk.num_values for chunk in chunks)  # a list cell has several values
    width = max(metadata.num_columns, 1)
    check_shape(name, max(metadata.num_rows, value_count // width), width)
    fixed_size = metadata.num_rows * sum(column.length or 0 for column in metadata.schema)
    stored_size = sum(chunk.total_uncompressed_size for chunk in chunks)
    check_size(f"{name}, unpacked,", max(fixed_size, stored_size))
    # As a dictionary, a long repeated string is stored once until `build_sheet` checks the size.
    paths = [column.path for column in metadata.schema]
    table = pq.ParquetFile(path, read_dictionary=paths, page_checksum_verification=True).read()
    # An index is a column, as in a CSV, and integers stay exact beside a null.
    frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True, date_as_object=False)
    fields = metadata.schema.to_arrow_schema()
    texts = [field.name for field in fields if field.type in ("string", "large_string")]
    return build_sheet(name, frame.astype(dict.fromkeys(texts, object)), spec)


def build_sheet(name: str, frame: pd.DataFrame, spec: DataSpec, unit: str = "row") -> Sheet:
    """Convert the untyped columns of `frame` to stripped text with one decimal mark."""
    check_shape(name, *frame.shape)
    if complex_labels := [label for label, dtype in frame.dtypes.items() if dtype.kind == "c"]:
        raise BadInput(
            f"{name}, column {str(complex_labels[0])[:40]!r} has complex numbers. Store their real "
            "and imaginary parts as two columns, or remove it."
        )
    is_unnamed = isinstance(frame.columns, pd.RangeIndex)
    header = None if is_unnamed else tuple(str(label).strip() for label in frame.columns)
    ids = find_id_indices(header, frame.shape[1], spec.id, {})
    mark = spec.decimal_mark or infer_decimal_mark(name, frame.iloc[:SAMPLE_ROWS], ids, unit)

    def format_cell(cell: object) -> str:
        return str(cell).replace(".", mark) if mark and isinstance(cell, Number) else str(cell)

    cells = frame.copy(deep=False)
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "O" and not isinstance(column.dtype, pd.StringDtype):
            text_size = sum(len(cell) for cell in column if isinstance(cell, str | bytes))
            check_size(f"{name}, unpacked,", text_size)
        if column.dtype == object:
            column = column.map(format_cell, na_action="ignore").astype("str")
        if isinstance(column.dtype, pd.StringDtype):
            cells.isetitem(index, column.str.strip().array)
    return Sheet(name, cells, header, lambda row, _: f"row {row} (from 0)", mark)


def _read_ndarray(name: str, array: NDArray[Any], spec: DataSpec) -> Sheet:
    fields = array.dtype.names or ()
    if array.ndim == 1 and not fields and not (array.size and np.ndim(array[0])):
        array = array[:, np.newaxis]
    if array.ndim != (1 if fields else 2) or any(array[field].ndim > 1 for field in fields):
        raise BadInput(
            f"{name} has the shape {array.shape}, but should be a table of single values "
            "with one row for each point. Reshape it to (n, l)."
        )
    check_shape(name, len(array), len(fields) or array.shape[1])
    return build_sheet(name, pd.DataFrame(array.astype(array.dtype.newbyteorder("="))), spec)
