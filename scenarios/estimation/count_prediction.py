"""Predict every counter of a job at sizes that were not run."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

from actors.metrics.costs import is_within_span
from scenarios.estimation.extrapolation import CountFit, fit_counts, fit_rounds
from scenarios.estimation.measurement import (
    TOTAL_ROUNDS,
    CounterKey,
    Measurement,
    MessageFlow,
    SizeValues,
    list_child_spans,
)
from scenarios.estimation.size_schedule import MeasurementSet
from scenarios.estimation.value_widths import (
    WidthHistogram,
    are_values_widening,
    predict_mean_value_bytes,
)

# A counter's dependence on one size, as a number or a polynomial: (axis, series, key, size).
AxisPredictor = Callable[[str, Sequence[Measurement], CounterKey, int], Any]


def fit_axis(axis: str, series: Sequence[Measurement], key: CounterKey, target: int) -> CountFit:
    """Fit the counter `key` to the size `axis`. Values have the byte width of size `target`."""
    sizes = tuple(run.sizes[axis] for run in series)
    counts = tuple(run.counts.get(key, 0) for run in series)
    if key.kind == "payload" and isinstance(flow := key.subject, MessageFlow) and sizes[1:]:
        histograms = [run.width_histograms.get(flow, WidthHistogram()) for run in series]
        if are_values_widening(histograms):
            value_counts = tuple(histogram.total() for histogram in histograms)
            value_bytes = predict_mean_value_bytes(sizes, histograms, target)
            return fit_counts(sizes, value_counts).multiply_by(value_bytes)
    fit = fit_rounds if key.kind.endswith("_rounds") else fit_counts
    sign = -1 if counts[-1] < 0 else 1
    return fit(sizes, tuple(sign * count for count in counts)).multiply_by(sign)


def _predict_axis(axis: str, series: Sequence[Measurement], key: CounterKey, target: int) -> float:
    if run := next((run for run in series if run.sizes[axis] == target), None):
        return run.counts.get(key, 0)
    count = fit_axis(axis, series, key, target).evaluate_at(target)
    return min(0, count) if series[-1].counts.get(key, 0) < 0 else max(0, count)


def predict_counts(
    survey: MeasurementSet,
    target: SizeValues,
    predict_axis: AxisPredictor = _predict_axis,
    evaluate: Callable[[Any], float] = float,
) -> dict[CounterKey, Any]:
    """Return each counter at the sizes `target`. `evaluate` gives a prediction's value there."""
    counts = _predict_counters(survey, target, predict_axis)
    if CounterKey("own_rounds", "") in counts:
        _sum_span_rounds(survey, counts, evaluate)
        _derive_phase_rounds(survey, counts, evaluate)
    return counts


def _sum_span_rounds(
    survey: MeasurementSet, counts: dict[CounterKey, Any], evaluate: Callable[[Any], float]
) -> None:
    """Add each span's rounds to `counts`: its own for each chunk, plus its children's.

    A fit to the sum would mistake a step in one part for faster growth of another.
    """
    chunk_counts = {
        span: max(1, call.rule(round(evaluate(counts[CounterKey("chunked_size", span)]))))
        for run in survey.measurements
        for span, call in run.chunk_calls.items()
    }
    paths = [str(path) for kind, path in counts if kind == "own_rounds"]
    single_call_spans = set(paths).intersection(
        *(run.single_call_spans for run in survey.measurements)
    )
    for path in sorted(paths, key=len, reverse=True):
        children = {x: counts[CounterKey("span_rounds", x)] for x in list_child_spans(path, paths)}
        own_rounds = counts[CounterKey("own_rounds", path)] * math.prod(
            count for span, count in chunk_counts.items() if is_within_span(path, span)
        )
        # A span with several calls is no lower bound: it counts the rounds that they share twice.
        lower_bounds = [children[child] for child in children if child in single_call_spans]
        counts[CounterKey("span_rounds", path)] = max(
            [own_rounds + sum(children.values()), *lower_bounds, 0], key=evaluate
        )


def _derive_phase_rounds(
    survey: MeasurementSet, counts: dict[CounterKey, Any], evaluate: Callable[[Any], float]
) -> None:
    """Bound the phases in `counts` by the job's rounds, and let the longest phase follow those."""
    measured, total = survey.measurements[-1].counts, counts[TOTAL_ROUNDS]
    keys = [key for key in counts if key.kind == "phase_rounds"]
    if scalable_keys := [key for key in keys if key.subject != "setup"]:
        longest = max(scalable_keys, key=lambda key: measured.get(key, 0))
        remainder = total - counts[CounterKey("other_rounds", longest.subject)]
        if evaluate(remainder) > 0:
            counts[longest] = remainder
    for key in keys:
        counts[key] = min(counts[key], total, key=evaluate)


def _predict_counters(
    survey: MeasurementSet, target: SizeValues, predict_axis: AxisPredictor
) -> dict[CounterKey, Any]:
    """Predict each independent counter, combining `predict_axis` over the axes."""
    _, *secondary_series = survey.series_by_axis.values()
    keys = dict.fromkeys(
        key for run in survey.measurements for key in run.counts if key.kind != "span_rounds"
    )

    def predict_axes(
        key: CounterKey, sizes: SizeValues, predict: AxisPredictor = _predict_axis
    ) -> list[Any]:
        return [
            predict(axis, series, key, sizes[axis])
            for axis, series in survey.series_by_axis.items()
        ]

    if not secondary_series:
        return {key: predict_axes(key, target, predict_axis)[0] for key in keys}
    anchor, joint = secondary_series[0][0], survey.joint_measurement
    counts = {}
    for key in keys:
        base, additive_axes = anchor.counts.get(key, 0), tuple[int, ...]()
        if joint:
            additive_axes = _find_additive_axes(
                base, predict_axes(key, joint.sizes), joint.counts.get(key, 0)
            )
        counts[key] = _combine_axes(base, predict_axes(key, target, predict_axis), additive_axes)
    return counts


def _combine_axes(base: float, counts: Sequence[Any], additive_axes: Sequence[int]) -> Any:
    """Combine one count for each axis. The effects of `additive_axes` add, and others multiply."""
    if not base:
        return base + sum(count - base for count in counts)
    total = base + sum(counts[index] - base for index in additive_axes)
    factors = (count / base for index, count in enumerate(counts) if index not in additive_axes)
    return total * math.prod(factors)


def _find_additive_axes(base: float, counts: Sequence[float], measured: float) -> tuple[int, ...]:
    """Distinguish n + m values from n · m by the count `measured` in the joint run."""
    axes = range(len(counts))
    subsets = [subset for size in (0, *axes[2:], len(axes)) for subset in combinations(axes, size)]
    return min(
        subsets, key=lambda subset: round(abs(_combine_axes(base, counts, subset) - measured), 3)
    )


def get_header_sizes(runs: Sequence[Measurement]) -> dict[MessageFlow, float]:
    """Return each flow's mean header size in the largest run that has the flow."""
    ascending = sorted(runs, key=lambda run: math.prod(run.sizes.values()))
    return {flow: size for run in ascending for flow, size in run.mean_header_sizes.items()}


def compute_flow_bytes(
    counts: Mapping[CounterKey, Any], header_sizes: Mapping[MessageFlow, Any]
) -> dict[MessageFlow, Any]:
    """Return each flow's payload plus its headers."""
    return {
        flow: counts.get(CounterKey("payload", flow), 0)
        + counts.get(CounterKey("messages", flow), 0) * header_size
        for flow, header_size in header_sizes.items()
    }
