"""Run a prepared scenario and check its outputs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import actors
from actors import Instance, Protocol, Run, RunFailed, Tape
from actors.runtime.keyword_binding import call_with_parameters
from actors.runtime.run_state import SpanObserver
from scenarios.config.input_domains import draw_inputs
from scenarios.config.scenario import prefix_errors
from scenarios.execution import resource_check
from scenarios.execution.errors import wrap_protocol_errors
from scenarios.execution.job import Job
from scenarios.execution.outcome_check import check_outcome
from scenarios.rendering.event_summary import format_party_list
from scenarios.rendering.formatting import truncate_text
from scenarios.rendering.progress import ProgressCallback, create_span_observer
from scenarios.results.coalition_view import CoalitionView
from scenarios.results.record import RunRecord


async def run_instance(
    job: Job,
    instance: Instance,
    seed: int | None,
    *,
    watch: Collection[str] = (),
    observer: SpanObserver | None = None,
) -> Run:
    spec, party_jobs = job.scenario.spec, job.bind_roles(instance)
    options: Any = {"seed": seed, "families": instance.families, "watch": watch}
    options |= {"observer": observer, "faults": job.faults}
    if spec.transport == "memory":
        return await actors.run(party_jobs, ideal=spec.ideal.blocks, network=job.network, **options)
    from scenarios.workers import tcp_launcher

    return await tcp_launcher.run_in_processes(party_jobs, **options)


async def run_job(job: Job, show: ProgressCallback | None = None) -> RunRecord:
    protocol, instance, spec = job.protocol, job.instance, job.scenario.spec
    with prefix_errors(job.scenario.name):
        resource_check.check_resources(instance.forecast, job.protocol.sizes)
    observer = create_span_observer(show, instance.steps, len(instance.inputs)) if show else None
    run = await run_instance(job, instance, spec.seed, observer=observer)
    correct, misses, excluded_parties = check_outcome(job, instance, run)
    trials, tape = 0, Tape() if spec.seed is None else Tape.seeded(spec.seed, "trials")
    while trials < spec.expect.trials and not misses:
        trials += 1
        if show:
            show("trials", f"{trials} of {spec.expect.trials}")
        is_trial_correct, misses = await _run_trial(job, trials, tape)
        correct = False if is_trial_correct is False else correct
    output, private_notes = _report_outputs(job, run)
    return RunRecord(
        protocol=protocol.name,
        params=job.params,
        table=job.table,
        output=output,
        correct=correct,
        misses=tuple(misses),
        trials=trials,
        trace=run.trace,
        network=job.network,
        notes=(*_list_notes(job, run, excluded_parties), *private_notes),
        private_notes=private_notes,
        output_keys=protocol.outputs,
        model=build_model(protocol, instance, run.outputs),
    )


def build_model(protocol: Protocol, instance: Instance, outputs: Mapping[str, Any]) -> Any:
    """Return the protocol's model of the parties' `outputs`, or None if it has none."""
    if protocol.model is None:
        return None
    with wrap_protocol_errors("the protocol's model"):
        return call_with_parameters(protocol.model, outputs, public=instance.public)


def _report_outputs(job: Job, run: Run) -> tuple[Mapping[str, Any], tuple[str, ...]]:
    """Return the reported output and its notes, or the raw outputs if those lack a needed one."""
    protocol, instance = job.protocol, job.instance
    stopped_parties = {*run.aborted, *run.crashed}
    outputs = {party: value for party, value in run.outputs.items() if party not in stopped_parties}
    if stopped_parties and all(value is None for value in outputs.values()):
        return outputs, ()
    with wrap_protocol_errors("the protocol's report"):
        try:
            report = protocol.report
            output = (
                call_with_parameters(report, run.outputs, public=instance.public)
                if report
                else outputs
            )
            notes = describe_output(protocol, instance, output)
        except Exception:
            if not stopped_parties:
                raise
            return outputs, ()
        if diagnose := protocol.diagnostics:
            notes += tuple(call_with_parameters(diagnose, instance.inputs, public=instance.public))
    return output, notes


def describe_output(
    protocol: Protocol, instance: Instance, output: Mapping[str, Any]
) -> tuple[str, ...]:
    """The protocol's notes on a reported output. They need no input, so `party` gives them too."""
    return (
        tuple(call_with_parameters(protocol.notes, output, public=instance.public))
        if protocol.notes
        else ()
    )


async def _run_trial(job: Job, number: int, tape: Tape) -> tuple[bool | None, list[str]]:
    drawn = draw_inputs(job.domains, tape)
    instance = replace(job.instance, inputs={**job.instance.inputs, **drawn})
    location = f"In trial {number}, with inputs {truncate_text(drawn, 400)}"
    try:
        seeded = job.scenario.spec.seed is not None
        run = await run_instance(job, instance, tape.bits(64) if seeded else None)
    except RunFailed as error:
        raise type(error)(f"{location}: {error}") from error.__cause__
    correct, misses, _ = check_outcome(job, instance, run)
    return correct, [f"{location}: {miss}" for miss in misses]


def _list_notes(job: Job, run: Run, excluded_parties: Sequence[str]) -> Iterator[str]:
    spec = job.scenario.spec
    yield from job.table.notes if job.table else ()
    yield from job.instance.notes
    if spec.seed is not None:
        yield "Unfit for real secrets: anyone who knows the seed can make every key."
    for name in job.protocol.list_unsafe_parameters(job.params):
        minimum = job.protocol.safe_minimums[name]
        yield f"Unfit for real secrets: {name} = {job.params[name]} is below {minimum}."
    for block in spec.ideal.blocks:
        calls = run.trace.ideal_call_counts[block]
        yield f"Hybrid run: a trusted party stood in for {block}, at no cost ({calls:,} calls)."
    for party in job.scenario.roles:
        yield f"{party} did not follow the protocol: the scenario replaced its role."
    if excluded_parties:
        names = format_party_list(excluded_parties)
        yield f"The plaintext answer leaves out the inputs of those who dropped out: {names}."
    if job.is_randomized:
        yield "The ideal functionality draws coins, so only an audit can compare outputs with it."


async def record_views(
    job: Job, corrupt: Sequence[str], show: ProgressCallback | None
) -> CoalitionView:
    instance: Instance = job.instance
    with prefix_errors(job.scenario.name):
        watch = job.resolve_coalition(corrupt)
        resource_check.check_resources(instance.forecast, job.protocol.sizes)
    observer = create_span_observer(show, instance.steps, len(instance.inputs)) if show else None
    run = await run_instance(job, instance, job.scenario.spec.seed, watch=watch, observer=observer)
    for party, view in run.views.items():
        view.input = instance.inputs[party]
    return CoalitionView(job.protocol.name, run.views, instance.public)
