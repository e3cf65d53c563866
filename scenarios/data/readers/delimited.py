"""Read delimited text, also the body of an ARFF or .lrn file, with PyArrow's CSV parser."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from actors.errors import BadInput
from protocols.dataset.limits import MAX_ROWS, check_shape
from scenarios.data.inference import dialect as dialects
from scenarios.data.inference.columns import find_id_indices
from scenarios.data.inference.dialect import Dialect, Lines
from scenarios.data.inference.layout import SAMPLE_ROWS, SampledRow, SheetLayout, infer_layout
from scenarios.data.inference.rows import is_footnote
from scenarios.data.sheet import Sheet
from scenarios.files.data_schema import DataSpec
from scenarios.files.decoding import transcode_to_utf8

SAMPLE_LENGTH = 2**16
MIN_SAMPLE_ROWS = 8
MAX_PREAMBLE_LINES = 10**4
CSV_DIALECT = Dialect(",")
MAX_LINE_LENGTH = 2**20
BLOCK_COMMENT = re.compile(rb"^[ \t]*/\*(?:(?!/\*).)*?\*/[ \t]*$", re.MULTILINE | re.DOTALL)
# Nullable dtypes keep integers exact in a column with missing values.
PANDAS_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


class TextFile:
    """A file's `lines`, which share one buffer. Each line of a /* */ comment is replaced by #."""

    def __init__(self, path: Path, spec: DataSpec) -> None:
        try:
            data = transcode_to_utf8(path.read_bytes(), spec.encoding)
        except (LookupError, UnicodeError) as error:
            raise BadInput(
                f"{path} is not text ({error}). If it is compressed, unpack it. Otherwise correct "
                "its extension, data.format or data.encoding."
            ) from error
        if b"*" in data and spec.comments is not False:
            data = BLOCK_COMMENT.sub(lambda match: re.sub(b".+", b"#", match[0]), data)
        self.name, self._data = str(path), data if data.endswith(b"\n") else data + b"\n"
        self._find_last_offset = cache(self._data.rfind)
        is_newline = np.frombuffer(self._data, np.uint8) == ord("\n")
        if (line_count := int(np.count_nonzero(is_newline))) > 2 * MAX_ROWS:
            check_shape(self.name, line_count, 1)
        self._offsets = np.append(0, np.flatnonzero(is_newline) + 1)
        if (is_long := np.diff(self._offsets) > MAX_LINE_LENGTH).any():
            raise BadInput(f"{path}: line {is_long.argmax() + 1} is longer than the limit, 1 MiB.")
        buffers = map(pa.py_buffer, (self._offsets, self._data))
        array = pa.LargeStringArray.from_buffers(line_count, *buffers)
        self.lines: Lines = pd.Series(array, pd.RangeIndex(1, line_count + 1), dtype="str")

    def find_last_line(self, characters: str) -> int:
        """Return the number of the last line with any of `characters`, or 0."""
        offset = max(map(self._find_last_offset, characters.encode()))
        return int(self._offsets.searchsorted(offset, "right"))

    def parse_records(
        self,
        records: Lines,
        dialect: Dialect,
        width: int = 1,
        text_columns: Iterable[int] | None = None,
        decimal_mark: str | None = None,
    ) -> tuple[pd.DataFrame, NDArray[np.int64]]:
        """Return the cells of `records`, padded to at least `width`, and each record's cell count.

        A column is text if it is in `text_columns` (by default, all) or is not all plain numbers.
        """
        delimiter, quote, escape = dialect
        first_line, cell_counts = records.index[0], np.full(len(records), width)
        has_quotes = self.find_last_line(quote) >= first_line

        def store_cell_count(row: csv.InvalidRow) -> str:
            cell_counts[row.number - 1] = row.actual_columns
            return "skip"

        def parse_csv(text_columns: Iterable[int] | None) -> pa.Table:
            names = list(map(str, range(width)))
            text_names = names if text_columns is None else map(str, text_columns)
            return csv.read_csv(
                _get_buffer(records),
                csv.ReadOptions(
                    use_threads=False, block_size=2 * MAX_LINE_LENGTH, column_names=names
                ),
                csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char=quote,
                    escape_char=escape or False,
                    newlines_in_values=has_quotes,
                    invalid_row_handler=store_cell_count,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(text_names, pa.string()),
                    null_values=["", " "],
                    strings_can_be_null=True,
                    decimal_point=decimal_mark or ".",
                ),
            )

        check_shape(self.name, len(records), width)
        try:
            table = parse_csv(text_columns)
            if (cell_counts != width).any():
                width = max(width, int(cell_counts.max()))
                check_shape(self.name, len(records), width)
                padding = pc.binary_repeat(delimiter, width - cell_counts).to_pandas() + "\n"
                records = records.str.removesuffix("\n") + padding.array
                table = parse_csv(text_columns)
            if len(table) != len(records):
                raise ValueError("a cell spans several rows")
        except ValueError as error:
            raise BadInput(
                f"{self.name} is not a table ({error}). Look for an unclosed quote."
            ) from error
        columns = table.columns
        # Type inference loses the text of 0x1f, a date, a NaN and an integer beyond int64.
        has_x = self.find_last_line("xX") >= first_line
        has_hex = has_x and re.search(b"0[xX]", _get_buffer(records))
        if has_hex or not all(map(_is_lossless, columns)):
            for index, text in enumerate(parse_csv(None).columns):
                is_hex = pc.any(pc.match_substring(text, "0x", ignore_case=True)).as_py()
                if is_hex or not _is_lossless(columns[index]):
                    columns[index] = text
        columns = [pc.utf8_trim_whitespace(x) if x.type == pa.string() else x for x in columns]
        cells = pa.table(columns, table.column_names).to_pandas(
            types_mapper=PANDAS_DTYPES.get, split_blocks=True, use_threads=False
        )
        return cells.set_axis(records.index), cell_counts


