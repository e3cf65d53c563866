"""Write a run's report as one self-contained HTML page."""

import base64
import hashlib
import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from rich.console import Group, RenderableType
from rich.filesize import decimal as size
from rich.text import Text

from actors import BadInput
from actors.metrics import costs
from actors.metrics.network_model import NETWORK_PROFILES, Network
from actors.metrics.trace import is_complete_trace
from actors.source_location import format_source_location
from scenarios.analysis import round_stepper
from scenarios.analysis.audit_redaction import redact_audit
from scenarios.analysis.plots import Plots
from scenarios.clustering.plots import list_available_plots
from scenarios.clustering.summary import render_clustering
from scenarios.config import network_profiles
from scenarios.files.output import check_output_path, open_output
from scenarios.rendering import run_summary
from scenarios.rendering.display import render_html
from scenarios.rendering.formatting import build_table, format_duration, truncate_text
from scenarios.results.record import RunRecord
from scenarios.results.record_redaction import redact_result
from scenarios.results.redaction import DisclosureLevel, select_level

if TYPE_CHECKING:
    from scenarios.auditing.report import AuditResult
    from scenarios.results.coalition_view import CoalitionView

TEMPLATES = Path(__file__).with_name("templates")
MAX_ROWS = 300
MAX_COLUMNS = 20
MAX_STEPS_COMPARED = 50_000  # each network profile simulates the whole trace


def write_html_report(
    result: RunRecord,
    path: Path,
    audit: "AuditResult | None",
    view: "CoalitionView | None",
    disclose: DisclosureLevel | None,
) -> None:
    check_output_path(path, result.protected_files, "report")
    other_protocols = {part.protocol for part in (audit, view) if part} - {result.protocol}
    if other_protocols:
        name = min(other_protocols)
        raise BadInput(f"the run is of {result.protocol}, so its report has no {name}.")
    if view and not set(view.views) <= set(result.trace.parties):
        raise BadInput("`view` has parties that are not in this run. Record it from the same job.")
    level = select_level(result.disclosure, disclose, "outputs")
    audit = audit and redact_audit(audit, result.disclosure, level)
    text = _render_page(
        redact_result(result, level), audit, view, level, has_secrets=disclose == "everything"
    )
    is_private = level != "costs" and not result.disclosure.has_example_inputs
    with open_output(path, result.protected_files, private=is_private) as file:
        file.write(text)


def _render_page(
    result: RunRecord,
    audit: "AuditResult | None",
    view: "CoalitionView | None",
    level: DisclosureLevel,
    *,
    has_secrets: bool,
) -> str:
    trace, run, plot = result.trace, result.to_dict(), Plots(result)
    script = (TEMPLATES / "stepper.js").read_text("utf-8")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "svg": _render_svg,
        "html": _render_markup,
        "truncate_text": truncate_text,
        "format_location": format_source_location,
        "read_code": (lambda _: "") if level == "costs" else round_stepper.read_source_code,
    }
    clustering = render_clustering(run, result.output_keys, is_party=bool(result.local_party))
    has_stepper = round_stepper.is_within_stepper_limits(trace)
    return environment.get_template("report.html").render(
        result=result,
        level=level,
        has_secrets=has_secrets,
        version=version("mpclab"),
        summary=Group(*run_summary.render_headline(run, *clustering)),
        audit=audit,
        plot=plot,
        clustering_plots=list_available_plots(result),
        stepper=round_stepper.build_stepper(trace, view.views if view else {})
        if has_stepper
        else None,
        limits=round_stepper.LIMITS_DESCRIPTION,
        tables=dict(_build_tables(result, run)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _render_markup(renderable: RenderableType) -> Markup:
    return Markup(render_html(renderable))


def _render_svg(draw: Callable[[], Figure]) -> Markup:
    """Return the figure as inline SVG with selectable text, or why `draw` rejected the run."""
    text_settings = matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": False})
    with text_settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser has fonts of its own
        try:
            figure = draw()
        except BadInput as error:
            return Markup("<p class='absent'>Not drawn: {}</p>").format(error)
        empty_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(image := io.StringIO(), format="svg", metadata=empty_metadata, dpi=150)
    text = image.getvalue()
    return Markup("<figure>{}</figure>").format(Markup(text[text.index("<svg") :]))


def _build_tables(result: RunRecord, run: dict[str, Any]) -> Iterator[tuple[str, RenderableType]]:
    trace, parties = result.trace, run["parties"]
    yield "parties", _build_truncated_table(parties, run_summary.build_parties_table)
    if operations := run_summary.build_operations_table(dict(islice(parties.items(), MAX_COLUMNS))):
        yield "operations", operations
    if run["spans"]:
        spans = {span["path"]: span for span in run["spans"]}
        yield (
            "spans",
            _build_truncated_table(
                spans, lambda s: run_summary.build_spans_table([*s.values()], run["phases"])
            ),
        )
    links = {" → ".join(link): cost for link, cost in costs.compute_link_costs(trace).items()}
    yield "links", _build_truncated_table(links, partial(_build_traffic_table, "link"))
    yield (
        "rounds",
        _build_truncated_table(
            costs.compute_round_costs(trace), partial(_build_traffic_table, "round")
        ),
    )
    if len(trace.steps) <= MAX_STEPS_COMPARED and is_complete_trace(trace):
        rows = (
            [
                network_profiles.describe_network(network),
                format_duration(network.compute_duration(trace)),
            ]
            for network in map(Network, NETWORK_PROFILES.values())
        )
        yield "networks", build_table(["network", "communication alone"], rows)


def _build_traffic_table(name: str, totals: Mapping[Any, costs.Traffic]) -> RenderableType:
    rows = (
        [str(key), f"{cost.messages:,}", size(cost.bytes), size(cost.payload)]
        for key, cost in totals.items()
    )
    return build_table([name, "messages", "bytes", "payload"], rows)


def _build_truncated_table(
    rows: Mapping[Any, Any], build: Callable[[dict[Any, Any]], RenderableType]
) -> RenderableType:
    table = build(dict(islice(rows.items(), MAX_ROWS)))
    if len(rows) <= MAX_ROWS:
        return table
    return Group(table, Text(f"The first {MAX_ROWS} of {len(rows):,} rows."))
