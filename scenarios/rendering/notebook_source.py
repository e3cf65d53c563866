"""Replace source locations in notebook cells, whose file names are generated, by their code."""

import linecache
import os
import re


def quote_cell_lines(text: str) -> str:
    """Return `text` with each `file:line` of a notebook cell replaced by that line's code."""
    for file, entry in list(linecache.cache.items()):
        # IPython registers a cell's lines with a modification time of None.
        if len(entry) == 4 and entry[1] is None and (name := os.path.basename(file)) in text:
            text = _quote_file_lines(
                text, rf"(?:{re.escape(file)}|(?<![\w/\\]){re.escape(name)})", file
            )
    return text


def _quote_file_lines(text: str, file_pattern: str, file: str) -> str:
    def quote_line(match: re.Match[str]) -> str:
        return f"`{linecache.getline(file, int(match[1])).strip()}` (line {match[1]} of a cell)"

    return re.sub(rf"{file_pattern}:(\d+)", quote_line, text)