def _get_buffer(records: Lines) -> pa.Buffer:
    """Return the concatenation of `records`, without a copy if they are contiguous."""
    array = pa.array(records, pa.large_string())
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    _, offsets, data = array.buffers()
    start, end = np.frombuffer(offsets, np.int64)[[array.offset, array.offset + len(array)]]
    return data[start:end]


def _is_lossless(column: pa.ChunkedArray) -> bool:
    if pa.types.is_floating(column.type):
        return bool(pc.all(pc.less(pc.abs(column), 2.0**63)).as_py())
    return not pa.types.is_temporal(column.type)


def read_delimited(path: Path, spec: DataSpec) -> Sheet:
    file = TextFile(path, spec)
    lines = file.lines.iloc[spec.skip_lines :]
    if spec.format is None and lines.iloc[:SAMPLE_ROWS].str.match("@attribute", case=False).any():
        raise BadInput(f'{path} declares attributes as ARFF does. Set data.format = "arff".')
    return parse_table(file, lines, spec, None, {})


def parse_table(
    file: TextFile,
    lines: Lines,
    spec: DataSpec,
    header: tuple[str, ...] | None,
    declared: Mapping[int, str],
    dialect: Dialect = CSV_DIALECT,
) -> Sheet:
    """Parse `lines`. A format that declares its columns passes `header` and `declared` roles."""
    name, sample = file.name, _sample_data_lines(lines.iloc[:MAX_PREAMBLE_LINES])
    dialect = dialects.infer_dialect(sample, spec, dialect)
    records = _join_quoted_lines(file, lines, dialect)
    nondigit = records[(records < "0") | (records >= ":")]  # much faster than a regular expression
    marked_lines = nondigit[nondigit.str.match(dialects.COMMENT_MARKER)]
    comment_lines = dialects.find_comments(name, marked_lines, dialect, sample, spec)
    blank = f"[ \t\n\f\x1a\u00a0{dialect.delimiter}{dialect.quote}]*"
    empty_rows = nondigit.index[nondigit.str.fullmatch(blank)]
    if len(comment_lines) or len(empty_rows):
        records = records.drop(comment_lines.index.union(empty_rows))
    if records.empty:
        raise BadInput(f"{name} has no data rows.")
    if spec.comments is not False and file.find_last_line("#%/") >= records.index[0]:
        records = dialects.remove_trailing_comments(records, dialect)
    raw_head, records = list(records.iloc[:2]), _remove_padding(file, records, dialect)

    head, cell_counts = file.parse_records(_take_sample(records), dialect)
    texts = zip(head.index, head.to_numpy(object, na_value="").tolist(), cell_counts, strict=True)
    rows = [SampledRow(line, row[:count]) for line, row, count in texts]
    if header:
        layout = SheetLayout(header, len(header), rows[0].line)
    else:
        layout = _infer_text_layout(name, rows, raw_head, comment_lines, dialect, spec)

    width, start, notes = layout.width, layout.first_line, layout.notes
    ids = find_id_indices(layout.header, width, spec.id, declared)
    mark = spec.decimal_mark or dialects.infer_decimal_mark(
        name, head.loc[start:], ids, "line", dialect.delimiter
    )
    cells, cell_counts = file.parse_records(records.loc[start:], dialect, width, ids, mark)
    if len(comment_lines) and not header:
        notes += (f"Comment lines, the first at line {comment_lines.index[0]}, are not rows.",)
    return Sheet(
        name,
        _clear_ragged_rows(name, cells, cell_counts, width, ids, spec),
        layout.header,
        lambda line, _: f"line {line}",
        mark,
        None if header else layout.header_fix,
        notes,
        declared,
        empty_rows[empty_rows > layout.preamble_end].tolist(),
    )


def _take_sample(lines: Lines) -> Lines:
    head = lines.iloc[:SAMPLE_ROWS]
    return head.iloc[: max(MIN_SAMPLE_ROWS, (head.str.len().cumsum() < SAMPLE_LENGTH).sum())]


