"""Render a clustering's outputs for a run's summary: centers, distances and quality scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from actors import Outputs
from scenarios.rendering.formatting import build_table, format_count, make_text_line, truncate_text

_MAX_TABLE_COLUMNS = 6
_MAX_TABLE_ROWS = 100
_SCORE_TITLES = {"silhouette": "silhouette", "f1": "F1", "adjusted_rand": "adjusted Rand index"}


def render_clustering(
    run: Mapping[str, Any], keys: Outputs, *, is_party: bool
) -> tuple[dict[str, list[RenderableType]], list[RenderableType]]:
    """Return the lines of each clustering output in `run`, and those that lead a party's summary.

    `run` is the result's JSON document.
    """
    lines = _render_outputs(run, keys)
    if is_party and (clusters := _render_party_clusters(run, keys)):
        return lines | {keys.centers: []}, [*clusters, ""]
    return lines, []


def _render_outputs(run: Mapping[str, Any], keys: Outputs) -> dict[str, list[RenderableType]]:
    if not run["data"]:
        return {}
    output, lines = run["output"], dict[str, list[RenderableType]]()
    if keys.centers in output:
        lines[keys.centers] = [
            build_cluster_table(output[keys.centers], run["data"]["columns"], {})
        ]
    names = {keys.reachability, keys.core_distances}
    if run["data"]["scale"] == "standard":
        names |= {"means", "variances"}
    for key in output.keys() & names:
        text = ", ".join("∞" if distance is None else f"{distance:.6g}" for distance in output[key])
        lines[key] = [make_text_line(f"{key}: {truncate_text(f'[{text}]', 200)}")]
    if run["quality"]:
        labels = output[keys.labels]
        lines[keys.labels] = [
            make_text_line(f"{keys.labels}: {truncate_text(labels, 200)}"),
            _render_quality(labels, run["quality"]),
        ]
    return lines


def _render_party_clusters(run: Mapping[str, Any], keys: Outputs) -> list[RenderableType]:
    """Return the numbered clusters with which one party's summary starts, if it learned any."""
    output = run["output"] if run["data"] else {}
    labels, sizes = (_get_integers(output, key) for key in (keys.labels, "sizes"))
    centers = output.get(keys.centers)
    counts = Counter(labels or ())
    if centers is None:
        rows = [[str(label), f"{counts[label]:,}"] for label in sorted(counts) if label >= 0]
        return (
            [_render_quality(labels, {}), build_table(["cluster", "rows"], rows)] if labels else []
        )
    row_counts = {"rows": sizes} if sizes and len(sizes) == len(centers) else {}
    if labels is not None:
        row_counts["your rows"] = [counts[index] for index in range(len(centers))]
    title = f"{format_count(len(centers), 'cluster')}, with centres in the data's units"
    return [Text(title, "bold"), build_cluster_table(centers, run["data"]["columns"], row_counts)]


def _get_integers(output: Mapping[str, Any], key: str) -> list[int] | None:
    """A user's protocol may have any value under `key`."""
    values = output.get(key)
    return values if isinstance(values, list) and all(type(x) is int for x in values) else None


def build_cluster_table(
    centers: Sequence[Any], columns: Sequence[str], sizes: Mapping[str, Sequence[int]]
) -> RenderableType:
    """Tabulate `centers` beside `sizes`, which maps a heading to a row count for each cluster."""
    rows = [
        [
            str(index),
            *(f"{counts[index]:,}" for counts in sizes.values()),
            *map(str, center or ["withheld", *[""] * (len(columns) - 1)]),
        ]
        for index, center in enumerate(centers)
    ]
    headings = ["cluster", *sizes, *columns]
    if len(columns) <= _MAX_TABLE_COLUMNS:
        return build_table(headings, rows)
    if len(centers) <= _MAX_TABLE_COLUMNS and len(columns) <= _MAX_TABLE_ROWS:
        transposed_headings, *transposed_rows = zip(headings, *rows, strict=True)
        return build_table(transposed_headings, transposed_rows)
    first_column = 1 + len(sizes)
    merged_rows = (
        [*row[:first_column], truncate_text(center or "withheld", 2000)]
        for row, center in zip(rows, centers, strict=True)
    )
    return build_table([*headings[:first_column], "centre"], merged_rows, left_aligned_count=4)


def _render_quality(labels: list[int], scores: Mapping[str, float | None]) -> Text:
    clusters = format_count(len(set(labels) - {-1}), "cluster")
    parts = [f"{clusters} and {format_count(labels.count(-1), 'row')} of noise"]
    parts += [f"{_SCORE_TITLES[key]} {x:.3f}" for key, x in scores.items() if x is not None]
    return Text(", ".join(parts))
