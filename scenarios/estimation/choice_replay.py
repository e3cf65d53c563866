"""Rerun the small jobs with the algorithms that the full-size job would choose."""

from collections.abc import Callable
from dataclasses import replace

from scenarios.estimation.count_prediction import predict_counts
from scenarios.estimation.measurement import CounterKey, Measurement, SizeMapper, SizeValues
from scenarios.estimation.size_schedule import MeasurementSet

_MAX_PASSES = 3  # a choice can change the size on which a later one depends


def replay_with_target_choices(
    survey: MeasurementSet,
    target: SizeValues,
    measure: Callable[[SizeValues, SizeMapper], Measurement],
) -> MeasurementSet:
    """Repeat each run in which a `choose_algorithm` call would differ at the sizes `target`."""
    for _ in range(_MAX_PASSES):
        create_mapper = _fit_choice_sizes(survey, target)
        replayed = {}
        for run in survey.all_runs:
            map_size = create_mapper(run)
            if any(
                call.rule(map_size(call.name, call.size)) != call.choice for call in run.choices
            ):
                replayed[id(run)] = measure(run.sizes, map_size)
        if not replayed:
            break
        survey = survey.map_runs(lambda run, runs=replayed: runs.get(id(run), run))  # type: ignore[misc]
    return survey


def list_switched_choices(survey: MeasurementSet) -> list[str]:
    """Return the names of the choices that some small run would have made differently."""
    calls = [call for run in survey.all_runs for call in run.choices]
    return sorted({call.name for call in calls if call.rule(call.size) != call.choice})


def _fit_choice_sizes(
    survey: MeasurementSet, target: SizeValues
) -> Callable[[Measurement], SizeMapper]:
    """Return a function that gives, for a run, the map from its choices' sizes to the target's.

    A size that occurs in every run of the main series is constant. The other sizes of one name
    grow by the same factor as their maximum. The map depends only on the name and the size, so
    parties that agreed on a choice still do.
    """
    main_series = next(iter(survey.series_by_axis.values()))
    constants = set.intersection(
        *({(call.name, call.size) for call in run.choices} for run in main_series)
    )

    def compute_maxima(run: Measurement) -> dict[CounterKey, float]:
        calls = [call for call in run.choices if (call.name, call.size) not in constants]
        ascending = sorted(calls, key=lambda call: call.size)
        return {CounterKey("choice", call.name): call.size for call in ascending}

    predicted = predict_counts(
        survey.map_runs(lambda run: replace(run, counts=compute_maxima(run))), target
    )

    def create_mapper(run: Measurement) -> SizeMapper:
        maxima = compute_maxima(run)

        def map_size(name: str, size: int) -> int:
            key = CounterKey("choice", name)
            if (name, size) in constants or not maxima.get(key):
                return size
            return max(size, round(size * predicted.get(key, 0) / maxima[key]))

        return map_size

    return create_mapper
