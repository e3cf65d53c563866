"""The CSV format of a sweep table."""

import csv
import io
import json
import math
from pathlib import Path
from typing import Any

from actors import BadInput
from scenarios.files.output import escape_formula
from scenarios.sweeps.result_rows import METRIC_COLUMNS, TRAILING_COLUMNS, VERSION_COLUMN
from scenarios.values.json_conversion import to_json_value

TextRow = dict[str, str]
MAX_FILE_BYTES = 1 << 28
USE_ANOTHER_FILE = "It was left as it is. Name another file, or remove this one."
_FIRST_VERSION = "0.1.0"  # its tables have no VERSION_COLUMN


def format_value(value: Any) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return str(value or "")
    value = to_json_value(value)
    return json.dumps(value) if isinstance(value, list | dict) else str(escape_formula(value))


def read_table(path: Path) -> tuple[list[str], list[TextRow]]:
    """Return the header and the complete rows, each with a `VERSION_COLUMN`."""
    not_a_table = BadInput(f"{path} exists, and is not the table of a sweep. {USE_ANOTHER_FILE}")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise not_a_table
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape")
        header, *records = list(csv.reader(io.StringIO(text, newline=""))) or [[]]
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None
    except csv.Error:
        raise not_a_table from None
    records = list(filter(None, records))
    # Drop a last row whose write was interrupted, possibly inside its last field.
    if records and (len(records[-1]) < len(header) or not text.endswith("\n")):
        records.pop()
    has_columns = {"scenario", *METRIC_COLUMNS, *TRAILING_COLUMNS} <= set(header)
    if text and not (has_columns and all(len(record) == len(header) for record in records)):
        raise not_a_table
    try:
        "".join(value for record in [header, *records] for value in record).encode()
    except UnicodeError:
        raise not_a_table from None
    default = {VERSION_COLUMN: _FIRST_VERSION}
    return header, [default | dict(zip(header, record, strict=True)) for record in records]
