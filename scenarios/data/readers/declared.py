"""Read text formats that declare their columns: Weka's ARFF, and the .lrn of Databionic ESOM."""

import re
from pathlib import Path

from actors.errors import BadInput
from protocols.dataset.limits import check_shape
from scenarios.data.inference.columns import LABELS, ROW_IDS
from scenarios.data.inference.dialect import COMMENT_MARKER, Dialect
from scenarios.data.readers.delimited import TextFile, parse_table
from scenarios.data.sheet import Sheet
from scenarios.files.data_schema import DataSpec

FORMAT_FIX = "If the file has another format, correct its extension or set data.format."
ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{|\w*)""", re.IGNORECASE)
# A % outside quotes starts a comment.
ARFF_COMMENT = r"""^((?:[^%'"]|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")+)%.*"""
LRN_HEADER_PATTERNS = {
    "the row count": r"[1-9][0-9]{0,29}",
    "the column count": r"[1-9][0-9]{0,29}",
    "the types (1 feature, 9 key, 3 class, 0 unused)": r"[0139](?:\s+[0139])*",
    "the names": r".+",
}
LRN_ROLES = {"0": "declared unused", "3": LABELS, "9": ROW_IDS}


def read_arff(path: Path, spec: DataSpec) -> Sheet:
    file = TextFile(path, spec)
    lines = file.lines.str.strip()
    lines = lines[~lines.str.startswith("%")].str.replace(ARFF_COMMENT, r"\1", regex=True)
    names: list[str] = []
    declared = {}
    for line_number, line in lines.items():
        if line.lower().startswith("@data") and names:
            break
        if attribute := ATTRIBUTE.match(line):
            if attribute[2].lower() in ("string", "date", "{"):
                declared[len(names)] = "not declared numeric"
            elif attribute[2].lower() not in ("numeric", "real", "integer"):
                raise BadInput(
                    f"{path}, line {line_number}: the attribute type {attribute[2][:40]!r} is not "
                    "supported. Use numeric, string, date or a set of values."
                )
            names.append(attribute[1].strip("'\""))
        elif names and line and not re.match(COMMENT_MARKER, line):
            raise BadInput(f"{path}, line {line_number}: expected @attribute or @data.")
    else:
        raise BadInput(f"{path} has no @attribute lines followed by @data. {FORMAT_FIX}")
    body = lines[lines.index > line_number] + "\n"
    if (is_sparse := body.str.startswith("{")).any():
        raise BadInput(
            f"{path}, line {is_sparse.idxmax()}: sparse rows are not supported. "
            "Convert them with Weka's SparseToNonSparse filter."
        )
    return parse_table(file, body, spec, tuple(names), declared, Dialect(",", "'", "\\"))


def read_lrn(path: Path, spec: DataSpec) -> Sheet:
    file = TextFile(path, spec)
    lines, fields = file.lines, []
    is_ignored = lines.str.match(f"{COMMENT_MARKER}|[ \t]*\n") & ~lines.str.match("[ \t]*%")
    header_lines = lines[~is_ignored].iloc[: len(LRN_HEADER_PATTERNS)]
    items = header_lines.items()
    for description, pattern in LRN_HEADER_PATTERNS.items():
        line_number, line = next(items, (len(lines), ""))
        if not (match := re.fullmatch(rf"%\s*({pattern})", line.split(" #")[0].strip())):
            raise BadInput(
                f"{path}, line {line_number}: expected % and {description}. {FORMAT_FIX}"
            )
        fields.append(match[1])
    row_count, width, types = int(fields[0]), int(fields[1]), fields[2].split()
    check_shape(str(path), row_count, width)
    names = tuple(name.strip('" ') for name in fields[3].split("\t" if "\t" in fields[3] else None))
    if not width == len(types) == len(names):
        raise BadInput(
            f"{path}, line {header_lines.index[1]} declares {width:,} columns, but there are "
            f"{len(types):,} types and {len(names):,} names. Separate them with tabs."
        )
    declared = {index: LRN_ROLES[code] for index, code in enumerate(types) if code in LRN_ROLES}
    sheet = parse_table(file, lines.iloc[header_lines.index[-1] :], spec, names, declared)
    if len(sheet.cells) != row_count:
        raise BadInput(
            f"{path}, line {header_lines.index[0]} declares {row_count:,} rows, but there are "
            f"{len(sheet.cells):,}. Unless the file is truncated, correct that line."
        )
    return sheet
