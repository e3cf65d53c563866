"""Predict CPU and network times. Times are noisy, so they are fitted to the exact counts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs
from scipy.optimize import nnls

from actors.metrics import costs
from actors.metrics.network_model import Network, NetworkLink
from actors.metrics.trace import Trace, TraceStep
from scenarios.estimation.extrapolation import estimate_growth_degree
from scenarios.estimation.measurement import (
    CounterKey,
    Measurement,
    MessageFlow,
    SizeValues,
    get_message_flow,
)
from scenarios.estimation.size_schedule import MeasurementSet

_NOISE_SECONDS = 0.02


def predict_cpu_seconds(
    survey: MeasurementSet, target: SizeValues, counts: Mapping[CounterKey, float]
) -> dict[tuple[str, str], float]:
    """Fit a family's time in each span as linear in its members and the span's traffic."""
    timed_runs = survey.measurements[1:] or survey.measurements  # the first run pays for imports
    run_counts = [*(run.counts for run in timed_runs), counts]
    traffic = list(map(_sum_span_traffic, run_counts))
    axis, main = next(iter(survey.series_by_axis.items()))
    seconds = {}
    for party, span in dict.fromkeys(key for run in timed_runs for key in run.cpu_seconds):
        member_counts = [totals.get(CounterKey("members", party), 0) for totals in run_counts]
        rows = np.column_stack([[[1, *spans[span]] for spans in traffic], member_counts])
        if degree := _estimate_computation_degree(main[1:], axis, party, span):
            sizes = [*(run.sizes for run in timed_runs), target]
            rows = np.column_stack([rows, [float(run[axis]) ** degree for run in sizes]])
        # A nearly constant column is collinear with the intercept.
        varies = rows[:-1].max(axis=0) > 1.2 * rows[:-1].min(axis=0)
        rows = rows[:, [True, *varies[1:]]]
        rows = rows / rows[:-1].max(axis=0)
        weights, _ = nnls(rows[:-1], [run.cpu_seconds.get((party, span), 0) for run in timed_runs])
        seconds[party, span] = float(rows[-1] @ weights)
    return seconds


def _sum_span_traffic(counts: Mapping[CounterKey, float]) -> defaultdict[str, list[float]]:
    """Each span's payload and messages."""
    spans: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for (kind, subject), count in counts.items():
        if isinstance(subject, MessageFlow):
            spans[subject.span][kind == "messages"] += count
    return spans


def _estimate_computation_degree(
    series: Sequence[Measurement], axis: str, party: str, span: str
) -> int:
    """The degree of a computation that outgrows its span's traffic, or else 0."""
    seconds = [run.cpu_seconds.get((party, span), 0) for run in series]
    if len(series) < 3 or seconds[-2] < _NOISE_SECONDS or seconds[-1] < 2.5 * seconds[-3]:
        return 0
    sizes = [run.sizes[axis] for run in series]
    slopes = np.diff(np.log(np.maximum(seconds[-3:], 1e-9))) / np.diff(np.log(sizes[-3:]))
    degree = int(slopes.min() + 0.35)  # one pause of the collector steepens only one step
    payloads = [_sum_span_traffic(run.counts)[span][0] for run in series]
    return degree if degree > estimate_growth_degree(sizes, payloads) else 0


def scale_trace(
    sample: Measurement, flows: Mapping[MessageFlow, float], parties: Mapping[str, costs.PartyCost]
) -> Trace:
    """A small run's causal graph with the large run's bytes and CPU times."""
    trace, sample_costs = sample.trace, costs.compute_party_costs(sample.trace)
    cpu_factors = {
        name: parties[name].seconds / parties[name].count / (cost.seconds / cost.count)
        for name, cost in sample_costs.items()
        if cost.seconds
    }

    def scale_step(step: TraceStep) -> TraceStep:
        step = structs.replace(
            step, cpu_seconds=step.cpu_seconds * cpu_factors.get(trace.get_family(step.party), 1)
        )
        if not (message := step.sent_message):
            return step
        flow = get_message_flow(trace, message)
        payload, messages = (
            sample.counts[CounterKey(kind, flow)] for kind in ("payload", "messages")
        )
        size = message.size * flows[flow] / (payload + messages * sample.mean_header_sizes[flow])
        return structs.replace(
            step, sent_message=structs.replace(message, header_size=0, payload_size=round(size))
        )

    return replace(trace, steps=list(map(scale_step, trace.steps)))


def scale_latency(network: Network, factor: float) -> Network:
    """Multiply every latency by `factor`, to model rounds that the small run does not have."""

    def scale_link(link: NetworkLink) -> NetworkLink:
        return replace(link, latency_ms=link.latency_ms * factor)

    return Network(
        scale_link(network.default),
        {endpoints: scale_link(link) for endpoints, link in network.links.items()},
    )
