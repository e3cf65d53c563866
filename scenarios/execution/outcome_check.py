"""Compare a run's outputs and aborts with the ideal functionality and the scenario's `[expect]`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from actors import Instance, Run
from actors.metrics.event_log import list_timed_events
from actors.metrics.trace import Trace
from scenarios.execution.errors import wrap_protocol_errors
from scenarios.execution.job import Job
from scenarios.rendering.event_summary import format_party_list
from scenarios.rendering.formatting import truncate_text
from scenarios.values.equality import are_values_equal


class Outcome(NamedTuple):
    correct: bool | None  # None if no output could be compared
    misses: list[str]
    excluded_parties: tuple[str, ...] = ()  # dropouts whose inputs the ideal output leaves out


def check_outcome(job: Job, instance: Instance, run: Run) -> Outcome:
    outcome = _check_outputs(job, instance, run)
    outcome.misses.extend(_list_abort_misses(job, run))
    outcome.misses.extend(_list_budget_overruns(job, run))
    return outcome


def _check_outputs(job: Job, instance: Instance, run: Run) -> Outcome:
    """Check the parties that followed the protocol to its end.

    After dropouts, the ideal outputs without their inputs are accepted too.
    """
    tampering_parties = {fault.party for fault in job.faults if fault.kind == "tamper"}
    unchecked = {*job.scenario.roles, *tampering_parties, *run.aborted, *run.crashed}
    outputs = {party: output for party, output in run.outputs.items() if party not in unchecked}
    if job.is_randomized or not job.protocol.ideal:
        return Outcome(None, [])
    with wrap_protocol_errors("the ideal functionality"):
        expected = job.protocol.compute_ideal_outputs(instance) or {}
    if (mismatch := _find_mismatch(job, outputs, expected)) is None:
        # A dealer's empty output says nothing about a run whose other parties stopped.
        is_vacuous = all(output is None for output in outputs.values()) and run.trace.events
        return Outcome(None if is_vacuous else True, [])
    for excluded in _list_dropout_sets(run.trace):
        inputs = {party: own for party, own in instance.inputs.items() if party not in excluded}
        try:
            expected = job.protocol.compute_ideal_outputs(replace(instance, inputs=inputs)) or {}
        except Exception:  # it is not defined without those inputs
            continue
        if _find_mismatch(job, outputs, expected) is None and outputs.keys() & expected.keys():
            return Outcome(True, [], excluded)
    return Outcome(False, [mismatch])


def _list_dropout_sets(trace: Trace) -> list[tuple[str, ...]]:
    """For each round, list the parties whose messages were missed up to that round."""
    dropouts: set[str] = set()
    sets_by_round = {}
    for round, _, event in list_timed_events(trace):
        if event.kind in ("timeout", "skip") and event.peer not in dropouts:
            dropouts.add(event.peer)
            sets_by_round[round, event.label] = frozenset(dropouts)
    return [
        tuple(party for party in trace.parties if party in parties)
        for parties in sets_by_round.values()
    ]


def _find_mismatch(job: Job, outputs: Mapping[str, Any], expected: Mapping[str, Any]) -> str | None:
    tolerance = job.scenario.spec.expect.tolerance
    for party, value in expected.items():
        if party in outputs and not are_values_equal(outputs[party], value, tolerance=tolerance):
            return (
                f"{party} output {truncate_text(outputs[party], 200)}, but the ideal "
                f"functionality gives it {truncate_text(value, 200)}."
            )
    return None


def _list_abort_misses(job: Job, run: Run) -> Iterator[str]:
    """A party with a scripted fault may always abort, as when it is dropped for a delay."""
    aborted, faulty_parties = run.aborted, {fault.party for fault in job.faults}
    if job.scenario.spec.expect.abort:
        if not aborted:
            yield "expect.abort is set, but no party aborted."
    elif unexpected := [party for party in aborted if party not in faulty_parties]:
        yield describe_unexpected_abort(unexpected)
    triggered = {event.fault for _, event in run.trace.events}
    stopped_parties = {*aborted, *run.crashed}
    for index, fault in enumerate(job.faults):
        if index not in triggered and fault.party not in stopped_parties:
            label = "" if fault.label is None else f" at {fault.label!r}"
            yield (
                f"fault: the {fault.kind} of {fault.party}{label} had no effect. Check its "
                "label, occurrence, receiver and branch."
            )


def describe_unexpected_abort(parties: list[str]) -> str:
    return f"expect.abort is not set, but {format_party_list(parties)} aborted."


def _list_budget_overruns(job: Job, run: Run) -> Iterator[str]:
    expect = job.scenario.spec.expect
    for name, limit in {"rounds": expect.max_rounds, "bytes": expect.max_bytes}.items():
        if limit is not None and (used := getattr(run.trace, name)) > limit:
            yield f"{used:,} {name} is over expect.max_{name} = {limit:,}."
