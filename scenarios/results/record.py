"""The data of a finished run, and the costs that follow from its trace."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from actors import BadInput, Outputs
from actors.metrics import costs
from actors.metrics.event_log import list_timed_events
from actors.metrics.network_model import Network, NetworkTiming
from actors.metrics.phase_time import compute_phase_durations
from actors.metrics.trace import Trace, find_undelivered_steps, is_complete_trace
from scenarios.config import network_profiles
from scenarios.config.network_profiles import NetworkLike
from scenarios.data import Table
from scenarios.rendering.display import Displayable
from scenarios.results.redaction import Disclosure
from scenarios.values.json_conversion import to_json_value

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, repr=False, eq=False)
class RunRecord(Displayable):
    protocol: str
    params: Mapping[str, Any]
    table: Table | None
    output: Mapping[str, Any]
    correct: bool | None  # None where there is no ideal functionality
    misses: tuple[str, ...]  # a wrong output, or costs above what the scenario expects
    trials: int  # further runs on random inputs
    trace: Trace
    network: Network | None
    notes: tuple[str, ...]
    disclosure: Disclosure = field(default_factory=Disclosure)
    # `data` and `quality`, for a record whose `table` was removed.
    table_summary: Mapping[str, Any] = field(default_factory=dict)
    # The files that the run read or named, with their roles. No output may replace one.
    protected_files: Mapping[Path, str] = field(default_factory=dict)
    private_notes: tuple[str, ...] = ()  # those of `notes` that depend on inputs or outputs
    output_keys: Outputs = field(default_factory=Outputs)
    model: Any = None  # what `--model` writes, if the protocol declares it and it was opened
    local_party: str | None = None  # the one party whose run this is, under `mpclab party`
    _timings: dict[bool, NetworkTiming] = field(default_factory=dict, init=False)

    @property
    def passed(self) -> bool:
        return not self.misses

    @property
    def aborted(self) -> dict[str, str]:
        """The reason of each party that aborted."""
        return self.trace.aborted

    @property
    def crashed(self) -> tuple[str, ...]:
        """The parties that a fault stopped, or whose process was lost."""
        return self.trace.crashed

    @property
    def undelivered_messages(self) -> int:
        """The number of messages that were late, or whose receiver had stopped."""
        return len(find_undelivered_steps(self.trace))

    @property
    def ideal_blocks(self) -> dict[str, int]:
        """How often a trusted party stood in for each block."""
        return dict(self.trace.ideal_call_counts)

    @property
    def rounds(self) -> int:
        return self.trace.rounds

    @property
    def bytes(self) -> int:
        """Payloads and headers."""
        return self.trace.bytes

    @property
    def payload(self) -> int:
        return sum(message.payload_size for message in self.trace.messages)

    @property
    def messages(self) -> int:
        return len(self.trace.messages)

    @property
    def seconds(self) -> float:
        """Wall time, key generation and set-up included."""
        return self.trace.seconds

    @property
    def digest(self) -> str | None:
        """A hash of every message, if the run was seeded."""
        return self.trace.digest

    @cached_property
    def network_seconds(self) -> float | None:
        """Modelled time for communication alone."""
        return self.get_timing().seconds if self.network and is_complete_trace(self.trace) else None

    @cached_property
    def phase_network_seconds(self) -> dict[str, float] | None:
        """Modelled communication time of each phase, if the other phases' messages were free."""
        if self.network is None or not is_complete_trace(self.trace):
            return None
        return compute_phase_durations(self.trace, self.network)

    @property
    def network_seconds_setup(self) -> float | None:
        return self.get_phase_network_seconds("setup")

    @property
    def network_seconds_offline(self) -> float | None:
        return self.get_phase_network_seconds("offline")

    @property
    def network_seconds_online(self) -> float | None:
        return self.get_phase_network_seconds("online")

    def get_phase_network_seconds(self, phase: str) -> float | None:
        return (self.phase_network_seconds or {}).get(phase)

    @cached_property
    def predicted_seconds(self) -> float | None:
        """Modelled time with the measured computation."""
        is_modelled = self.network and is_complete_trace(self.trace)
        return self.get_timing(computation=True).seconds if is_modelled else None

    @property
    def data(self) -> Mapping[str, Any] | None:
        """The columns that were used, and their encoding."""
        return _describe_table(self.table) if self.table else self.table_summary.get("data")

    @cached_property
    def quality(self) -> dict[str, float | None] | None:
        """The stored scores of the labels. `Result` computes them from the table."""
        return self.table_summary.get("quality")

    @cached_property
    def party_costs(self) -> Mapping[str, costs.PartyCost]:
        return costs.compute_party_costs(self.trace)

    @cached_property
    def span_costs(self) -> Mapping[str, costs.SectionCost]:
        return costs.compute_span_costs(self.trace)

    @cached_property
    def phase_costs(self) -> Mapping[str, costs.SectionCost]:
        return costs.compute_phase_costs(self.trace)

    @cached_property
    def unknown_section_costs(self) -> dict[str, Any]:
        """The costs of a span or a phase that one party's trace cannot determine."""
        return {} if is_complete_trace(self.trace) else {"rounds": None}

    def on(self, network: NetworkLike | None = None, **keys: Any) -> Self:
        """The same run on another network: a profile's name, or the keys of [network]."""
        if isinstance(network, Network) and keys:
            raise BadInput("give a Network, or the keys of [network], but not both.")
        if keys:
            network = {"profile": network} if isinstance(network, str) else network
            network = {**(network if isinstance(network, Mapping) else {}), **keys}
        if network is None:
            return self
        return replace(self, network=network_profiles.resolve_network(network, self.trace))

    def replace_keeping_costs(self, **changes: Any) -> Self:
        """Return a copy that reuses the cached costs. `changes` must keep the steps and network."""
        copy = replace(self, **changes)
        cached = vars(self).keys() & {"party_costs", "span_costs", "phase_costs", "_timings"}
        vars(copy).update({name: vars(self)[name] for name in cached})
        return copy

    def get_timing(self, *, computation: bool = False) -> NetworkTiming:
        """When each step would end on this result's network."""
        if self.network is None:
            raise BadInput('this run has no network. Give it one, as in result.on("wan").')
        if computation not in self._timings:
            self._timings[computation] = self.network.simulate_trace(
                self.trace, computation=computation
            )
        return self._timings[computation]

    def to_dict(self) -> dict[str, Any]:
        """The document that `mpclab run --json` prints."""
        totals = "correct rounds bytes payload messages seconds network_seconds predicted_seconds"
        checks = "passed misses trials ideal_blocks digest notes"
        spans = _convert_costs(self.span_costs, **self.unknown_section_costs)
        phases = _convert_costs(self.phase_costs, **self.unknown_section_costs)
        document: dict[str, Any] = to_json_value(
            {
                "protocol": self.protocol,
                "params": {**self.params, **dict.fromkeys(self.disclosure.unused_params)},
                "data": self.data,
                "output": self.output,
                "quality": self.quality,
                **{name: getattr(self, name) for name in totals.split()},
                "parties": _convert_costs(self.party_costs),
                "spans": [{"path": path, **row} for path, row in spans.items()],
                "phases": {
                    phase: row | {"network_seconds": self.get_phase_network_seconds(phase)}
                    for phase, row in phases.items()
                },
                **{name: getattr(self, name) for name in checks.split()},
            }
        )
        if events := list_timed_events(self.trace):
            document |= {
                "aborted": self.aborted,
                "crashed": list(self.crashed),
                "undelivered_messages": self.undelivered_messages,
                "events": [event.to_dict() for event in events],
            }
        withheld = list(self.disclosure.withheld_params)
        if self.disclosure.outputs_withheld:
            withheld.append("output")
        return document | ({"withheld": withheld} if withheld else {})

    def __rich__(self) -> "RenderableType":
        from scenarios.rendering.run_summary import render_run

        return render_run(self.to_dict(), {})


def _describe_table(table: Table) -> dict[str, Any]:
    encoding = table.dataset.encoding
    return {
        "columns": table.columns,
        "skipped": table.skipped,
        "decimals": encoding.decimals,
        "bounds": encoding.bounds,
        "scale": encoding.scale,
    }


def _convert_costs(table: Mapping[str, Any], **changes: Any) -> dict[str, dict[str, Any]]:
    return {name: asdict(cost) | changes for name, cost in table.items()}
