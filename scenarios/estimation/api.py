"""`scenarios.estimate`: predict a job's costs from small runs."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from actors import BadInput
from scenarios.config.input_files import list_input_files
from scenarios.config.scenario import ScenarioSource, load_scenario
from scenarios.estimation import cost_summary
from scenarios.estimation.choice_replay import list_switched_choices, replay_with_target_choices
from scenarios.estimation.formulas import fit_formulas
from scenarios.estimation.input_scaling import PARTY_COUNT
from scenarios.estimation.limit_checks import collect_limit_errors
from scenarios.estimation.measurement import Measurement, measure_job
from scenarios.estimation.report import VALIDATED_METRICS, Estimate, HoldoutCheck
from scenarios.estimation.scalable_job import ScalableJob
from scenarios.estimation.size_schedule import MeasurementSet, SizeScheduler
from scenarios.estimation.uncertainty import find_uncertainties
from scenarios.execution.job import Job
from scenarios.files.output import OutputError, check_output_path, open_output
from scenarios.rendering.progress import open_progress_display
from scenarios.results.redaction import build_disclosure, redact_params, select_level
from scenarios.values.equality import are_values_equal

DEFAULT_BUDGET = 10.0
_MIN_FITTED_RUNS = 3
MAX_TRUSTED_RATIO = 20  # times the largest size run; the benchmark measures the error there


def estimate(
    scenario: ScenarioSource,
    *,
    data: Any = None,
    settings: Mapping[str, Any] | None = None,
    scale: str | Sequence[str] | None = None,
    budget: float | None = None,
    largest: int | None = None,
    latex: str | Path | None = None,
    progress: bool = False,
    **params: Any,
) -> Estimate:
    """Predict the costs that `run` would report, by metering the same job at small sizes.

    `scale` names the parameters to shrink. The small runs aim at `budget` seconds of CPU time,
    or else take the main size up to `largest`. `latex` is a file for the table of fitted formulas.
    The other keywords are as in `run`.
    """
    if budget is not None and not budget > 0:
        raise BadInput(f"budget must be a number of seconds above 0, not {budget!r}.")
    if largest is not None and not (isinstance(largest, int) and largest >= 8):
        raise BadInput(f"largest must be an integer of at least 8, not {largest!r}.")
    loaded = load_scenario(scenario, {**(settings or {}), **params}, data)
    if latex is not None:
        check_output_path(Path(latex), list_input_files(loaded, data), "table")
    job = ScalableJob(loaded, [scale] if isinstance(scale, str) else scale)
    with open_progress_display(progress) as show:
        if job.sizes:
            scheduler = SizeScheduler(job, budget or DEFAULT_BUDGET, largest, show)
            survey = scheduler.collect_measurements()
            if all(run.sizes != job.sizes for run in survey.all_runs):
                survey = replay_with_target_choices(
                    survey,
                    job.sizes,
                    lambda sizes, map_size: scheduler.measure_at(sizes, map_size=map_size),
                )
        else:
            survey = MeasurementSet({"": [measure_job(job.prepare_with_sizes, {})]}, None)
    runs = survey.all_runs
    full_run = next((run for run in runs if run.sizes == job.sizes), None)
    small = job.prepare_with_sizes(runs[0].sizes)
    largest_sizes = {
        name: max(run.sizes[name] for run in runs) for name in survey.series_by_axis if name
    }
    all_params = _merge_params(job, small, job.prepare_with_sizes(runs[-1].sizes))
    disclosure = build_disclosure(loaded, small.params, small.instance)
    public_params = redact_params(all_params, disclosure, select_level(disclosure, None, "costs"))
    public_params |= job.input_sizes  # the lengths of messages reveal them
    withheld = {name: value for name, value in all_params.items() if name not in public_params}

    def redact_sizes(sizes: Mapping[str, int]) -> dict[str, int]:
        """A small run's size is private only where it equals the stated one."""
        return {name: size for name, size in sizes.items() if size != withheld.get(name)}

    checks = [] if full_run else _check_holdouts(survey)
    fitted_runs = (
        MeasurementSet({"": [full_run]}, None)
        if full_run and len(runs) < _MIN_FITTED_RUNS
        else survey
    )
    formulas = fit_formulas(fitted_runs, job.sizes)
    summary = (
        cost_summary.summarize_measured_costs(full_run, small.network)
        if full_run
        else cost_summary.summarize_predicted_costs(survey, job.sizes, small.network)
    )
    result = Estimate(
        protocol=loaded.protocol.name,
        params=public_params,
        withheld_params=tuple(withheld),
        cost_summary=summary,
        measured=full_run is not None,
        largest=redact_sizes(largest_sizes),
        small_runs=[
            {**redact_sizes(_get_varied_sizes(run, survey)), **_get_totals(run)} for run in runs
        ],
        checks=[replace(check, sizes=redact_sizes(check.sizes)) for check in checks],
        refusals=[] if full_run else collect_limit_errors(job),
        notes=list(_list_notes(job, largest_sizes, withheld)),
        cost_formulas=formulas,
        uncertainties={} if full_run else find_uncertainties(survey, job.sizes, summary, formulas),
        switched_choices=list_switched_choices(survey),
    )
    if latex is not None:
        try:
            with open_output(Path(latex)) as file:
                file.write(result.to_latex())
        except OutputError as error:
            error.result = result
            raise
    return result


