"""Render rich objects for a terminal, a REPL or a notebook, with control characters escaped."""

import html
import io
import re
from collections.abc import Iterable

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text

_CSS_COLORS = {"green": "#2e8540", "yellow": "#a86a00", "red": "#d03030"}  # for both themes
# C0 and C1 controls, line separators, bidirectional overrides and lone surrogates.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str, *, multiline: bool = True) -> str:
    """Replace control characters by their escape sequences. `multiline` keeps newline and tab."""
    allowed = "\n\t" if multiline else ""
    return _CONTROLS.sub(
        lambda match: match[0] if match[0] in allowed else ascii(match[0])[1:-1], text
    )


class _EscapingConsole(Console):
    """Escapes control characters in all text. Styles and cursor movements are not text."""

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        if isinstance(renderable, Text) and not renderable.spans:  # before wrapping, for its width
            renderable = renderable.copy()
            renderable.plain = escape_controls(renderable.plain)
        for segment in super().render(renderable, options):
            yield (
                segment if segment.control else segment._replace(text=escape_controls(segment.text))
            )


def create_console(*, stderr: bool = False, file: io.StringIO | None = None) -> Console:
    """Return a console that interprets no markup, emoji code or control character in text."""
    width = 100 if file else None
    return _EscapingConsole(
        stderr=stderr,
        file=file,
        width=width,
        markup=False,
        emoji=False,
        highlight=False,
        force_jupyter=False,
    )


class Displayable:
    def __rich__(self) -> RenderableType:
        raise NotImplementedError

    def __repr__(self) -> str:
        return render_text(self)

    def _repr_html_(self) -> str:
        return render_html(self)


def render_text(renderable: RenderableType) -> str:
    create_console(file=(text := io.StringIO())).print(renderable)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def render_html(renderable: RenderableType) -> str:
    """Return HTML paragraphs and tables. The CSS classes stop MathJax from typesetting `$x$`."""
    return f'<div class="mpclab tex2jax_ignore mathjax_ignore">{_render_block(renderable)}</div>'


def _render_block(part: RenderableType) -> str:
    match part:
        case Displayable():
            return _render_block(part.__rich__())
        case Group():
            return "".join(map(_render_block, part.renderables))
        case Padding():
            content = _render_block(part.renderable)
            return f'<div style="margin-left: {part.left / 2}em">{content}</div>'
        case Table():
            return _render_table(part)
        case "":
            return '<div style="height: 0.6em"></div>'
        case Text() | str():
            content = _render_inline(part)
            return f'<div style="white-space: pre-wrap; overflow-wrap: anywhere">{content}</div>'
    return f'<pre style="line-height: 1.25">{html.escape(render_text(part))}</pre>'


def _render_inline(part: RenderableType) -> str:
    if not isinstance(part, Text):
        return html.escape(escape_controls(part) if isinstance(part, str) else render_text(part))
    pieces = []
    for piece in part.divide(sorted({end for span in part.spans for end in span[:2]})):
        style = Style.parse(
            " ".join([str(piece.style), *(str(span.style) for span in piece.spans)])
        )
        color = style.color and _CSS_COLORS.get(style.color.name)
        css = ("font-weight: bold;" if style.bold else "") + (f"color: {color}" if color else "")
        text = html.escape(escape_controls(piece.plain))
        pieces.append(f'<span style="{css}">{text}</span>' if css else text)
    return "".join(pieces)


def _render_table(table: Table) -> str:
    def render_cell(tag: str, content: RenderableType, alignment: str) -> str:
        style = f"text-align: {alignment}; white-space: pre"
        return f'<{tag} style="{style}">{_render_inline(content)}</{tag}>'

    columns = [
        [render_cell("th", column.header, column.justify)]
        + [render_cell("td", content, column.justify) for content in column.cells]
        for column in table.columns
    ]
    head, *body = (f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    return f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
