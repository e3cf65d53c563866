"""Plot a clustering's output: its points and centers, or its reachability distances."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from actors import BadInput
from actors.errors import format_suggestion
from scenarios.rendering.figures import (
    COLORS,
    GRAY,
    TEXT_COLOR,
    add_legend,
    escape_label,
    get_or_create_axes,
)
from scenarios.rendering.fonts import add_fallback_fonts

if TYPE_CHECKING:
    from scenarios.results.record import RunRecord

MAX_VECTOR_MARKS = 1000  # more are drawn as an image, even in SVG
MAX_NUMBERED_CENTERS = 50
CLUSTER_COLORS = *COLORS, GRAY  # the last is for noise
FloatArray = NDArray[np.float64]


def list_available_plots(result: "RunRecord") -> list[Callable[[], Figure]]:
    """Return a function for each plot that the outputs and the table of `result` allow."""
    clustering = _get_clustering(result) if result.data else {}
    plots: list[Callable[[], Figure]] = []
    if "centers" in clustering or (result.table and "labels" in clustering):
        plots.append(lambda: add_fallback_fonts(plot_clusters(result, None, None, None)))
    if "reachability" in clustering:
        plots.append(lambda: add_fallback_fonts(plot_reachability(result, None)))
    return plots


def plot_clusters(
    result: "RunRecord", columns: Sequence[str] | None, points: ArrayLike | None, ax: Axes | None
) -> Figure:
    _require_outputs(result, "centers", "labels")
    if result.data is None:
        raise BadInput(f"{result.protocol} reads no table here, so there are no clusters to plot.")
    names = list(result.data["columns"])
    column_indices = _get_column_indices(columns, names)
    all_centers = _get_clustering(result).get("centers", [])
    opened_indices = [index for index, center in enumerate(all_centers) if center is not None]
    centers = _convert_to_matrix(
        [all_centers[index] for index in opened_indices], len(names), "the centres"
    )
    if points is None and result.table and not result.table.is_partial:
        points = result.table.dataset.encoding.decode(result.table.dataset.points)
    if isinstance(points, pd.DataFrame):
        points = _select_columns(points, names)
    rows = _convert_to_matrix([] if points is None else points, len(names), "points")
    if not len(rows) and not opened_indices:
        raise BadInput(
            "this result holds neither points, which are inputs, nor centres. "
            "Pass the rows that were clustered as points=."
        )
    labels = _get_point_labels(result, rows, centers, opened_indices)
    figure, ax = get_or_create_axes(ax, 4.6, 6.5)

    def get_coordinates(
        table: FloatArray, cluster_indices: ArrayLike
    ) -> tuple[FloatArray, ArrayLike]:
        return table[:, column_indices[0]], table[:, column_indices[1]] if column_indices[
            1:
        ] else cluster_indices

    color_indices = _get_color_indices(labels)
    for color_index in np.unique(
        color_indices
    ):  # marks of one colour are drawn far faster than mixed ones
        ax.scatter(
            *get_coordinates(
                rows[color_indices == color_index], labels[color_indices == color_index]
            ),
            color=CLUSTER_COLORS[color_index],
            s=np.clip(8000 / len(rows), 3, 24),
            linewidths=0,
            rasterized=len(rows) > MAX_VECTOR_MARKS,
        )
    marks = ax.scatter(
        *get_coordinates(centers, opened_indices), 90, TEXT_COLOR, marker="X", edgecolors="white"
    )
    if not len(rows) and len(opened_indices) <= MAX_NUMBERED_CENTERS:  # no color identifies them
        for index, position in zip(opened_indices, np.asarray(marks.get_offsets()), strict=True):
            ax.annotate(
                str(index), tuple(position), (-8, 0), textcoords="offset points", ha="right"
            )
    handles, captions = _build_legend_entries(labels)
    if opened_indices:
        handles.append(marks)
        captions.append("centre")
    add_legend(ax, handles, captions)
    ax.set_xlabel(escape_label(names[column_indices[0]]))
    ax.set_ylabel(escape_label(names[column_indices[1]]) if column_indices[1:] else "cluster")
    if len(rows) and "labels" not in _get_clustering(result):
        nearest = (
            "nearest centre" if len(opened_indices) == len(all_centers) else "nearest opened centre"
        )
        ax.set_title(f"Coloured by {nearest}, outside the protocol", loc="left", size=10)
    return figure


def plot_reachability(result: "RunRecord", ax: Axes | None) -> Figure:
    _require_outputs(result, "reachability")
    order = np.asarray(_get_clustering(result)["ordering"])
    distances = np.asarray(_get_clustering(result)["reachability"], float)[order]
    labels = np.asarray(_get_clustering(result)["labels"])[order]
    finite, cut = np.isfinite(distances), result.params.get("cut")
    cut = cut if isinstance(cut, int | float) and np.isfinite(cut) else None
    top = 1.1 * max(distances[finite].max(initial=0), cut or 0) or 1
    figure, ax = get_or_create_axes(ax, 3.2)
    edges, color_indices = np.arange(len(order) + 1) - 0.5, _get_color_indices(labels)
    for color_index in np.unique(color_indices):
        heights = np.where(finite & (color_indices == color_index), distances, 0)
        bars = ax.stairs(heights, edges, fill=True, color=CLUSTER_COLORS[color_index], linewidth=0)
        bars.set_rasterized(len(order) > MAX_VECTOR_MARKS)
    ax.vlines(np.flatnonzero(~finite), 0, top, GRAY, "dotted", linewidth=1)
    handles, captions = _build_legend_entries(labels)
    handles.append(Line2D([], [], color=GRAY, linestyle="dotted"))
    captions.append("undefined")
    if cut is not None:
        handles.append(ax.axhline(cut, color=TEXT_COLOR, linestyle="dashed", linewidth=1))
        captions.append(f"cut at {cut:g}")
    add_legend(ax, handles, captions)
    ax.set(xlabel="position in the ordering", ylabel="reachability distance", ylim=(0, top))
    ax.margins(x=0.01)
    return figure


def _require_outputs(result: "RunRecord", *names: str) -> None:
    if result.disclosure.outputs_withheld:
        raise BadInput('this result was saved without its outputs. Save with disclose="outputs".')
    if not any(name in _get_clustering(result) for name in names):
        raise BadInput(f"this run of {result.protocol} outputs no {' or '.join(names)} to plot.")


def _get_column_indices(columns: Sequence[str] | None, names: list[str]) -> list[int]:
    if columns is None:
        return list(range(len(names)))[:2]
    is_single = isinstance(columns, str) or not isinstance(columns, Iterable)
    selected: list[Any] = [columns] if is_single else list(columns)
    if len(selected) not in (1, 2):
        raise BadInput(f"a plot shows one column or two, not {len(selected)}.")
    if unknown := [column for column in selected if column not in names]:
        suggestion = format_suggestion(str(unknown[0]), names)
        raise BadInput(f"the run used no column {unknown[0]!r}. {suggestion}")
    return [names.index(column) for column in selected]


def _select_columns(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return the columns `names`. A frame that has none of them is used in its own order."""
    frame = frame.rename(columns=lambda name: str(name).strip())
    missing = [name for name in names if name not in frame]
    if missing and missing != names:
        raise BadInput(f"points has no column {missing[0]!r}, which the run used.")
    return frame if missing else frame[names]


