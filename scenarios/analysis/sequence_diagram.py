"""Draw a sequence diagram. Coordinates are in inches from the top left corner."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from rich.cells import cell_len
from rich.filesize import decimal as size

from scenarios.analysis.sequence_rows import DiagramRow, SpanBox
from scenarios.rendering.figures import (
    COLORS,
    FIGURE_WIDTH,
    GRAY,
    MUTED_TEXT_COLOR,
    TEXT_COLOR,
    NotebookFigure,
    escape_label,
)

EVENT_COLOR = "#b3261e"
ROW_HEIGHT, TITLE_HEIGHT, HEADER_HEIGHT = 0.27, 0.2, 0.5
INDENT, PADDING = 0.11, 0.035
CHARACTER_WIDTH = 0.072  # on average
ROUND_COLUMN_WIDTH, COST_COLUMNS_WIDTH = 0.8, 1.6


def plot_sequence_diagram(
    titles: Sequence[str], rows: Sequence[DiagramRow], max_rows: int
) -> Figure:
    figure = NotebookFigure()
    ax = figure.add_axes((0, 0, 1, 1))
    ax.set_axis_off()
    shown_rows, omitted_rows = rows[:max_rows], rows[max_rows:]
    gutter = max(
        (
            level * INDENT + cell_len(_format_box_title(box)) * CHARACTER_WIDTH + 0.2
            for row in shown_rows
            for level, box in enumerate(row.boxes)
        ),
        default=0,
    )
    left = gutter + ROUND_COLUMN_WIDTH
    width = max(FIGURE_WIDTH, left + COST_COLUMNS_WIDTH + 0.8 * len(titles))
    pitch = (width - left - COST_COLUMNS_WIDTH) / len(titles)
    xs = [left + pitch * (lane + 0.5) for lane in range(len(titles))]
    ys, bottom = _draw_boxes(ax, shown_rows, width)
    for x, title in zip(xs, titles, strict=True):
        ax.plot([x, x], [HEADER_HEIGHT - 0.1, bottom], color=GRAY, linewidth=1, zorder=2)
        name, separator, count = title.rpartition(" × ") if " × " in title else (title, "", "")
        max_width = int(pitch / CHARACTER_WIDTH / 1.25)
        heading = escape_label(name, max_width) + (
            "\n× " if len(title) > max_width and separator else separator
        )
        _draw_text(ax, x, 0.22, heading + escape_label(count), "center", weight="bold", size=9.5)
    columns = {"round": left - 0.05, "messages": width - 0.9, "bytes": width - 0.15}
    for heading, x in columns.items():
        _draw_text(ax, x, 0.25, heading, "right", color=MUTED_TEXT_COLOR)
    for row, y in zip(shown_rows, ys, strict=True):
        rounds = str(row.first_round)
        if row.last_round > row.first_round:
            rounds += f"–{row.last_round}"
        cells = [rounds]
        if row.is_event:
            _draw_event(ax, row, y + 0.02, xs, left, width - 0.1)
        else:
            _draw_arrows(ax, row, y + 0.06, xs)
            _draw_label(ax, row, y - 0.045, xs, left, width - COST_COLUMNS_WIDTH)
            cells += f"{row.messages:,}", size(row.bytes).replace("bytes", "B")
        for cell, x in zip(cells, columns.values(), strict=False):
            _draw_text(ax, x, y + 0.02, cell, "right", color=MUTED_TEXT_COLOR)
    if omitted_rows or not shown_rows:
        message_count = sum(row.messages for row in omitted_rows)
        footer = f"… and {len(omitted_rows):,} more rows, with {message_count:,} messages"
        _draw_text(
            ax, width / 2, bottom + 0.15, footer if omitted_rows else "No messages", "center"
        )
        bottom += 0.25
    ax.set(xlim=(0, width), ylim=(bottom + 0.1, 0))
    figure.set_size_inches(width, bottom + 0.1)
    return figure


def _format_box_title(box: SpanBox) -> str:
    name = escape_label(box.name, 24)
    return f"{name} × {box.calls:,}" if box.calls > 1 else name


def _draw_boxes(ax: Axes, rows: Sequence[DiagramRow], width: float) -> tuple[list[float], float]:
    """Draw the span boxes. Return each row's center and the last row's bottom, as y values."""
    open_boxes: list[tuple[SpanBox, float]] = []
    y, row_centers = HEADER_HEIGHT, []
    for boxes in [*(row.boxes for row in rows), ()]:
        pairs = zip(open_boxes, boxes, strict=False)
        common_depth = len(list(takewhile(lambda pair: pair[0][0] == pair[1], pairs)))
        while len(open_boxes) > common_depth:
            top, x = open_boxes.pop()[1], 0.05 + INDENT * len(open_boxes)
            extent = width - x - 0.04 - 0.025 * len(open_boxes), y + PADDING - top
            fill, edge = (COLORS[0], 0.045), (COLORS[0], 0.35)
            ax.add_artist(Rectangle((x, top), *extent, fc=fill, ec=edge, linewidth=0.6, zorder=1))
            y += 2 * PADDING if len(open_boxes) == common_depth else PADDING
        for level in range(common_depth, len(boxes)):
            open_boxes.append((boxes[level], y))
            _draw_text(ax, 0.11 + INDENT * level, y + 0.12, _format_box_title(boxes[level]), "left")
            if level + 1 < len(boxes):  # the innermost title shares its first row
                y += TITLE_HEIGHT
        row_centers.append(y + ROW_HEIGHT / 2)
        y += ROW_HEIGHT
    return row_centers[:-1], y - ROW_HEIGHT + 0.05


def _draw_arrows(ax: Axes, row: DiagramRow, y: float, xs: Sequence[float]) -> None:
    """Draw one line, with a dot on each sending lane and an arrowhead on each receiving lane."""
    endpoints = [xs[lane] for arrow in row.arrows for lane in arrow]
    style: dict[str, Any] = {"color": COLORS[0], "zorder": 3, "markeredgewidth": 0}
    ax.plot([min(endpoints), max(endpoints)], [y, y], linewidth=1.1, **style)
    senders = sorted({xs[sender] for sender, _ in row.arrows})
    ax.plot(senders, [y] * len(senders), "o", markersize=4.5, **style)
    heads = {(xs[receiver] - 0.065, y, ">") for sender, receiver in row.arrows if sender < receiver}
    heads |= {
        (xs[receiver] + 0.065, y, "<") for sender, receiver in row.arrows if sender > receiver
    }
    for x in sorted(xs[receiver] for sender, receiver in row.arrows if sender == receiver):
        ax.plot([x, x + 0.25, x + 0.25, x + 0.06], [y, y, y - 0.11, y - 0.11], lw=1.1, **style)
        heads.add((x + 0.05, y - 0.11, "<"))
    for x, height, marker in sorted(heads):
        ax.plot(x, height, marker, markersize=6, **style)


def _draw_event(
    ax: Axes, row: DiagramRow, y: float, xs: Sequence[float], left: float, right: float
) -> None:
    """Draw a cross on the event's lane, and its description on the side with more space."""
    x = xs[min(row.arrows)[0]]
    ax.plot(x, y, "X", markersize=8, color=EVENT_COLOR, markeredgewidth=0, zorder=3)
    max_length = int((max(right - x, x - left) - 0.12) / CHARACTER_WIDTH)
    text_x, align = (x + 0.12, "left") if right - x > x - left else (x - 0.12, "right")
    text = escape_label("; ".join(row.labels), max_length)
    _draw_text(ax, text_x, y, text, align, color=EVENT_COLOR)


