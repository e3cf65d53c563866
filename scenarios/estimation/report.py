"""The result of an estimate, and its text, JSON and LaTeX forms."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.filesize import decimal as size
from rich.text import Text

from actors import BadInput
from actors.errors import format_suggestion
from scenarios.estimation.cost_summary import CostSummary
from scenarios.estimation.formulas import CostFormula
from scenarios.estimation.measurement import SizeValues
from scenarios.estimation.size_schedule import format_sizes
from scenarios.rendering.display import Displayable
from scenarios.rendering.formatting import build_table, format_duration, truncate_text
from scenarios.values.json_conversion import to_json_value

if TYPE_CHECKING:
    from pandas import DataFrame

VALIDATED_METRICS = ("rounds", "bytes", "seconds")
_MAX_FORMULA_ROWS = 90
_SECONDS_PER_UNIT = {"years": 365.25 * 86_400, "days": 86_400, "hours": 3600, "minutes": 60}


@dataclass(frozen=True)
class HoldoutCheck:
    """A run, beside what was predicted for it by a fit that left it out."""

    sizes: SizeValues
    measured: Mapping[str, float]
    predicted: Mapping[str, float]

    @property
    def error(self) -> dict[str, float]:
        return {
            name: (self.predicted[name] - measured) / (measured or 1)
            for name, measured in self.measured.items()
        }


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Displayable):
    protocol: str
    params: Mapping[str, Any]  # the public ones
    withheld_params: Sequence[str]
    cost_summary: CostSummary
    measured: bool  # whether the job itself was run, so that nothing is extrapolated
    largest: SizeValues  # of each size, the largest value that was run
    small_runs: Sequence[Mapping[str, float]]
    checks: Sequence[HoldoutCheck]
    refusals: Sequence[str]  # why `run` would refuse the job
    notes: Sequence[str]
    cost_formulas: Sequence[CostFormula]
    switched_choices: Sequence[str]  # those that the small runs made as the full-size job would
    uncertainties: Mapping[str, int]  # by metric, a very different prediction from fewer runs

    @property
    def rounds(self) -> int:
        return self.cost_summary.rounds

    @property
    def bytes(self) -> int:
        return self.cost_summary.bytes

    @property
    def seconds(self) -> float:
        """Wall time with all parties in one process, as `run` measures it."""
        return self.cost_summary.seconds

    @property
    def network_seconds(self) -> float | None:
        return self.cost_summary.network_seconds

    @property
    def predicted_seconds(self) -> float | None:
        return self.cost_summary.predicted_seconds

    @property
    def error(self) -> dict[str, float]:
        """The worst relative error among the checks, with its sign."""
        errors = [check.error for check in self.checks]
        return {
            name: max((check_errors[name] for check_errors in errors), key=abs, default=0)
            for name in VALIDATED_METRICS
        }

    @property
    def parties(self) -> "DataFrame":
        return _build_frame(
            [{"party": key, **row} for key, row in self.cost_summary.parties.items()], "party"
        )

    @property
    def spans(self) -> "DataFrame":
        return _build_frame(self._list_span_rows(), "path")

    @property
    def phases(self) -> "DataFrame":
        phases = self.cost_summary.phases
        return _build_frame([{"phase": name, **row} for name, row in phases.items()], "phase")

    @property
    def network_seconds_online(self) -> float | None:
        return self.cost_summary.phases["online"]["network_seconds"]

    @property
    def formulas(self) -> dict[str, str]:
        """The whole job's `rounds` and `bytes`, as Python expressions in the scaled sizes."""
        return {
            formula.metric: formula.text
            for formula in self.cost_formulas
            if formula.scope == "total" and formula.metric in ("rounds", "bytes")
        }

    def get_formula(self, metric: str, *, span: str = "", phase: str = "") -> CostFormula:
        """Return the formula of `metric` for the whole job, or for one `span` or one `phase`."""
        if span and phase:
            raise BadInput("give `span` or `phase`, but not both.")
        scope = "span" if span else "phase" if phase else "total"
        names = [formula.name for formula in self.cost_formulas if formula.scope == scope]
        if (name := span or phase) not in names:
            raise BadInput(
                f"there is no {scope} {name!r}. {format_suggestion(name, dict.fromkeys(names))}"
            )
        formulas = {
            formula.metric: formula
            for formula in self.cost_formulas
            if (formula.scope, formula.name) == (scope, name)
        }
        if metric not in formulas:
            raise BadInput(f"there is no metric {metric!r}. {format_suggestion(metric, formulas)}")
        return formulas[metric]

    def to_latex(self) -> str:
        """Return the formulas of the whole job, its phases and its top-level spans as a tabular."""
        from scenarios.analysis.cost_frame import escape_latex

        lines = [r"\begin{tabular}{lll}", r"\toprule", r"part & cost & formula \\", r"\midrule"]
        for title, formula in self._list_main_formulas():
            relation = "=" if formula.exact else r"\approx"
            lines.append(
                rf"{escape_latex(title)} & {formula.metric} & ${relation} {formula.latex}$ \\"
            )
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def _list_main_formulas(self) -> list[tuple[str, CostFormula]]:
        """Return each formula to display with its title, which only a section's first one has."""
        has_phases = sum(bool(row["bytes"]) for row in self.cost_summary.phases.values()) > 1
        rows = []
        for formula in self.cost_formulas:
            titles = {"total": "whole job", "phase": f"{formula.name} phase"}
            title = titles.get(formula.scope, formula.name) if formula.metric == "rounds" else ""
            is_shown = has_phases if formula.scope == "phase" else "/" not in formula.name
            if is_shown and formula.metric != "messages":
                rows.append((title, formula))
        return rows[:_MAX_FORMULA_ROWS]

    @property
    def runs(self) -> "DataFrame":
        return _build_frame(self.small_runs)

    def _list_span_rows(self) -> list[dict[str, Any]]:
        return [{"path": path, **row} for path, row in self.cost_summary.spans.items()]

    def to_dict(self) -> dict[str, Any]:
        """The document that `mpclab estimate --json` prints."""
        document: dict[str, Any] = to_json_value(
            {
                "protocol": self.protocol,
                "params": self.params,
                "withheld": self.withheld_params,
                **asdict(self.cost_summary),
                "spans": self._list_span_rows(),
                "formulas": self.formulas,
                "cost_formulas": list(map(asdict, self.cost_formulas)),
                "switched_choices": self.switched_choices,
                "measured": self.measured,
                "uncertainties": self.uncertainties,
                "error": self.error,
                "checks": [{**asdict(check), "error": check.error} for check in self.checks],
                "largest": self.largest,
                "runs": self.small_runs,
                "refusals": self.refusals,
                "notes": self.notes,
            }
        )
        return document

    def __rich__(self) -> RenderableType:
        return Group(*self._render_lines())

    def _render_lines(self) -> Iterator[RenderableType]:
        settings = (
            f"{key}={truncate_text(value)}"
            for key, value in self.params.items()
            if value is not None
        )
        yield Text.assemble((self.protocol, "bold"), "  ", ", ".join(settings))
        if names := ", ".join(self.withheld_params):
            yield Text(f"Withheld, since they may be secret: {names}.", "yellow")
        yield from (Text(f"Note: {note}", "yellow") for note in self.notes)
        yield from (
            Text(f"A real run would be refused: {reason}", "red") for reason in self.refusals
        )
        yield from self._render_totals()
        if self.network_seconds is not None and self.predicted_seconds is not None:
            yield Text(
                f"On the network: {_format_long_duration(self.network_seconds)} for communication, "
                f"{_format_long_duration(self.predicted_seconds)} with computation"
            )
        if not self.measured:
            yield Text(f"From {len(self.small_runs)} runs, up to {format_sizes(self.largest)}.")
        if names := ", ".join(self.switched_choices):
            yield Text(f"The small runs used the full-size job's choice of: {names}.")
        for check in self.checks:
            errors = ", ".join(f"{name} {error:+.2%}" for name, error in check.error.items())
            yield Text(f"Error at {format_sizes(check.sizes)}, which was not fitted: {errors}")
        yield ""
        yield build_table(
            ["Party", "Sent", "Received", "CPU"],
            (
                [
                    name if row["count"] == 1 else f"{name} × {row['count']:,}",
                    *(size(int(row[key])) for key in ("sent", "received")),
                    _format_long_duration(row["seconds"]),
                ]
                for name, row in self.cost_summary.parties.items()
            ),
        )
        yield from ("", self._build_phases_table(), "")
        rows = (
            [title, formula.metric, "exact" if formula.exact else "approximate", formula.text]
            for title, formula in self._list_main_formulas()
        )
        yield build_table(["Part", "Cost", "Fit", "Formula"], rows, left_aligned_count=4)

    def _render_totals(self) -> Iterator[Text]:
        formats: dict[str, Callable[[int], str]] = {"rounds": "{:,} rounds".format, "bytes": size}
        totals = [
            format_total(getattr(self, metric))
            + (" (uncertain)" if metric in self.uncertainties else "")
            for metric, format_total in formats.items()
        ]
        title, qualifier = ("Measured: ", "") if self.measured else ("Estimated: ", "roughly ")
        totals.append(f"{qualifier}{_format_long_duration(self.seconds)} in one process")
        yield Text.assemble("\n", (title, "bold"), ", ".join(totals))
        for metric, alternative in self.uncertainties.items():
            yield Text(
                f"The small runs do not determine the {metric}: without the largest, the estimate "
                f"is {formats[metric](alternative)}. Raise --budget, or --largest if you set it.",
                "yellow",
            )

    def _build_phases_table(self) -> RenderableType:
        headings, rows = ["Phase", "Rounds", "Bytes"], []
        if self.network_seconds is not None:
            headings.append("Network time")
        for name, cost in self.cost_summary.phases.items():
            if cost["bytes"]:
                rows.append([name, f"{cost['rounds']:,}", size(int(cost["bytes"]))])
                if (seconds := cost["network_seconds"]) is not None:
                    rows[-1].append(_format_long_duration(seconds))
        return build_table(headings, rows)


def _format_long_duration(seconds: float) -> str:
    for unit, length in _SECONDS_PER_UNIT.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return format_duration(seconds)


def _build_frame(rows: Sequence[Mapping[str, Any]], index: str | None = None) -> "DataFrame":
    import pandas as pd

    frame = pd.DataFrame(list(rows))
    return frame.set_index(index) if index and rows else frame