def _sample_data_lines(lines: Lines) -> list[str]:
    """Return lines below any title. They start with a comment marker only if all data does."""
    is_data = lines.str.contains("[0-9]") & ~lines.str.match(dialects.COMMENT_MARKER)
    sample = _take_sample(lines[is_data if is_data.any() else lines != "\n"]).tolist()
    return [re.sub(r"\s(#|//) [^\t,;|]*$", "", line[:-1]) for line in sample[len(sample) // 2 :]]


def _join_quoted_lines(file: TextFile, lines: Lines, dialect: Dialect) -> Lines:
    """Merge the `lines` that a quoted cell spans into one record, indexed by its first line."""
    delimiter, quote, escape = dialect
    quote_counts = pc.count_substring(pa.array(lines.loc[: file.find_last_line(quote)]), quote)
    if escape or not (np.asarray(quote_counts) % 2).any():
        return lines
    opening_quote = f"(?<![^{delimiter}\n]) *+{quote}"
    quoted_cell = f"{opening_quote}(?:[^{quote}]|{quote * 2})*+{quote}"
    pattern = f"(?:{dialects.COMMENT_MARKER} .*|(?:{quoted_cell}|.)*+)\n"
    records = re.findall(pattern, "".join(lines))
    if re.match(f"(?:{quoted_cell}|(?!{opening_quote}).)*+{opening_quote}", records[-1]):
        raise BadInput(f"{file.name}: the last row has an unclosed quote.")
    line_counts = np.array([record.count("\n") for record in records])
    return pd.Series(records, lines.index[line_counts.cumsum() - line_counts], dtype="str")


def _remove_padding(file: TextFile, records: Lines, dialect: Dialect) -> Lines:
    """Remove aligning spaces and tabs, and spaces before a quote, which would disable it."""
    delimiter, quote, _ = dialect
    if delimiter == " ":
        return records.str.strip(" \t\n\f").str.replace("[ \t]{2,}|\t", " ", regex=True) + "\n"
    if delimiter == "\t" and records.str.contains("\t\t").any():
        # Repeated tabs are one delimiter if only that gives all records the same cell count.
        collapsed = records.str.strip("\t\n").str.replace("\t+", "\t", regex=True) + "\n"
        before, after = (set(lines.str.count("\t")) - {0} for lines in (records, collapsed))
        records = collapsed if len(before) > 1 == len(after) else records
    if file.find_last_line(" ") and file.find_last_line(quote):
        padding = f"(^|[{delimiter}]) +({quote}[^{delimiter}\n])"
        return records.str.replace(padding, r"\1\2", regex=True)
    return records


def _infer_text_layout(
    name: str,
    rows: list[SampledRow],
    raw_head: list[str],
    comment_lines: Lines,
    dialect: Dialect,
    spec: DataSpec,
) -> SheetLayout:
    is_spaced = dialect.delimiter == " "
    if header := dialects.find_commented_header(name, comment_lines, rows, dialect, spec):
        rows, spec = [header, *rows], msgspec.structs.replace(spec, header=True)
    elif is_spaced and len(rows) > 1 and len(rows[0].cells) + 1 == len(rows[1].cells):
        # A printed DataFrame right-aligns its names and has none for the index.
        is_printed = raw_head[0].startswith(" ") and len(raw_head[0]) == len(raw_head[1])
        rows[0].cells[:0] = [""] if is_printed else []
    if dialect.delimiter == "," and spec.delimiter is None:
        dialects.check_comma_is_delimiter(name, rows)
    return infer_layout(name, rows, spec, "line", is_spaced)


def _clear_ragged_rows(
    name: str, cells: pd.DataFrame, counts: np.ndarray, width: int, ids: list[int], spec: DataSpec
) -> pd.DataFrame:
    """Refuse or clear each row that is not `width` long, since any cell may have shifted."""
    is_ragged = np.array(cells.iloc[:, width:].replace("", None).notna().any(axis=1), bool)
    # If the last column is text, a shift shows as a word in a numeric column.
    last = cells.iloc[:, width - 1]
    if (last.dtype.kind in "iuf" or width - 1 in ids) and last.count():
        is_ragged |= counts < width
    for row in map(int, np.flatnonzero(is_ragged)):
        is_ragged[row] = not is_footnote(cells.iloc[row])
        if is_ragged[row] and spec.missing != "drop":
            fix = 'Correct or remove the row. Or set data.missing = "drop".'
            if cells.iloc[row].count() == width:
                fix = "Remove the repeated delimiter."
            problem = f"expected {width} cells, but found {counts[row]}"
            raise BadInput(f"{name}, line {cells.index[row]}: {problem}. {fix}")
    cells = cells.iloc[:, :width]
    return cells.loc[~is_ragged, :].reindex(cells.index) if is_ragged.any() else cells
