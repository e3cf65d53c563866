"""A trace as plain lists, and back. A repeated value is stored once, and referenced by index."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, TypeVar

from msgspec import Meta, Struct, structs

from actors import BadInput
from actors.metrics.trace import (
    CpuInterval,
    EventKind,
    Message,
    Phase,
    SpanCall,
    SpanScope,
    Trace,
    TraceEvent,
    TraceStep,
)
from actors.source_location import SourceLocation

T = TypeVar("T")
NonNegativeInt = Annotated[int, Meta(ge=0, le=2**53)]
Seconds = Annotated[float, Meta(ge=-1, le=1e9)]  # a clock's rounding may fall just below 0
BoundedText = Annotated[str, Meta(max_length=10_000)]
MAX_SPAN_DEPTH = 200


class _Row(Struct, array_like=True, frozen=True, gc=False):
    pass


class _Sent(_Row, frozen=True, gc=False):
    receiver: NonNegativeInt
    label: NonNegativeInt
    round: Annotated[int, Meta(ge=1, le=10**9)]
    header: Annotated[int, Meta(ge=0, le=2**40)]
    payload: Annotated[int, Meta(ge=0, le=2**40)]
    scope: NonNegativeInt
    line: NonNegativeInt


class _Step(_Row, frozen=True, gc=False):
    party: NonNegativeInt
    branch: NonNegativeInt
    after: tuple[NonNegativeInt, ...]
    seconds: Seconds
    sends: _Sent | None
    receives: NonNegativeInt | None
    enters: NonNegativeInt | None


class _Event(_Row, frozen=True, gc=False):
    step: NonNegativeInt
    kind: EventKind
    peer: BoundedText
    label: str
    seconds: Annotated[float, Meta(ge=0, le=1e9)]
    reason: str
    fault: NonNegativeInt | None


class SerializedTrace(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    parties: Annotated[list[BoundedText], Meta(min_length=1)]
    families: dict[str, BoundedText]
    texts: list[str]  # labels and branches
    lines: list[tuple[BoundedText, NonNegativeInt]]
    calls: list[tuple[BoundedText, BoundedText, NonNegativeInt]]
    scopes: list[tuple[Annotated[list[NonNegativeInt], Meta(max_length=MAX_SPAN_DEPTH)], Phase]]
    steps: list[_Step]
    work: list[tuple[NonNegativeInt, NonNegativeInt, Seconds, Seconds, Seconds]]
    operations: list[tuple[NonNegativeInt, BoundedText, BoundedText, NonNegativeInt]]
    idealised: dict[str, NonNegativeInt]
    seconds: Seconds
    digest: BoundedText | None
    events: list[_Event] = []


class _IndexTable(dict[T, int]):
    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


def serialize_trace(trace: Trace) -> SerializedTrace:
    party = {name: number for number, name in enumerate(trace.parties)}
    texts, lines = _IndexTable[str](), _IndexTable[tuple[str, int]]()
    calls, scopes = _IndexTable[SpanCall](), _IndexTable[SpanScope]()

    def serialize_message(message: Message) -> _Sent:
        sizes, location = (
            (message.header_size, message.payload_size),
            (
                scopes[message.scope],
                lines[os.path.basename(message.source.file), message.source.line],
            ),
        )
        return _Sent(
            party[message.receiver], texts[message.label], message.round, *sizes, *location
        )

    def serialize_step(step: TraceStep) -> _Step:
        sends = serialize_message(step.sent_message) if step.sent_message else None
        enters = calls[step.entered_call] if step.entered_call else None
        indices = party[step.party], texts[step.branch]
        return _Step(
            *indices, step.predecessors, round(step.cpu_seconds, 9), sends, step.send_step, enters
        )

    steps = list(map(serialize_step, trace.steps))
    origin = min((item.start for item in trace.cpu_intervals), default=0)  # the machine's uptime
    work = [
        (
            *(party[item.party], scopes[item.scope]),
            *(
                round(item.start - origin, 9),
                round(item.end - origin, 9),
                round(item.cpu_seconds, 9),
            ),
        )
        for item in trace.cpu_intervals
    ]
    return SerializedTrace(
        parties=list(trace.parties),
        families=dict(trace.families),
        texts=list(texts),
        lines=list(lines),
        scopes=[([calls[call] for call in item.calls], item.phase) for item in scopes],
        calls=list(calls),
        steps=steps,
        work=work,
        operations=[(party[key[0]], *key[1:], n) for key, n in trace.operations.items()],
        idealised=dict(trace.ideal_call_counts),
        seconds=trace.seconds,
        digest=trace.digest,
        events=[
            _Event(index, *structs.astuple(step.event))
            for index, step in enumerate(trace.steps)
            if step.event
        ],
    )


def deserialize_trace(serialized: SerializedTrace) -> Trace:
    """Raises `BadInput` unless it is a trace that a run could have made."""
    parties, texts = serialized.parties, serialized.texts
    if len(set(parties)) < len(parties):
        raise BadInput("it lists a party twice")
    lines = [SourceLocation(os.path.basename(file), line) for file, line in serialized.lines]
    calls = [SpanCall(*item) for item in serialized.calls]
    if any(call.path.count("/") >= MAX_SPAN_DEPTH for call in calls):
        raise BadInput(f"its spans are nested more than {MAX_SPAN_DEPTH} deep")
    scopes = [
        SpanScope(tuple(_get_item(calls, item, "call") for item in inside), phase)
        for inside, phase in serialized.scopes
    ]
    trace = Trace(
        tuple(parties), serialized.families, seconds=serialized.seconds, digest=serialized.digest
    )
    unread: dict[int, Message] = {}
    for number, row in enumerate(serialized.steps):
        party, branch = (
            _get_item(parties, row.party, "party"),
            _get_item(texts, row.branch, "branch"),
        )
        if max(row.after, default=-1) >= number:
            raise BadInput(f"step {number} depends on a step that does not come before it")
        if row.receives is not None:
            read = unread.pop(row.receives, None)
            if read is None or read.receiver != party or row.sends:
                raise BadInput(f"step {number} receives a message that was not sent to it")
        message = None
        if sent := row.sends:
            route = party, _get_item(parties, sent.receiver, "party"), branch
            label, sizes = _get_item(texts, sent.label, "label"), (sent.header, sent.payload)
            location = _get_item(scopes, sent.scope, "scope"), _get_item(lines, sent.line, "line")
            message = unread[number] = Message(*route, label, sent.round, *sizes, *location)
        enters = None if row.enters is None else _get_item(calls, row.enters, "call")
        trace.steps.append(
            TraceStep(party, branch, row.after, row.seconds, message, row.receives, enters)
        )
    for index, *fields in map(structs.astuple, serialized.events):
        step, event = _get_item(trace.steps, index, "step"), TraceEvent(*fields)
        if step.sent_message or step.send_step is not None:
            raise BadInput(f"step {index} has both a message and an event")
        if event.kind != "abort" and event.peer not in parties:
            raise BadInput(f"the event of step {index} names an unknown party")
        trace.steps[index] = structs.replace(step, event=event)
    trace.cpu_intervals = [
        CpuInterval(
            _get_item(parties, party_index, "party"),
            _get_item(scopes, scope, "scope"),
            start,
            end,
            cpu,
        )
        for party_index, scope, start, end, cpu in serialized.work
    ]
    for party_index, span, name, count in serialized.operations:
        trace.operations[_get_item(parties, party_index, "party"), span, name] += count
    trace.ideal_call_counts = Counter(serialized.idealised)
    return trace


def _get_item(items: Sequence[T], index: int, description: str) -> T:
    if index >= len(items):
        raise BadInput(f"it names {description} {index}, but lists only {len(items)}")
    return items[index]
