"""`Result`: a run's record, with its tables, plots, graphs and files."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from actors import BadInput
from actors.metrics import costs
from actors.metrics.network_model import NetworkTiming
from scenarios.analysis import tables
from scenarios.clustering import quality
from scenarios.config import network_profiles
from scenarios.config.network_profiles import NetworkLike
from scenarios.results.record import RunRecord
from scenarios.results.redaction import DisclosureLevel

if TYPE_CHECKING:
    from networkx import DiGraph
    from pandas import DataFrame
    from rich.console import RenderableType

    from scenarios.analysis.plots import Plots
    from scenarios.auditing.report import AuditResult
    from scenarios.results.coalition_view import CoalitionView


class Result(RunRecord):
    @classmethod
    def from_record(cls, record: RunRecord) -> Self:
        return cls(
            **{item.name: getattr(record, item.name) for item in fields(record) if item.init}
        )

    @cached_property
    def quality(self) -> dict[str, float | None] | None:
        """Scores of the labels, if the output has one for each row of a table."""
        labels = self.output.get(self.output_keys.labels)
        if self.table is None or not isinstance(labels, list):
            return self.table_summary.get("quality")
        is_scorable = len(labels) == self.table.dataset.row_count and not self.table.is_partial
        return quality.compute_quality_scores(self.table, labels) if is_scorable else None

    @property
    def parties(self) -> "DataFrame":
        """A row for each party or family."""
        return tables.build_cost_frame(self.party_costs, costs.PartyCost, "party")

    @property
    def operations(self) -> "DataFrame":
        """A row for each counted operation, and a column for each party or family."""
        return tables.build_operations_frame(self.party_costs)

    @property
    def links(self) -> "DataFrame":
        """A row for each direction between two parties or families."""
        return tables.build_cost_frame(
            costs.compute_link_costs(self.trace), costs.Traffic, "sender", "receiver"
        )

    @property
    def spans(self) -> "DataFrame":
        return self._build_section_frame(self.span_costs, "path")

    @property
    def phases(self) -> "DataFrame":
        seconds = list(map(self.get_phase_network_seconds, self.phase_costs))
        return self._build_section_frame(self.phase_costs, "phase").assign(
            network_seconds=np.array(seconds, float)
        )

    def _build_section_frame(
        self, rows: Mapping[str, costs.SectionCost], index: str
    ) -> "DataFrame":
        return tables.build_cost_frame(rows, costs.SectionCost, index).assign(
            **self.unknown_section_costs
        )

    @property
    def by_round(self) -> "DataFrame":
        return tables.build_cost_frame(
            costs.compute_round_costs(self.trace), costs.Traffic, "round"
        )

    @property
    def by_message(self) -> "DataFrame":
        return tables.build_messages_frame(self.trace)

    @property
    def plot(self) -> "Plots":
        """The run's plots, as in `result.plot.sequence()`."""
        from scenarios.analysis.plots import Plots

        return Plots(self)

    def topology(self, *, families: bool = True) -> "DiGraph[str]":
        """The communication graph, with each party's and each link's costs as attributes."""
        from scenarios.analysis import graphs

        return graphs.build_topology_graph(self.trace, families=families)

    def causal_graph(
        self, network: NetworkLike | None = None, *, computation: bool = False
    ) -> "DiGraph[int]":
        """The dependency graph of steps, weighted by seconds on `network` or else by rounds."""
        from scenarios.analysis import graphs

        return graphs.build_causal_graph(self._compute_timing(network, computation))

    def critical_path(
        self, network: NetworkLike | None = None, *, computation: bool = False
    ) -> "DataFrame":
        """The chain of messages that sets the time on `network` or, without one, the rounds."""
        timing = self._compute_timing(network, computation)
        return tables.build_critical_path_frame(timing, include_times=network is not None)

    def _compute_timing(self, network: NetworkLike | None, computation: bool) -> NetworkTiming:
        if network is None and computation:
            raise BadInput('computation takes seconds, not rounds. Name a network, such as "lan".')
        modeled = self.on(network_profiles.UNIT_LATENCY_NETWORK if network is None else network)
        return modeled.get_timing(computation=computation)

    def __rich__(self) -> "RenderableType":
        from scenarios.clustering.summary import render_clustering
        from scenarios.rendering.run_summary import render_run

        run = self.to_dict()
        is_party = self.local_party is not None
        return render_run(run, *render_clustering(run, self.output_keys, is_party=is_party))

    def save(self, path: str | Path, *, disclose: DisclosureLevel | None = None) -> None:
        """Write a file for `scenarios.load`, with no inputs, coins, keys or payloads.

        It has the outputs if the inputs are examples, or if `disclose` is "outputs".
        """
        from scenarios.results import serialization

        serialization.save_result(self, Path(path), disclose)

    def report(
        self,
        path: str | Path,
        *,
        audit: "AuditResult | None" = None,
        view: "CoalitionView | None" = None,
        disclose: DisclosureLevel | None = None,
    ) -> None:
        """Write one self-contained HTML page, with an audit and a view of the same job if given.

        `disclose` is "costs", "outputs" or "everything". By default the page has the outputs, and
        the inputs too if they are bundled or generated examples.
        """
        from scenarios.analysis import html_report

        if view and disclose != "everything":
            raise BadInput('a view holds secrets. To show it, set disclose="everything".')
        html_report.write_html_report(self, Path(path), audit, view, disclose)
