"""`result.plot`: the plots of a run, as matplotlib figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from actors import BadInput
from actors.errors import format_suggestion
from scenarios.analysis import cost_plots, sequence_diagram, sequence_rows, timeline
from scenarios.analysis.party_lanes import assign_party_lanes
from scenarios.clustering import plots
from scenarios.config import network_profiles
from scenarios.rendering.fonts import add_fallback_fonts

if TYPE_CHECKING:
    from scenarios.results.record import RunRecord


@dataclass(frozen=True)
class Plots:
    """The plots of one run. A method that takes `ax` draws into those axes if they are given."""

    _result: "RunRecord"

    def __repr__(self) -> str:
        return f"<Plots: {', '.join(f'{name}()' for name in vars(Plots) if name[0] != '_')}>"

    def sequence(self, span: str = "", *, depth: int | None = None, rows: int = 36) -> Figure:
        """Who sends what to whom, in the whole run or within one span.

        Repeated steps are folded, and then inner spans, until there are at most `rows` rows.
        `depth` fixes how many levels of spans show their messages.
        """
        trace = self._result.trace
        if span and span not in (span_costs := self._result.span_costs):
            raise BadInput(f"the run has no span {span!r}. {format_suggestion(span, span_costs)}")
        _check_minimum(0, depth=depth)
        _check_minimum(1, rows=rows)
        lanes = assign_party_lanes(trace)
        return add_fallback_fonts(
            sequence_diagram.plot_sequence_diagram(
                lanes.titles,
                sequence_rows.build_diagram_rows(trace, lanes, span, depth, rows),
                rows,
            )
        )

    def bytes_by_round(
        self,
        by: Literal["span", "phase", "sender", "label"] = "span",
        *,
        log: bool = False,
        ax: Axes | None = None,
    ) -> Figure:
        """The bytes sent in each round. A message outside any span goes by its label."""
        return add_fallback_fonts(cost_plots.plot_bytes_by_round(self._result.trace, by, log, ax))

    def spans(self, *, depth: int | None = None) -> Figure:
        """Rounds, bytes and time of each span, down to `depth` levels or as many as fit."""
        _check_minimum(1, depth=depth)
        return add_fallback_fonts(
            cost_plots.plot_spans(self._result.trace, self._result.span_costs, depth)
        )

    def timeline(
        self,
        network: network_profiles.NetworkLike | None = None,
        *,
        computation: bool = True,
        ax: Axes | None = None,
    ) -> Figure:
        """The run on a network: by default its own, or else "wan"."""
        result = self._result
        on = result.on("wan" if network is None and not result.network else network)
        assert on.network is not None
        timing = on.get_timing(computation=computation)
        return add_fallback_fonts(
            timeline.plot_timeline(
                timing, network_profiles.describe_network(on.network), computation, ax
            )
        )

    def topology(self, *, ax: Axes | None = None) -> Figure:
        """The parties, and the bytes on each link."""
        return add_fallback_fonts(cost_plots.plot_topology(self._result.trace, ax))

    def clusters(
        self,
        columns: Sequence[str] | None = None,
        *,
        points: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Points and centres in two columns. A loaded result has no `points` of its own."""
        return add_fallback_fonts(plots.plot_clusters(self._result, columns, points, ax))

    def reachability(self, *, ax: Axes | None = None) -> Figure:
        """OPTICS' reachability distances, in the order of its visits."""
        return add_fallback_fonts(plots.plot_reachability(self._result, ax))


def _check_minimum(minimum: int, **options: int | None) -> None:
    for name, value in options.items():
        if value is not None and (not isinstance(value, int) or value < minimum):
            raise BadInput(f"{name} = {value!r} is not allowed. Give an integer from {minimum}.")
