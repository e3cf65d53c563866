"""A DataFrame whose LaTeX export shows users' names as text."""

from pathlib import Path
from typing import Any

import pandas as pd

from scenarios.files.output import open_output
from scenarios.rendering.display import escape_controls

# pandas leaves these unescaped. The default font encoding prints the first three as other
# characters, and the last two are read as arguments of the `\\` that ends the previous row.
_COMMANDS = {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}
# Unicode's noncharacters stand in for them while pandas escapes the rest.
_TO_PLACEHOLDERS = {ord(key): 0xFDD0 + index for index, key in enumerate(_COMMANDS)}
_TO_COMMANDS = {_TO_PLACEHOLDERS[ord(key)]: command for key, command in _COMMANDS.items()}


class CostFrame(pd.DataFrame):
    @property
    def _constructor(self) -> type["CostFrame"]:  # pandas' documented hook for subclasses
        return type(self)

    def to_latex(self, buf: Any = None, *, escape: bool | None = True, **options: Any) -> Any:
        """As `DataFrame.to_latex`, but `escape` is complete, and true by default."""
        frame = pd.DataFrame(self)
        if escape:
            frame = frame.rename(index=_insert_placeholders, columns=_insert_placeholders)
            for index, dtype in enumerate(frame.dtypes):
                if not pd.api.types.is_numeric_dtype(dtype):
                    frame.isetitem(index, frame.iloc[:, index].map(_insert_placeholders).to_numpy())
        latex = frame.to_latex(escape=escape, **options).translate(_TO_COMMANDS)
        if buf is None:
            return latex
        if hasattr(buf, "write"):
            buf.write(latex)
        else:
            with open_output(Path(buf).expanduser()) as file:
                file.write(latex)
        return None


def escape_latex(text: str) -> str:
    """Escape `text` for a cell of a tabular, as `CostFrame.to_latex` does."""
    styler = pd.DataFrame([[_insert_placeholders(text)]]).style.format(escape="latex")
    return styler.hide().hide(axis="columns").to_string().removesuffix("\n").translate(_TO_COMMANDS)


def _insert_placeholders(value: Any) -> Any:
    if isinstance(value, str):
        return escape_controls(value, multiline=False).translate(_TO_PLACEHOLDERS)
    return value
