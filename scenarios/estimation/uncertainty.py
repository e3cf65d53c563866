"""Find the predicted totals that depend too much on a single run."""

from collections.abc import Sequence
from dataclasses import replace

from scenarios.estimation.cost_summary import CostSummary, summarize_predicted_costs
from scenarios.estimation.formulas import CostFormula
from scenarios.estimation.measurement import SizeValues
from scenarios.estimation.size_schedule import MeasurementSet

MAX_RELATIVE_CHANGE = 0.1
_FORMULA_METRICS = {"rounds": "rounds", "bytes": "payload"}  # headers follow no exact formula


def find_uncertainties(
    survey: MeasurementSet,
    target: SizeValues,
    summary: CostSummary,
    formulas: Sequence[CostFormula],
) -> dict[str, int]:
    """Return each total without an exact formula that changes much if a series loses its last run.

    The value is the alternative prediction that is farthest from the one in `summary`.
    """
    exact_metrics = {
        formula.metric for formula in formulas if formula.scope == "total" and formula.exact
    }
    alternatives = [
        summarize_predicted_costs(
            replace(survey, series_by_axis=survey.series_by_axis | {axis: series[:-1]}),
            target,
            None,
        )
        for axis, series in survey.series_by_axis.items()
        if len(series) > 1 and series[-1].sizes[axis] < target[axis]
    ]
    uncertainties = {}
    for metric, formula_metric in _FORMULA_METRICS.items():
        predicted = getattr(summary, metric)
        values = [getattr(alternative, metric) for alternative in alternatives]
        farthest = max(values, key=lambda value: abs(value - predicted), default=predicted)
        is_unstable = abs(farthest - predicted) > MAX_RELATIVE_CHANGE * predicted
        if is_unstable and formula_metric not in exact_metrics:
            uncertainties[metric] = farthest
    return uncertainties
