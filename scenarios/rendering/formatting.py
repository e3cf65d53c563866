"""Format values, durations and tables as text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from scenarios.rendering.display import escape_controls


def truncate_text(value: Any, width: int = 60) -> str:
    text = escape_controls(" ".join(format_display_value(value).split()))
    return text if len(text) <= width else f"{text[: width - 1]}…"


def format_display_value(value: Any) -> str:
    """Return `str(value)`, with integers beyond Python's 4,300-digit limit in hexadecimal."""
    try:
        return str(value)
    except ValueError:
        if isinstance(value, int):
            return hex(value)
        if isinstance(value, Mapping):
            items = (
                f"{format_display_value(key)}: {format_display_value(item)}"
                for key, item in value.items()
            )
            return f"{{{', '.join(items)}}}"
        if isinstance(value, Iterable):
            return f"[{', '.join(map(format_display_value, value))}]"
        return f"<{type(value).__name__}>"


def make_text_line(text: str, style: str = "") -> Text:
    """Return `text` as a single line, with newlines escaped."""
    return Text(escape_controls(text, multiline=False), style)


def build_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, left_aligned_count: int = 1
) -> Table:
    """Return a table whose first `left_aligned_count` columns align left, and the rest right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(
            make_text_line(heading),
            justify="left" if index < left_aligned_count else "right",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*map(make_text_line, row))
    return table


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"