def _convert_to_matrix(rows: Any, width: int, name: str) -> FloatArray:
    try:
        return np.asarray(rows, float).reshape(len(rows), width)
    except (TypeError, ValueError):
        raise BadInput(f"{name} must be rows of {width} numbers, one for each column.") from None


def _get_point_labels(
    result: "RunRecord", rows: FloatArray, centers: FloatArray, opened_indices: list[int]
) -> NDArray[Any]:
    if not len(rows):
        return np.zeros(0, int)
    if (labels := _get_clustering(result).get("labels")) is not None:
        if len(labels) != len(rows):
            raise BadInput(f"there are {len(labels):,} labels for {len(rows):,} points.")
        return np.asarray(labels)
    if not opened_indices:
        return np.full(len(rows), -1)
    column_ranges = np.ones(rows.shape[1])
    if result.data and result.data["scale"] == "bounds":  # the protocol measured in these units
        column_ranges = np.ptp(np.asarray(result.data["bounds"] or rows.T, float), axis=1)
    elif result.data and result.data["scale"] == "standard":
        column_ranges = np.sqrt(result.output.get("variances", column_ranges))
    column_ranges[column_ranges == 0] = 1
    distances = [np.square((rows - center) / column_ranges).sum(axis=1) for center in centers]
    return np.asarray(np.take(opened_indices, np.argmin(distances, axis=0)))


def _get_color_indices(labels: NDArray[Any]) -> NDArray[Any]:
    return np.where(labels < 0, len(COLORS), labels % len(COLORS))


def _build_legend_entries(labels: NDArray[Any]) -> tuple[list[Artist], list[str]]:
    """Return the handles and captions. Clusters are listed only if no two share a color."""
    distinct_labels = np.unique(labels)
    distinct_labels = (
        distinct_labels
        if distinct_labels.max(initial=0) < len(COLORS)
        else distinct_labels[distinct_labels < 0]
    )
    captions = ["noise" if label < 0 else f"cluster {label}" for label in distinct_labels]
    return [
        Patch(color=CLUSTER_COLORS[color_index])
        for color_index in _get_color_indices(distinct_labels)
    ], captions


def _get_clustering(result: "RunRecord") -> dict[str, Any]:
    return result.output_keys.select_clustering(result.output)
