"""Infer the dialect of delimited text: its delimiter, quote, decimal mark and comments."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd

from actors.errors import BadInput
from scenarios.data.inference.columns import ID_NAME, LABEL_NAME
from scenarios.data.inference.layout import SampledRow
from scenarios.data.inference.numerals import MISSING_TOKENS, is_number, is_word, parse_number
from scenarios.files.data_schema import DataSpec

Lines: TypeAlias = "pd.Series[str]"  # each ends in a newline; indexed by line number, from 1
SAMPLE_LINE_LENGTH = 1000
NUMERIC_LINE = re.compile(r"[-+]?\d+(,\d+)?( +[-+]?\d+(,\d+)?)*")
# The last alternative is the footer of a printed DataFrame.
COMMENT_MARKER = r"[ \t]*(?:[#%;!]|//|--|\* |\[[0-9]+ rows x)"
# A trailing comment follows a numeric cell, or any cell if spaces are the delimiter.
NUMBER_CELL = r"(?:^|[{}]) *[-+]?[0-9.,]*[0-9](?:[eE][-+]?[0-9]+)?"
# #N/A and #REF! are cells, and so is text between two tabs.
AFTER_NUMBER = rf'({NUMBER_CELL})(?:(?: +(?://|#[A-Z]?[^A-Z/"\n])|# )[^"]*|\t# [^\t"]*)$'
AFTER_WORD = r'([0-9].*?)[ \t]+(?:#|//|%) [^"]*$'


class Dialect(NamedTuple):
    delimiter: str  # a space stands for any run of spaces and tabs
    quote: str = '"'
    escape: str | None = None

    def split_line(self, line: str) -> list[str]:
        """Split `line` without regard to quoting, as a comment or a masked sample needs."""
        cells = line.split(None if self.delimiter == " " else self.delimiter)
        return [cell.strip().strip(self.quote) for cell in cells]


def infer_dialect(lines: Sequence[str], spec: DataSpec, default: Dialect) -> Dialect:
    """Choose the delimiter under which the most digits of `lines` belong to numeric cells."""
    sample = "\n".join(line[:SAMPLE_LINE_LENGTH] for line in lines)
    quote = default.quote
    if '"' in sample:
        quote = quote if quote in sample else '"'
    elif re.search(r"(?<![^\s,;|])'[^'\n]*'(?![^\s,;|])", sample):
        quote = "'"
    masked_lines = re.sub(
        f"{quote}([^{quote}\n]*){quote}", lambda match: "0" if is_number(match[1]) else "x", sample
    ).split("\n")

    has_equal_tabs = len({line.count("\t") for line in masked_lines}) == 1
    # In "Room 12,5" the comma delimits; in "1,5 2,5" it is a decimal mark.
    has_decimal_commas = spec.decimal_mark == "," or re.search(r",\d+ +[-+]?\d+,", sample)

    def score_delimiter(delimiter: str) -> tuple[bool, bool, int]:
        rows = [row for row in map(Dialect(delimiter).split_line, masked_lines) if len(row) > 1]
        cells = [cell for row in rows for cell in row if 2 * len(rows) >= len(masked_lines)]
        digit_count = sum(sum(map(str.isdigit, cell)) for cell in cells if is_number(cell))
        # Spaces also occur inside the text cells of a table with another delimiter.
        splits_text = delimiter == " " and (
            any(re.search("[,;|]", cell) and not is_number(cell) for cell in cells)
            or (any("," in cell for cell in cells) and not has_decimal_commas)
            or ("\t" in sample and bool(has_equal_tabs or re.search(r"[^\W\d] \S", sample)))
        )
        return digit_count > 0, bool(cells) and not splits_text, digit_count

    candidates = "\t;| " if spec.decimal_mark == "," and quote not in sample else ",\t;| "
    return Dialect(spec.delimiter or max(candidates, key=score_delimiter), quote, default.escape)


def check_comma_is_delimiter(name: str, rows: list[SampledRow]) -> None:
    """Refuse `rows`, split at commas, whose commas may be decimal marks."""
    lines = [",".join(row.cells) for row in rows]
    matches = [index for index, line in enumerate(lines) if NUMERIC_LINE.fullmatch(line)]
    if not matches or 2 * len(matches) <= len(lines) - matches[0]:
        return
    above = rows[matches[0] - 1] if matches[0] else None
    if above and len(above.cells) > 1:
        return
    has_one_name = above and above.line + 1 == rows[matches[0]].line
    for index in matches:
        if len(rows[index].cells) > 1 and (has_one_name or re.search(r" |,0\d", lines[index])):
            raise BadInput(
                f"{name}, line {rows[index].line}: a comma in {lines[index][:40]!r} may separate "
                'cells or decimals. Set data.delimiter = "," or data.decimal_mark = ",".'
            )


def infer_decimal_mark(
    name: str, sample: pd.DataFrame, id_indices: list[int], unit: str, delimiter: str = ""
) -> str | None:
    """Return the mark that most strings in `sample` require. A cell such as 1,234 fits both."""
    votes: Counter[str] = Counter()
    ambiguity = None
    for row, cells in zip(sample.index, sample.to_numpy(object), strict=True):
        for cell in (x for i, x in enumerate(cells) if isinstance(x, str) and i not in id_indices):
            with_point, with_comma = (parse_number(cell.strip(), mark) for mark in ".,")
            if (with_point is None) != (with_comma is None):
                votes["." if with_comma is None else ","] += 1
            elif not ambiguity and with_point != with_comma and ("," in cell or delimiter == ";"):
                ambiguity = f"{unit} {row}: {cell} may mean {with_point} or {with_comma}"
    if ambiguity and not votes:
        raise BadInput(f'{name}, {ambiguity}. Set data.decimal_mark to "." or ",".')
    return max(".,", key=votes.__getitem__) if votes else None


def find_comments(
    name: str, marked_lines: Lines, dialect: Dialect, sample: list[str], spec: DataSpec
) -> Lines:
    """Return the `marked_lines` that are comments rather than rows like those in `sample`."""
    sample_rows = [dialect.split_line(line) for line in sample]
    width = max(map(len, sample_rows), default=0)
    has_row_names = any(row and is_word(row[0]) for row in sample_rows)
    all_rows_marked = all(re.match(COMMENT_MARKER, line) for line in sample)
    row_lines = []
    for line_number, line in marked_lines.items():
        first, *others = dialect.split_line(line)
        is_full = len(others) + 1 >= width and not (others and all(map(is_word, others)))
        is_prose = dialect.delimiter == " " and len(others) >= width and any(map(is_word, others))
        is_gap = is_full and not is_prose and (first.lower() in MISSING_TOKENS or first[:1] == "*")
        is_name = is_full and has_row_names and any(map(is_number, others))
        is_name = is_name and bool(re.match(r"[^\w[]+\b", first.split(" ")[0]))
        if is_gap or not first or (is_name and all_rows_marked) or spec.comments is False:
            row_lines.append(line_number)
        elif is_name and spec.comments is None:
            raise BadInput(
                f"{name}, line {line_number}: {line.strip()[:40]!r} may be a comment or a row. "
                "Set data.comments to true or false."
            )
    return marked_lines.drop(row_lines)


def remove_trailing_comments(records: Lines, dialect: Dialect) -> Lines:
    records = records.str.replace(AFTER_NUMBER.format(dialect.delimiter), "\\1\n", regex=True)
    if dialect.delimiter == " ":
        records = records.str.replace(AFTER_WORD, "\\1\n", regex=True)
    return records


def find_commented_header(
    name: str, comments: Lines, rows: list[SampledRow], dialect: Dialect, spec: DataSpec
) -> SampledRow | None:
    """Return the column names in the comment directly above headerless `rows`, if it has them.

    NumPy writes its header as a comment. Prose can also have one word for each column, so the
    comment must use a delimiter that prose does not, or `spec` must ask for the names.
    """
    first, line_number = rows[0].cells, rows[0].line - 1
    comment = comments.get(line_number, "")
    names = dialect.split_line(re.sub(r"^\s*(#+|//|%+ (?!.*[,;|\t]))", "", comment))
    starts_with_data = list(map(is_word, first)) == list(map(is_word, rows[:2][-1].cells))
    if not comment or len(names) != len(first) or not starts_with_data or spec.header is False:
        return None
    if any(map(is_number, names)) or (spec.header and re.fullmatch(r"(19|20)\d\d", first[-1])):
        return None
    is_prose = len(names) == 1 or dialect.delimiter == " " or f"{dialect.delimiter} " in comment
    keys = {str(key).casefold() for key in (*(spec.columns or ()), spec.id)}
    if spec.header or not is_prose or keys & set(map(str.casefold, names)):
        return SampledRow(line_number, names)
    if any(LABEL_NAME.fullmatch(word) or ID_NAME.fullmatch(word) for word in names):
        raise BadInput(
            f"{name}, line {line_number}: the comment may name the columns, which changes the "
            "features. Set data.header to true or false."
        )
    return None