def _draw_label(
    ax: Axes, row: DiagramRow, y: float, xs: Sequence[float], left: float, right: float
) -> None:
    """Draw the row's labels above its arrow, or beside the loop of a lane that sends to itself."""
    endpoints = [xs[lane] for arrow in row.arrows for lane in arrow]
    text, align = ", ".join(row.labels), "center"
    next_lane_x = min((x for x in xs if x > min(endpoints)), default=right)
    fits_between_lanes = cell_len(escape_label(text, 200)) * CHARACTER_WIDTH < next_lane_x - min(
        endpoints
    )
    x = (min(endpoints) + (next_lane_x if fits_between_lanes else max(endpoints))) / 2
    max_width = 2 * min(x - left, right - x)
    if loops := [xs[receiver] for sender, receiver in row.arrows if sender == receiver]:
        left_space, right_space = min(loops) - 0.1 - left, right - max(loops) - 0.33
        on_right = right_space > left_space - 0.5
        x, align = (max(loops) + 0.33, "left") if on_right else (min(loops) - 0.1, "right")
        max_width = right_space if on_right else left_space
    _draw_text(ax, x, y, escape_label(text, max(8, int(max_width / CHARACTER_WIDTH))), align)


def _draw_text(ax: Axes, x: float, y: float, text: str, align: str, **style: Any) -> None:
    style = {"size": 8.5, "color": TEXT_COLOR, **style}
    ax.text(x, y, text, ha=align, va="center", zorder=4, **style)
