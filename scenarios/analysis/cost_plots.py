"""Plot traffic by round, by span and by link."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import EngFormatter, MaxNLocator
from rich.cells import cell_len
from rich.filesize import decimal as size

from actors import BadInput
from actors.errors import format_suggestion
from actors.metrics import costs
from actors.metrics.costs import SectionCost
from actors.metrics.trace import Message, Trace, is_complete_trace
from scenarios.analysis.party_lanes import assign_party_lanes
from scenarios.rendering.figures import (
    COLORS,
    FIGURE_WIDTH,
    GRAY,
    TEXT_COLOR,
    NotebookFigure,
    add_legend,
    escape_label,
    get_or_create_axes,
)
from scenarios.rendering.formatting import format_duration

MAX_BARS = 300
MAX_SPANS = 32


def plot_bytes_by_round(trace: Trace, by: str, log: bool, ax: Axes | None) -> Figure:
    get_group = _get_grouping_key(trace, by)
    round_count = max(1, trace.rounds)
    rounds_per_bar = math.ceil(round_count / MAX_BARS)
    cells = costs.sum_traffic_by(
        trace, lambda message: (get_group(message), (message.round - 1) // rounds_per_bar)
    )
    totals: Counter[str] = Counter()
    for name, bar in sorted(cells, key=lambda cell: cell[::-1]):
        totals[name] += cells[name, bar].bytes
    largest = dict(totals.most_common(len(COLORS)))
    names = [name for name in totals if name in largest]
    layer_indices = {name: index for index, name in enumerate(names)}
    heights = np.zeros(
        (len(names) + (len(totals) > len(names)), math.ceil(round_count / rounds_per_bar))
    )
    for (name, bar), cost in cells.items():
        heights[layer_indices.get(name, -1), bar] += cost.bytes
    figure, ax = get_or_create_axes(ax, 3.2)
    edges, tops = 0.5 + rounds_per_bar * np.arange(heights.shape[1] + 1), heights.cumsum(axis=0)
    colors = [*COLORS[: len(names)], GRAY]
    layers = [
        ax.stairs(top, edges, fill=True, color=colors[index], linewidth=0, zorder=1 - index / 99)
        for index, top in enumerate(tops)
    ]
    if round_count <= 60:
        ax.vlines(edges, 0, 1, "white", transform=ax.get_xaxis_transform(), linewidth=1.5)
    if layers:
        add_legend(
            ax, layers, [*(escape_label(name, 24) for name in names), "others"][: len(layers)]
        )
    if log and layers:
        ax.set_yscale("log")
    ax.set(xlabel="round", xlim=(edges[0], edges[-1]))
    ax.set_ylabel(
        "sent in each round" if rounds_per_bar == 1 else f"sent in every {rounds_per_bar:,} rounds"
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(EngFormatter("B"))
    return figure


def _get_grouping_key(trace: Trace, by: str) -> Callable[[Message], str]:
    lanes = assign_party_lanes(trace)
    groupings: dict[str, Callable[[Message], str]] = {
        "span": lambda message: (
            message.scope.calls[0].path if message.scope.calls else message.label
        ),
        "phase": lambda message: message.scope.phase,
        "sender": lambda message: lanes.titles[lanes.lane_by_party[message.sender]],
        "label": lambda message: message.label,
    }
    if by not in groupings:
        raise BadInput(
            f"bytes cannot be grouped by {by!r}. {format_suggestion(str(by), groupings)}"
        )
    return groupings[by]


def plot_spans(trace: Trace, by_span: Mapping[str, SectionCost], depth: int | None) -> Figure:
    total = SectionCost(1, trace.rounds, trace.bytes, seconds=trace.seconds)
    if depth is None:
        levels = sorted(path.count("/") for path in by_span)
        depth = max(1, levels[MAX_SPANS]) if levels[MAX_SPANS:] else len(levels)
    paths = [path for path in by_span if path.count("/") < depth]
    largest = set(sorted(paths, key=lambda path: -by_span[path].bytes)[:MAX_SPANS])
    shown_paths = [path for path in paths if path in largest]
    rows = [total, *(by_span[path] for path in shown_paths)]
    figure = NotebookFigure(figsize=(FIGURE_WIDTH, 0.6 + 0.23 * len(rows)), layout="constrained")
    panels: dict[str, tuple[str, Callable[[Any], str]]] = {
        "rounds": ("rounds", "{:,}".format),
        "bytes": ("bytes", size),
        "wall time": ("seconds", format_duration),
    }
    if not is_complete_trace(trace):
        del panels["rounds"]
    colors = [GRAY, *(COLORS[4 if "/" in path else 0] for path in shown_paths)]
    axes = figure.subplots(1, len(panels))
    for ax, (title, (name, format_value)) in zip(axes, panels.items(), strict=True):
        values = [getattr(row, name) for row in rows]
        ax.barh(range(len(rows)), values, color=colors, height=0.7)
        for y, value in enumerate(values):
            ax.text(value, y, f"\xa0{format_value(value)}", size=8.5, va="center", in_layout=False)
        ax.set(xlim=(0, 1.45 * max(values) or 1), ylim=(len(rows) - 0.5, -0.5))
        ax.set_title(title, loc="left", size=10)
        ax.set_axis_off()
    names = ["whole run", *(_format_span_label(path, by_span[path].calls) for path in shown_paths)]
    margin = 0.075 * max(map(cell_len, names)) + 0.15
    for y, name in enumerate(names):
        placement = {"xycoords": "data", "textcoords": "offset points", "annotation_clip": False}
        axes[0].annotate(name, (0, y), (-72 * margin, 0), size=9, va="center", **placement)
    if len(shown_paths) < len(paths):
        figure.supxlabel(f"The {len(shown_paths)} spans of {len(paths):,} with most bytes", size=9)
    return figure


def _format_span_label(path: str, calls: int) -> str:
    name = escape_label(path.rpartition("/")[2], 28)
    indent = "\xa0" * 4 * min(6, path.count("/"))
    return f"{indent}{name} × {calls:,}" if calls > 1 else indent + name


def plot_topology(trace: Trace, ax: Axes | None) -> Figure:
    lanes = assign_party_lanes(trace)
    links = costs.sum_traffic_by(
        trace,
        lambda message: (
            lanes.lane_by_party[message.sender],
            lanes.lane_by_party[message.receiver],
        ),
    )
    angles = np.pi - 2 * np.pi * np.arange(len(lanes.titles)) / len(lanes.titles)
    positions = np.column_stack([1.5 * np.cos(angles), np.sin(angles)])
    figure, ax = get_or_create_axes(ax, 2.2 if len(positions) < 3 else 4.2, 6.5)
    captions = [escape_label(title, 20) for title in lanes.titles]
    for (sender, receiver), cost in links.items():
        if sender == receiver:
            captions[sender] += f"\n{size(cost.bytes)} within"
    box = {"boxstyle": "round,pad=0.5", "facecolor": "#eaf3f9", "edgecolor": COLORS[0]}
    nodes = [
        ax.text(
            x, y, caption, ha="center", va="center", color=TEXT_COLOR, bbox=box, size=9.5, zorder=3
        )
        for (x, y), caption in zip(positions, captions, strict=True)
    ]
    link_bytes = {link: links[link].bytes for link in sorted(links) if link[0] != link[1]}
    for (sender, receiver), sent in link_bytes.items():
        start, end = positions[sender], positions[receiver]
        arrow = FancyArrowPatch(
            tuple(start),
            tuple(end),
            patchA=nodes[sender].get_bbox_patch(),
            patchB=nodes[receiver].get_bbox_patch(),
            arrowstyle="-|>",
            connectionstyle="arc3,rad=0.16",
            mutation_scale=14,
            color=COLORS[0],
            linewidth=0.7 + 2.3 * math.sqrt(sent / max(1, *link_bytes.values())),
            zorder=4,  # after the nodes, whose boxes are placed as they are drawn
        )
        ax.add_artist(arrow)
        if len(link_bytes) <= 12:  # more would overlap
            x, y = 0.6 * start + 0.4 * end + 0.077 * (end - start)[::-1] * (1, -1)
            label_box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
            ax.text(x, y, size(sent), ha="center", va="center", size=8.5, bbox=label_box, zorder=5)
    (left, bottom), (right, top) = positions.min(axis=0), positions.max(axis=0)
    ax.set(xlim=(left - 0.6, right + 0.6), ylim=(bottom - 0.45, top + 0.45), aspect="equal")
    ax.set_axis_off()
    return figure
