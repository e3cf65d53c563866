"""Modeled network time of each phase of a run."""

from dataclasses import replace
from typing import get_args

from msgspec import structs

from actors.metrics.network_model import Network
from actors.metrics.trace import Phase, Trace, TraceStep

PHASES: tuple[Phase, ...] = get_args(Phase)


def compute_phase_durations(trace: Trace, network: Network) -> dict[str, float]:
    """Return each phase's communication time in seconds, if all other messages were free.

    Phases can overlap, so their times can add up to more than the whole run's.
    """
    used_phases = {message.scope.phase for message in trace.messages}
    return {
        phase: network.compute_duration(isolate_phase(trace, phase))
        if phase in used_phases
        else 0.0
        for phase in PHASES
    }


def isolate_phase(trace: Trace, phase: Phase) -> Trace:
    """Return `trace` with each message of another phase replaced by a plain dependency."""

    def is_other_phase(step: TraceStep) -> bool:
        return step.sent_message is not None and step.sent_message.scope.phase != phase

    def convert_step(step: TraceStep) -> TraceStep:
        if is_other_phase(step):
            return structs.replace(step, sent_message=None)
        if step.send_step is not None and is_other_phase(trace.steps[step.send_step]):
            predecessors = (*step.predecessors, step.send_step)
            return structs.replace(step, send_step=None, predecessors=predecessors)
        return step

    return replace(trace, steps=list(map(convert_step, trace.steps)))