def _merge_params(job: ScalableJob, first: Job, last: Job) -> dict[str, Any]:
    """A default that changed from run to run, as the number of owners does, stays unresolved."""
    constant_params = {
        name: value
        for name, value in first.params.items()
        if are_values_equal(value, last.params[name])
    }
    return {
        **first.params,
        **job.params,
        **constant_params,
        **job.scenario.spec.params,
        **job.sizes,
    }


def _get_varied_sizes(sample: Measurement, survey: MeasurementSet) -> dict[str, int]:
    """A size that is named like a metric keeps its prefix."""
    sizes = {name: size for name, size in sample.sizes.items() if name in survey.series_by_axis}
    return {
        f"params.{name}" if name in VALIDATED_METRICS else name: size
        for name, size in sizes.items()
    }


def _get_totals(sample: Measurement) -> dict[str, float]:
    return {name: getattr(sample.trace, name) for name in VALIDATED_METRICS}


def _check_holdouts(survey: MeasurementSet) -> Iterator[HoldoutCheck]:
    axis, main = next(iter(survey.series_by_axis.items()))
    holdouts = [(survey, survey.joint_measurement)]
    if len(main) > 2:
        holdouts.insert(0, (MeasurementSet({axis: main[:-1]}, None), main[-1]))
    for fit, sample in holdouts:
        if sample:
            prediction = cost_summary.summarize_predicted_costs(fit, sample.sizes, None)
            yield HoldoutCheck(
                _get_varied_sizes(sample, survey),
                _get_totals(sample),
                {key: getattr(prediction, key) for key in VALIDATED_METRICS},
            )


def _list_notes(
    job: ScalableJob, largest_sizes: Mapping[str, int], withheld: Container[str]
) -> Iterator[str]:
    if not job.sizes:
        yield "The protocol has no integer parameter to scale, so it was run as it is."
    for name in largest_sizes:
        if (size := job.sizes[name]) > MAX_TRUSTED_RATIO * largest_sizes[name]:
            ratio = (
                f"over {MAX_TRUSTED_RATIO}"
                if name in withheld
                else f"{size // largest_sizes[name]:,}"
            )
            yield (
                f"{name} is {ratio} times the largest that was run. Costs that "
                "only begin beyond that, such as those of chunking, are missed."
            )
    if PARTY_COUNT in job.input_sizes and job.scenario.spec.network:
        yield f"Network time is not modelled when {PARTY_COUNT} is a size."
    if job.scenario.spec.data.files and job.scenario.spec.data.id is not None:
        yield "The small runs leave out the holders' check of ids, whose cost is fixed."
