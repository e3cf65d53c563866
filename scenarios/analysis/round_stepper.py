"""Build the report's stepper, which shows a small run round by round to any coalition."""

import linecache
import math
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from rich.filesize import decimal as size

from actors.metrics import costs
from actors.metrics.event_log import list_timed_events
from actors.metrics.trace import Message, Trace, find_undelivered_steps
from actors.source_location import SourceLocation
from actors.view import View, ViewEntry
from scenarios.rendering.event_summary import describe_events
from scenarios.rendering.value_summary import MAX_INPUT_VALUES_SHOWN, summarize_value

MAX_PARTIES, MAX_MESSAGES = 20, 1600
MAX_VIEW_ENTRIES = 5000  # of all the views together
# Values come from a second run that records views, so the first must be cheap.
MAX_RECORDED_BYTES, MAX_RECORDED_SECONDS = 64e6, 10
LIMITS_DESCRIPTION = f"{MAX_PARTIES} parties and {MAX_MESSAGES:,} messages"


class StepperEvent(NamedTuple):
    round: int
    kind: str
    description: str
    value: str = ""
    size: str = ""
    span: str = ""
    source: SourceLocation | None = None


class StepperArrow(NamedTuple):
    round: int
    sender: int
    receiver: int
    path: str  # in SVG


@dataclass(frozen=True)
class Stepper:
    parties: Sequence[str]
    positions: list[tuple[int, int]]
    arrows: list[StepperArrow]
    viewers: list[int]  # indices of the parties whose steps are known
    events: list[tuple[int, StepperEvent]]  # with the index of the party that sees it
    all_messages: list[StepperEvent]  # as an eavesdropper on every link sees them
    recorded: list[str]  # the parties whose values are shown
    rounds: int


def is_within_stepper_limits(trace: Trace) -> bool:
    return len(trace.parties) <= MAX_PARTIES and len(trace.messages) <= MAX_MESSAGES


def should_record_views(trace: Trace) -> bool:
    is_cheap = trace.bytes <= MAX_RECORDED_BYTES and trace.seconds <= MAX_RECORDED_SECONDS
    return is_within_stepper_limits(trace) and is_cheap


def build_stepper(trace: Trace, views: Mapping[str, View]) -> Stepper:
    party_indices = {party: index for index, party in enumerate(trace.parties)}
    messages = sorted(
        trace.messages,
        key=lambda message: (message.round, party_indices[message.sender], message.branch),
    )
    recorded = {party: list(_list_view_events(view)) for party, view in views.items()}
    if sum(map(len, recorded.values())) > MAX_VIEW_ENTRIES:
        recorded = {}
    traced_parties = {step.party for step in trace.steps if step.sent_message is None}
    viewers = [party for party in trace.parties if party in traced_parties]
    undelivered = {id(trace.steps[index].sent_message) for index in find_undelivered_steps(trace)}
    events = [
        (party_indices[party], event)
        for party in viewers
        for event in recorded.get(party) or _list_trace_events(party, messages, undelivered)
    ]
    faults = [
        (
            timed.party,
            StepperEvent(timed.round, timed.event.kind, describe_events([timed.to_dict()])[0]),
        )
        for timed in list_timed_events(trace)
    ]
    events += [(party_indices[party], event) for party, event in faults]
    events.sort(key=lambda pair: _get_event_order(pair[1]))
    angles = [math.pi * (1 + 2 * index / len(party_indices)) for index in party_indices.values()]
    positions = [(round(125 * math.cos(turn)), round(100 * math.sin(turn))) for turn in angles]
    links = costs.sum_traffic_by(
        trace,
        lambda message: (
            message.round,
            party_indices[message.sender],
            party_indices[message.receiver],
        ),
    )
    arrows = [
        StepperArrow(*link, _build_curve_path(positions[link[1]], positions[link[2]]))
        for link in sorted(links)
    ]
    all_messages = [
        _build_message_event(
            message, "message", f"{message.label}: {message.sender} → {message.receiver}"
        )
        for message in messages
    ]
    all_messages += [event for _, event in faults]
    all_messages.sort(key=lambda event: event.round)
    round_count = max([trace.rounds, *(event.round for _, event in events)])
    viewer_indices = [party_indices[party] for party in viewers]
    return Stepper(
        trace.parties,
        positions,
        arrows,
        viewer_indices,
        events,
        all_messages,
        list(recorded),
        round_count,
    )


def read_source_code(source: SourceLocation) -> str:
    """Return the code at the user's line, or else at the library's.

    A loaded result has only base names, which `linecache` would look up on `sys.path`.
    """
    file, line, _ = source.called_from or source
    return linecache.getline(file, line).strip() if os.path.dirname(file) else ""


def _get_event_order(event: StepperEvent) -> tuple[int, bool]:
    """In a round, a party sends, then receives, then computes on what it got."""
    return event.round, event.kind != "sent"


def _build_message_event(message: Message, kind: str, description: str) -> StepperEvent:
    return StepperEvent(
        message.round, kind, description, "", size(message.size), message.scope.path, message.source
    )


def _list_trace_events(
    party: str, messages: Sequence[Message], undelivered_ids: Container[int]
) -> Iterator[StepperEvent]:
    for message in messages:
        if message.sender == party:
            yield _build_message_event(message, "sent", f"{message.label} → {message.receiver}")
        elif message.receiver == party and id(message) not in undelivered_ids:
            yield _build_message_event(message, "received", f"{message.label} ← {message.sender}")


def _list_view_events(view: View) -> Iterator[StepperEvent]:
    def get_group_key(entry: ViewEntry) -> Any:
        """The coins of one loop share a row. Each message has its own."""
        return id(entry) if entry.frame else (entry.kind, entry.label, entry.source, entry.round)

    yield StepperEvent(0, "input", "its own", summarize_value(view.input, MAX_INPUT_VALUES_SHOWN))
    for _, group in groupby(view.entries, get_group_key):
        first, *others = entries = list(group)
        arrow = {"sent": f" → {first.peer}", "received": f" ← {first.peer}"}.get(first.kind, "")
        value = summarize_value([entry.value for entry in entries] if others else first.value)
        yield StepperEvent(
            first.round,
            first.kind,
            f"{first.label}{arrow} × {len(entries):,}" if others else first.label + arrow,
            f"{value} mod {_format_modulus(first.mod)}" if first.mod else value,
            size(sum(map(len, first.frame))) if first.frame else "",
            first.span,
            first.source,
        )
    last_round = max((entry.round for entry in view.entries), default=0)
    yield StepperEvent(
        last_round, "output", "its own", summarize_value(view.output, MAX_INPUT_VALUES_SHOWN)
    )


def _format_modulus(mod: int) -> str:
    return (
        f"2^{mod.bit_length() - 1}" if mod > 1024 and mod.bit_count() == 1 else summarize_value(mod)
    )


def _build_curve_path(start: tuple[float, float], end: tuple[float, float]) -> str:
    """Return an SVG arc, offset so that the two directions of a link do not overlap."""
    first, last = complex(*start), complex(*end)
    bend = (first + last) / 2 + 0.1j * (last - first)
    first, last = (point + 9 * (bend - point) / abs(bend - point) for point in (first, last))
    return "M{} Q{} {}".format(*(f"{z.real:.0f},{z.imag:.0f}" for z in (first, bend, last)))
