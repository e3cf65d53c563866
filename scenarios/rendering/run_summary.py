"""Render a run's result for a terminal or a notebook."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any

from rich.console import Group, RenderableType
from rich.filesize import decimal as size
from rich.table import Table
from rich.text import Text

from scenarios.rendering.event_summary import render_events
from scenarios.rendering.formatting import (
    build_table,
    format_count,
    format_duration,
    make_text_line,
    truncate_text,
)

OutputLines = Mapping[str, Sequence[RenderableType]]  # replace the default line of an output
_MAX_OUTPUTS = 50
_MAX_SPANS = 300


def render_run(
    run: Mapping[str, Any], output_lines: OutputLines, first_lines: Sequence[RenderableType] = ()
) -> RenderableType:
    """Render the headline and the cost tables of `run`, the result's JSON document."""
    spans = build_spans_table(run["spans"][:_MAX_SPANS], run["phases"]) if run["spans"] else None
    parts = render_headline(run, output_lines, first_lines)
    for costs in (
        build_parties_table(run["parties"]),
        build_operations_table(run["parties"]),
        spans,
    ):
        parts += ["", costs] if costs else []
    if (omitted_count := len(run["spans"]) - _MAX_SPANS) > 0:
        parts.append(
            Text(f"… and {format_count(omitted_count, 'more step')}; --json has them all.")
        )
    return Group(*parts)


def render_headline(
    run: Mapping[str, Any], output_lines: OutputLines, first_lines: Sequence[RenderableType] = ()
) -> list[RenderableType]:
    """Render `first_lines`, then the protocol, parameters, notes, output, verdict and totals."""
    params = {name: value for name, value in run["params"].items() if value is not None}
    settings = ", ".join(f"{name}={truncate_text(value)}" for name, value in params.items())
    parts: list[RenderableType] = [Text.assemble((run["protocol"], "bold"), "  ", settings)]
    parts += _render_data(run["data"]) if run["data"] else []
    parts += [make_text_line(f"Note: {note}", "yellow") for note in run["notes"]]
    if withheld := run.get("withheld"):
        parts.append(Text(f"Withheld, since they may be secret: {', '.join(withheld)}.", "yellow"))
    return [
        *first_lines,
        *parts,
        "",
        *_render_output(run, output_lines),
        *render_events(run),
        *_render_verdict(run),
        "",
        *_render_totals(run),
    ]


def _render_data(data: Mapping[str, Any]) -> Iterator[Text]:
    pairs = zip_longest(data["columns"], data["bounds"] or ())
    columns_text = ", ".join(f"{name} {bounds}" if bounds else name for name, bounds in pairs)
    precision = "" if data["decimals"] is None else f", at {data['decimals']} decimals"
    yield make_text_line(f"Columns: {textwrap.shorten(columns_text, 600)}{precision}")
    if skipped := ", ".join(f"{name} ({reason})" for name, reason in data["skipped"].items()):
        yield make_text_line(f"Skipped: {skipped}")


def _render_output(run: Mapping[str, Any], output_lines: OutputLines) -> Iterator[RenderableType]:
    for name, value in islice(run["output"].items(), _MAX_OUTPUTS):
        if name in output_lines:
            yield from output_lines[name]
        else:
            yield make_text_line(f"{name}: {truncate_text(value, 200 if run['data'] else 2000)}")
    if (omitted_count := len(run["output"]) - _MAX_OUTPUTS) > 0:
        yield Text(f"… and {format_count(omitted_count, 'more output')}")


def _render_verdict(run: Mapping[str, Any]) -> Iterator[Text]:
    if run["correct"] is None and run.get("aborted"):
        yield Text("Aborted: no output was compared with the plaintext answer.", "yellow")
    elif run["correct"] is None:
        yield Text("Not checked: there is no one plaintext answer to compare with.", "yellow")
    elif run["correct"]:
        trials_text = (
            f", here and on {format_count(run['trials'], 'random input')}" if run["trials"] else ""
        )
        yield Text(f"Correct: the output equals the plaintext answer{trials_text}.", "green")
    else:
        yield Text("WRONG: the output differs from the plaintext answer.", "bold red")
    yield from (make_text_line(f"Missed: {miss}", "red") for miss in run["misses"])


def _render_totals(run: Mapping[str, Any]) -> Iterator[Text]:
    yield Text(
        f"{format_count(run['rounds'], 'round')}, {size(run['bytes'])} in "
        f"{format_count(run['messages'], 'message')} "
        f"({size(run['payload'])} of payload), {format_duration(run['seconds'])}",
        "bold",
    )
    if run["network_seconds"] is not None:
        yield Text(
            f"On the modelled network: {format_duration(run['network_seconds'])} to communicate, "
            f"{format_duration(run['predicted_seconds'])} with computation"
        )
    if run["digest"]:
        yield Text(f"Transcript: {run['digest']}")


def build_parties_table(parties: Mapping[str, Any]) -> Table:
    rows = (
        [
            name if cost["count"] == 1 else f"{name} × {cost['count']:,}",
            *(size(cost["sent"]), size(cost["received"])),
            "" if cost["seconds"] is None else format_duration(cost["seconds"]),
        ]
        for name, cost in parties.items()
    )
    return build_table(["party", "sent", "received", "CPU time"], rows)


def build_operations_table(parties: Mapping[str, Any]) -> Table | None:
    counts = [cost["operations"] for cost in parties.values()]
    names = sorted({name for party_counts in counts for name in party_counts}, key=str.casefold)
    rows = (
        [
            name,
            *(f"{party_counts[name]:,}" if name in party_counts else "" for party_counts in counts),
        ]
        for name in names
    )
    return build_table(["operation", *parties], rows) if names else None


def build_spans_table(spans: Sequence[Mapping[str, Any]], phases: Mapping[str, Any]) -> Table:
    def format_costs(cost: Mapping[str, Any]) -> list[str]:
        rounds = "" if cost["rounds"] is None else f"{cost['rounds']:,}"
        return [rounds, size(cost["bytes"]), format_duration(cost["seconds"])]

    rows = [
        [
            "  " * span["path"].count("/") + span["path"].rpartition("/")[2],
            f"{span['calls']:,}",
            *format_costs(span),
        ]
        for span in spans
    ]
    if len(phases) > 1:
        rows += [[], *([f"{name} phase", "", *format_costs(cost)] for name, cost in phases.items())]
    return build_table(["step", "calls", "rounds", "bytes", "time"], rows)
