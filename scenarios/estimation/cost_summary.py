"""The costs of a job, whether predicted or metered."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from actors.metrics import costs
from actors.metrics.network_model import Network
from actors.metrics.phase_time import PHASES, isolate_phase
from scenarios.estimation import time_prediction
from scenarios.estimation.count_prediction import (
    compute_flow_bytes,
    get_header_sizes,
    predict_counts,
)
from scenarios.estimation.measurement import (
    TOTAL_ROUNDS,
    CounterKey,
    Measurement,
    MessageFlow,
    SizeValues,
)
from scenarios.estimation.size_schedule import MeasurementSet


@dataclass(frozen=True)
class CostSummary:
    rounds: int
    bytes: int
    payload: int
    messages: int
    seconds: float
    network_seconds: float | None
    predicted_seconds: float | None
    parties: dict[str, dict[str, float]]
    spans: dict[str, dict[str, float]]
    phases: dict[str, dict[str, float | None]]


def summarize_measured_costs(sample: Measurement, network: Network | None) -> CostSummary:
    return _build_summary(sample.counts, sample.cpu_seconds, [sample], sample, network)


def summarize_predicted_costs(
    survey: MeasurementSet, target: SizeValues, network: Network | None
) -> CostSummary:
    counts = predict_counts(survey, target)
    cpu = time_prediction.predict_cpu_seconds(survey, target, counts)
    return _build_summary(
        counts, cpu, survey.measurements, next(iter(survey.series_by_axis.values()))[-1], network
    )


def _build_summary(
    counts: Mapping[CounterKey, float],
    cpu: Mapping[tuple[str, str], float],
    samples: list[Measurement],
    model: Measurement,
    network: Network | None,
) -> CostSummary:
    """Add up `counts` and `cpu`. Network times use the causal graph of the run `model`."""
    flows = compute_flow_bytes(counts, get_header_sizes(samples))
    parties = _sum_party_costs(counts, flows, cpu)
    rounds = round(counts[TOTAL_ROUNDS])
    network_seconds = predicted_seconds = None
    phases: dict[str, dict[str, float | None]] = {
        phase: {
            "rounds": round(counts.get(CounterKey("phase_rounds", phase), 0)),
            "bytes": round(sum(size for flow, size in flows.items() if flow.phase == phase)),
            "network_seconds": None,
        }
        for phase in PHASES
    }
    if network:
        trace = time_prediction.scale_trace(model, flows, parties)
        for phase in PHASES:
            key = CounterKey("phase_rounds", phase)
            factor = counts.get(key, 0) / max(1, model.counts.get(key, 0))
            phase_network = time_prediction.scale_latency(network, factor)
            phases[phase]["network_seconds"] = phase_network.compute_duration(
                isolate_phase(trace, phase)
            )
        network = time_prediction.scale_latency(network, rounds / max(1, model.trace.rounds))
        network_seconds, predicted_seconds = (
            network.compute_duration(trace),
            network.compute_duration(trace, computation=True),
        )
    spans: dict[str, dict[str, float]] = {path: {} for path in model.span_paths}
    for path, row in spans.items():
        row["rounds"] = round(counts[CounterKey("span_rounds", path)])
        row["bytes"] = round(
            sum(size for flow, size in flows.items() if costs.is_within_span(flow.span, path))
        )
        row["cpu_seconds"] = sum(
            time for (_, span), time in cpu.items() if costs.is_within_span(span, path)
        )
    party_fields = "count", "sent", "received", "seconds"
    return CostSummary(
        rounds=rounds,
        bytes=round(sum(flows.values())),
        payload=round(sum(count for key, count in counts.items() if key.kind == "payload")),
        messages=round(sum(count for key, count in counts.items() if key.kind == "messages")),
        seconds=sum(cpu.values()) * min(map(_compute_wall_to_cpu_ratio, samples)),
        network_seconds=network_seconds,
        predicted_seconds=predicted_seconds,
        parties={
            name: {key: getattr(row, key) for key in party_fields} for name, row in parties.items()
        },
        spans=spans,
        phases=phases,
    )


def _compute_wall_to_cpu_ratio(sample: Measurement) -> float:
    """The ratio is below 1 for parallel work. Its minimum is least affected by other load."""
    return sample.trace.seconds / (sum(sample.cpu_seconds.values()) or 1)


def _sum_party_costs(
    counts: Mapping[CounterKey, float],
    flows: Mapping[MessageFlow, float],
    cpu: Mapping[tuple[str, str], float],
) -> dict[str, costs.PartyCost]:
    parties: defaultdict[str, costs.PartyCost] = defaultdict(costs.PartyCost)
    for (kind, family), count in counts.items():
        if kind == "members":
            parties[str(family)].count = max(1, round(count))
    for flow, size in flows.items():
        parties[flow.sender].sent += round(size)
        parties[flow.receiver].received += round(size)
    for (party, _), seconds in cpu.items():
        parties[party].seconds += seconds
    return dict(parties)
