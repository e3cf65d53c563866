"""Plot when each party computes and transmits on a modeled network, and the critical path."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, StepPatch
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from actors.metrics.network_model import NetworkTiming
from scenarios.analysis.party_lanes import assign_party_lanes
from scenarios.rendering.figures import COLORS, add_legend, escape_label, get_or_create_axes
from scenarios.rendering.formatting import format_duration

BIN_COUNT = 600  # so that the drawing does not grow with the run
CAUSE_COLORS = {"computation": COLORS[1], "transmission": COLORS[0], "latency": "#b9dcf2"}
Intervals = list[float]  # start, end, start, end, …


def plot_timeline(
    timing: NetworkTiming, network: str, computation: bool, ax: Axes | None
) -> Figure:
    lanes, steps = assign_party_lanes(timing.trace), timing.trace.steps
    busy: defaultdict[tuple[int, str], Intervals] = defaultdict(list)
    for step, end in zip(steps, timing.compute_end_times, strict=True) if computation else ():
        busy[lanes.lane_by_party[step.party], "computation"] += end - step.cpu_seconds, end
    for index, transfer in timing.transfers.items():
        busy[lanes.lane_by_party[steps[index].party], "transmission"] += (
            transfer.start_time,
            transfer.sent_time,
        )
        busy[lanes.lane_by_party[steps[index].party], "latency"] += (
            transfer.sent_time,
            transfer.arrival_time,
        )
    critical: dict[str, Intervals] = {
        cause: [] for cause in CAUSE_COLORS if computation or cause != "computation"
    }
    for segment in (
        segment for segment in timing.iter_critical_segments() if segment.cause in critical
    ):
        critical[segment.cause] += segment.start, segment.end

    figure, ax = get_or_create_axes(ax, 1.5 + 0.5 * len(lanes.titles))
    edges = np.linspace(0, timing.seconds or 1, BIN_COUNT + 1)

    def draw_band(
        cause: str, bottom: NDArray[np.float64] | float, height: NDArray[np.float64]
    ) -> None:
        levels = np.round(np.broadcast_arrays(bottom, bottom + height), 2)
        changes = np.flatnonzero(np.diff(levels, prepend=np.nan).any(axis=0))  # keeps files small
        low, high = levels[:, changes]
        corners = edges[[*changes, -1]]
        # Unlike ax.stairs, this does not walk the outline to find limits that are set below.
        ax.add_artist(
            StepPatch(high, corners, baseline=low, color=CAUSE_COLORS[cause], linewidth=0)
        )

    stacked = np.full(BIN_COUNT, 0.7)
    for cause, intervals in critical.items():
        draw_band(cause, stacked, height := 0.75 * _compute_coverage(intervals, edges))
        stacked = stacked + height
    track_height = 0.8 / len(critical)
    for lane in range(len(lanes.titles)):
        ax.axhline(0.5 - lane, color="#dde2e7", linewidth=0.6)
        for track_index, cause in enumerate(critical):
            bottom = 0.4 - lane - track_height * (track_index + 1)
            draw_band(
                cause, bottom, 0.92 * track_height * _compute_coverage(busy[lane, cause], edges)
            )
    names = ["critical path", *(escape_label(title, 20) for title in lanes.titles)]
    ax.set_yticks(1 - np.arange(len(names)), names)
    ax.tick_params(axis="y", length=0)
    ax.set(xlim=(0, edges[-1]), ylim=(0.5 - len(lanes.titles), 1.55))
    ax.xaxis.set_major_formatter(EngFormatter("s") if edges[-1] < 1000 else "{x:,.0f} s")
    ax.set_title(f"{format_duration(timing.seconds)} on {network}", loc="left", size=10)
    totals = {cause: sum(bounds[1::2]) - sum(bounds[::2]) for cause, bounds in critical.items()}
    labels = [f"{cause}\n {format_duration(total)} critical" for cause, total in totals.items()]
    add_legend(ax, [Patch(color=CAUSE_COLORS[cause]) for cause in totals], labels)
    return figure


def _compute_coverage(intervals: Intervals, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the fraction of each bin between `edges` that at least one interval covers."""
    if not intervals:
        return np.zeros(len(edges) - 1)
    table = np.reshape(intervals, (-1, 2))
    starts, ends = table[np.argsort(table[:, 0])].T
    ends = np.maximum.accumulate(ends)
    starts[1:] = np.maximum(starts[1:], ends[:-1])  # now none overlaps another
    covered = np.cumsum(ends - starts)
    times = np.column_stack([starts, ends]).ravel()
    totals = np.column_stack([covered - (ends - starts), covered]).ravel()
    return np.asarray(np.diff(np.interp(edges, times, totals)) / np.diff(edges))
