"""Parse the text of a cell as a number, under either decimal mark."""

import re

EMPTY_TOKENS = frozenset(
    {"", "-", "--", "–", "—", ".", "?"}
    | {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n"}
)
UNCALCULATED = "#uncalculated!"  # stands for a formula that was saved without its result
# A cell with one of these is missing, not text, so a column that is mostly gaps is still numeric.
MISSING_TOKENS = EMPTY_TOKENS.union(
    {"inf", "+inf", "-inf", "infinity", "-infinity", UNCALCULATED},
    {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#spill!", "#calc!"},
)
TRUTH_VALUES = {"false": 0, "true": 1}
# The digit group separators for each decimal mark.
_GROUPING = {".": ", '’\u00a0\u202f\u2009", ",": ". '’\u00a0\u202f\u2009", None: "\u00a0\u202f"}
_NUMBER = r"[-+−]?(?:(?:\d+|[1-9]\d?\d?(?:[{0}]\d\d\d)+)(?:[{1}]\d*)?|[{1}]\d+)(?:[eE][-+]?\d+)?"
_PATTERNS = {mark: re.compile(_NUMBER.format(_GROUPING[mark], mark or ".")) for mark in _GROUPING}
_TO_PYTHON = {mark: str.maketrans(f"−{mark or '.'}", "-.", _GROUPING[mark]) for mark in _GROUPING}
_FULL_WIDTH = str.maketrans("．，＋－", ".,+-")  # Python itself reads full-width digits


def parse_number(cell: str, decimal_mark: str | None) -> int | float | None:
    """Return the value of a stripped `cell`, or None. Integers that fit 64 bits stay exact."""
    cell = cell if cell.isascii() else cell.translate(_FULL_WIDTH)
    if not _PATTERNS[decimal_mark].fullmatch(cell):
        return None
    plain = cell.translate(_TO_PYTHON[decimal_mark])
    return int(plain) if len(plain) <= 20 and plain.lstrip("+-").isdigit() else float(plain)


def is_number(cell: str) -> bool:
    cell = cell if cell.isascii() else cell.translate(_FULL_WIDTH)
    return bool(_PATTERNS["."].fullmatch(cell) or _PATTERNS[","].fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a stripped `cell` is neither a number nor a missing value."""
    return cell.casefold() not in MISSING_TOKENS and not is_number(cell)
