"""The record of a run, from which every cost is counted. It holds no payloads."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from actors.source_location import SourceLocation

Phase = Literal["setup", "offline", "online"]
EventKind = Literal["crash", "delay", "tamper", "timeout", "skip", "abort", "lost"]


class SpanCall(NamedTuple):
    """One call of a span. Parties that enter the same call give it the same name."""

    path: str
    branch: str
    number: int


class SpanScope(msgspec.Struct, frozen=True, gc=False):
    """The spans that are open around a message or a computation, outermost first."""

    calls: tuple[SpanCall, ...] = ()
    phase: Phase = "online"

    @property
    def path(self) -> str:
        return self.calls[-1].path if self.calls else ""


class Message(msgspec.Struct, frozen=True, gc=False):
    sender: str
    receiver: str
    branch: str
    label: str
    round: int
    header_size: int
    payload_size: int
    scope: SpanScope
    source: SourceLocation

    @property
    def size(self) -> int:
        return self.header_size + self.payload_size


class TraceEvent(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A fault, an abort or a missed message, at the party and branch of its step.

    "crash", "delay" and "tamper" precede the send of `label` to `peer`. "timeout" and "skip" mean
    that the party stopped waiting for `label` from `peer`: at its timeout, or because `min_count`
    other messages had arrived. "lost" means that the process of `peer` was absent or disconnected.
    """

    kind: EventKind
    peer: str = ""
    label: str = ""
    seconds: float = 0.0  # the modelled time that the step takes
    reason: str = ""  # of an abort
    fault: int | None = None  # the index of the scripted fault that caused it


class TraceStep(msgspec.Struct, frozen=True, gc=False):
    """A node of the causal graph: a branch computes for `cpu_seconds`, then does one action."""

    party: str
    branch: str
    predecessors: tuple[int, ...]  # its steps directly before, and those it meets in an ideal block
    cpu_seconds: float
    sent_message: Message | None = None
    send_step: int | None = None  # the step that sent the message
    entered_call: SpanCall | None = None
    event: TraceEvent | None = None


class CpuInterval(msgspec.Struct, frozen=True, gc=False):
    """An interval of wall time, and the CPU time that one party used in it."""

    party: str
    scope: SpanScope
    start: float
    end: float
    cpu_seconds: float


@dataclass
class Trace:
    parties: tuple[str, ...]
    families: Mapping[str, str] = field(default_factory=dict)  # member -> family
    steps: list[TraceStep] = field(default_factory=list)  # in topological order
    cpu_intervals: list[CpuInterval] = field(default_factory=list)
    operations: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # party, span, name
    ideal_call_counts: Counter[str] = field(default_factory=Counter)  # by block name
    seconds: float = 0.0
    digest: str | None = None

    def get_family(self, party: str) -> str:
        """Return the name under which `party` is reported: its family's, or else its own."""
        return self.families.get(party, party)

    @property
    def messages(self) -> list[Message]:
        return [step.sent_message for step in self.steps if step.sent_message is not None]

    @property
    def rounds(self) -> int:
        return max((message.round for message in self.messages), default=0)

    @property
    def bytes(self) -> int:
        return sum(message.size for message in self.messages)

    @property
    def events(self) -> list[tuple[str, TraceEvent]]:
        """Each event with its party, sorted by party and branch, then in causal order."""
        indices = {party: index for index, party in enumerate(self.parties)}
        steps = [step for step in self.steps if step.event]
        steps.sort(key=lambda step: (indices[step.party], step.branch))
        return [(step.party, step.event) for step in steps if step.event]

    @property
    def aborted(self) -> dict[str, str]:
        """The reason of each party that aborted."""
        return {party: event.reason for party, event in self.events if event.kind == "abort"}

    @property
    def crashed(self) -> tuple[str, ...]:
        """The parties that a fault stopped, or whose process was lost."""
        events = self.events
        names = {party for party, event in events if event.kind == "crash"}
        names.update(event.peer for _, event in events if event.kind == "lost")
        return tuple(party for party in self.parties if party in names)


def is_complete_trace(trace: Trace) -> bool:
    """Return whether `trace` has every party's steps, and not only those of some processes."""
    traced_parties = {step.party for step in trace.steps if step.sent_message is None}
    return traced_parties.issuperset(trace.parties)


def find_undelivered_steps(trace: Trace) -> list[int]:
    """Return the indices of the sends that were late, or whose receiver had stopped.

    A send to a party whose steps are not in `trace` is not included, since its fate is unknown.
    """
    traced_parties = {step.party for step in trace.steps if step.sent_message is None}
    delivered = {step.send_step for step in trace.steps}
    return [
        index
        for index, step in enumerate(trace.steps)
        if step.sent_message
        and index not in delivered
        and step.sent_message.receiver in traced_parties
    ]
