"""The faults, aborts and missed messages of a trace, with the round of each."""

from typing import Any, NamedTuple

from msgspec import structs

from actors.metrics.trace import Trace, TraceEvent

SEND_FAULTS = ("crash", "delay", "tamper")


class TimedEvent(NamedTuple):
    round: int  # of the affected send, or else the latest that the party had reached
    party: str
    event: TraceEvent

    def to_dict(self) -> dict[str, Any]:
        return {"round": self.round, "party": self.party, **structs.asdict(self.event)}


def compute_step_clocks(trace: Trace) -> list[int]:
    """For each step, return the highest round among the messages read up to and including it."""
    clocks: list[int] = []
    for step in trace.steps:
        clock = max(map(clocks.__getitem__, step.predecessors), default=0)
        if step.send_step is not None and (message := trace.steps[step.send_step].sent_message):
            clock = max(clock, message.round)
        clocks.append(clock)
    return clocks


def _compute_wait_rounds(trace: Trace) -> dict[int, int]:
    """Map each event's step to the round of its branch's last send, or a later one of its wait.

    A wait for several senders records those that it missed, and then reads the others.
    """
    wait_rounds: dict[int, int] = {}
    sent_rounds: dict[tuple[str, str], int] = {}
    open_waits: dict[tuple[str, str], list[tuple[int, str]]] = {}  # (step index, label)
    for index, step in enumerate(trace.steps):
        branch = step.party, step.branch
        if step.event:
            wait_rounds[index] = sent_rounds.get(branch, 0)
            open_waits.setdefault(branch, []).append((index, step.event.label))
        elif step.sent_message:
            sent_rounds[branch], open_waits[branch] = step.sent_message.round, []
        elif step.send_step is not None and (message := trace.steps[step.send_step].sent_message):
            waits = [wait for wait in open_waits.get(branch, []) if wait[1] == message.label]
            for event_index, _ in waits:
                wait_rounds[event_index] = max(wait_rounds[event_index], message.round)
            open_waits[branch] = waits
    return wait_rounds


def list_timed_events(trace: Trace) -> list[TimedEvent]:
    """List the events by round, in an order that does not depend on the schedule."""
    if not any(step.event for step in trace.steps):
        return []
    indices = {party: index for index, party in enumerate(trace.parties)}
    # A party that only waits reads no new round. So a missed message is listed no earlier than
    # its sender's first fault, and an abort no earlier than its party's sends or the first crash.
    fault_rounds: dict[str, int] = {}
    sent_rounds: dict[str, int] = {}
    crash_rounds = []
    clocks = compute_step_clocks(trace)
    for step, clock in zip(trace.steps, clocks, strict=True):
        if message := step.sent_message:
            sent_rounds[step.party] = max(message.round, sent_rounds.get(step.party, 0))
        elif step.event and step.event.kind in SEND_FAULTS:
            fault_rounds[step.party] = min(clock + 1, fault_rounds.get(step.party, clock + 1))
            if step.event.kind == "crash":
                crash_rounds.append(clock + 1)
    first_crash_round = min(crash_rounds, default=0)
    rows = []
    wait_rounds = _compute_wait_rounds(trace)
    for index, (step, clock) in enumerate(zip(trace.steps, clocks, strict=True)):
        if (event := step.event) is None:
            continue
        if event.kind in SEND_FAULTS:
            round, rank = clock + 1, 0
        elif event.kind == "abort":
            round, rank = max(clock, sent_rounds.get(step.party, 0), first_crash_round), 2
        else:
            round, rank = max(clock, wait_rounds[index], fault_rounds.get(event.peer, 0)), 1
        rows.append(((round, rank, indices[step.party], step.branch), step.party, event))
    rows.sort(key=lambda row: row[0])
    return [TimedEvent(key[0], party, event) for key, party, event in rows]
