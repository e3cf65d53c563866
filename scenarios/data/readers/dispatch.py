"""Read any source as a sheet, with the reader for its format."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name

from actors.errors import BadInput, format_suggestion
from scenarios.data.inference.rows import remove_footnotes, remove_totals
from scenarios.data.readers import declared, delimited, frames
from scenarios.data.sheet import Sheet, check_size
from scenarios.files.data_schema import DataSpec

TEXT_READERS = {"arff": declared.read_arff, "lrn": declared.read_lrn}
# The reader, by name so that its library loads on demand; the format's name; and advice.
BINARY_READERS = {
    "xlsx": ("workbook:read_workbook", "a workbook", "If it has a password, save it without."),
    "npy": ("frames:read_npy", "a NumPy array", "Python objects are never loaded: save floats."),
    "parquet": ("frames:read_parquet", "Parquet", ""),
}
BINARY_READERS |= {"xlsm": BINARY_READERS["xlsx"], "pq": BINARY_READERS["parquet"]}
UNSUPPORTED = {"xls", "xlsb", "ods", "numbers", "npz", "json", "jsonl", "pkl", "pickle", "feather"}


def read_sheet(source: object, spec: DataSpec) -> Sheet:
    """Return the data rows of a path or an in-memory table. Raise `BadInput` if there are none."""
    if isinstance(source, Sheet):
        return source
    if isinstance(source, str | os.PathLike):
        try:
            sheet = remove_footnotes(_read_file(Path(source), spec))
        except OSError as error:
            raise BadInput(f"Cannot read {source}: {error.strerror}.") from error
    else:
        sheet = frames.read_memory(source, spec)
    if sheet.cells.empty:
        raise BadInput(f"{sheet.name} has no data rows.")
    if sheet.header and sheet.header_fix and not spec.header:
        keys = "id" if spec.id is None else spec.id, *(spec.columns or ())
        names = {key.strip().casefold() for key in keys if isinstance(key, str)}
        sheet = replace(sheet, is_header_inferred=names.isdisjoint(map(str.casefold, sheet.header)))
    return remove_totals(sheet, spec)


def _read_file(path: Path, spec: DataSpec) -> Sheet:
    if not path.exists():
        names = sorted(file.name for file in islice(path.parent.glob(f"*{path.suffix}"), 1000))
        raise BadInput(f"{path} does not exist. {format_suggestion(path.name, names)}")
    if not path.is_file():
        raise BadInput(f"{path} is not a regular file.")
    check_size(str(path), path.stat().st_size)
    format_name = spec.format or path.suffix.lower().removeprefix(".")
    if format_name in UNSUPPORTED:
        raise BadInput(
            f"{path}: {path.suffix} files are not supported. Save the table as CSV, .xlsx, .npy "
            "or .parquet. If only the extension is wrong, set data.format."
        )
    if format_name not in BINARY_READERS:
        return TEXT_READERS.get(format_name, delimited.read_delimited)(path, spec)
    reader_name, description, advice = BINARY_READERS[format_name]
    reader: Callable[..., Sheet] = resolve_name(f"scenarios.data.readers.{reader_name}")
    try:
        with warnings.catch_warnings(action="ignore"):  # such as those about workbook styles
            return reader(path, spec)
    except (BadInput, PermissionError):
        raise
    except Exception as error:  # on corrupt bytes, these libraries raise almost any type
        cause = " ".join(str(error).split())[:150].rstrip(".") or type(error).__name__
        raise BadInput(
            f"{path} cannot be read as {description} ({cause}). If it is damaged or cut short, "
            f"save it again. If its extension is wrong, correct it or set data.format. {advice}"
        ) from error
