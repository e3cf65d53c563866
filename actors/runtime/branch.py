"""One line of execution within a party: its clocks, open spans and position in the trace."""

import copy
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import msgspec

from actors.codec import Frame, decode_frame, get_modulus
from actors.metrics.trace import Message, SpanCall, SpanScope, Trace, TraceEvent, TraceStep
from actors.runtime.cpu_timer import CpuTimer
from actors.source_location import find_caller_location
from actors.view import EntryKind, View, ViewEntry

current_branch: ContextVar["Branch | None"] = ContextVar("branch", default=None)


@dataclass(eq=False, slots=True)
class Branch:
    party: str
    trace: Trace
    cpu_timer: CpuTimer
    view: View | None
    storage: dict[str, Any]  # shared by a party's branches
    # Shared by a party's branches, but keyed by path, and no two live branches have one path.
    counters: dict[tuple[str, ...], int]
    scope: SpanScope
    link_free_times: Mapping[str, float]  # modelled time, by receiving family; copied on write
    path: str = ""
    clock: int = 0  # in rounds
    time: float = 0.0  # modelled seconds, on which in-memory timeouts run
    fork_depth: int = 0  # the longest chain of forks and joins that led here
    last_steps: tuple[int, ...] = ()
    pending_cpu_seconds: float = 0.0  # since the last step
    has_crashed: bool = False

    def fork_child(self, name: str) -> "Branch":
        return Branch(
            self.party,
            self.trace,
            self.cpu_timer,
            self.view,
            self.storage,
            self.counters,
            self.scope,
            self.link_free_times,
            f"{self.path}/{name}" if self.path else name,
            self.clock,
            self.time,
            self.fork_depth + 1,
            self.last_steps,
        )

    def join_branches(self, finished: Sequence["Branch"]) -> None:
        """Continue from the latest clocks and the last steps of the `finished` branches."""
        if not finished:
            return
        last_steps: list[int] = []
        fork_depth = 0
        for branch in finished:
            last_steps += branch.last_steps
            self.clock = max(self.clock, branch.clock)
            self.time = max(self.time, branch.time)
            fork_depth = max(fork_depth, branch.fork_depth)
            self.has_crashed |= branch.has_crashed
            if (theirs := branch.link_free_times) is not (ours := self.link_free_times):
                later = {link: time for link, time in theirs.items() if time > ours.get(link, 0)}
                self.link_free_times = {**ours, **later}
        self.fork_depth, self.last_steps = fork_depth + 1, tuple(last_steps)

    def add_step(
        self,
        sent_message: Message | None = None,
        send_step: int | None = None,
        entered_call: SpanCall | None = None,
        event: TraceEvent | None = None,
        was_blocked: bool = False,
    ) -> int:
        """Add a node to the causal graph and return its index."""
        if not was_blocked:  # otherwise the interval was recorded when the task blocked
            self.cpu_timer.record_interval(self)
        steps = self.trace.steps
        index = len(steps)
        steps.append(
            TraceStep(
                self.party,
                self.path,
                self.last_steps,
                self.pending_cpu_seconds,
                sent_message,
                send_step,
                entered_call,
                event,
            )
        )
        self.last_steps, self.pending_cpu_seconds = (index,), 0.0
        return index

    def add_remote_send(self, message: Message) -> int:
        """Add a placeholder node for a send in another process, and return its index."""
        message = msgspec.structs.replace(message, scope=self.scope)
        self.trace.steps.append(TraceStep(message.sender, self.path, (), 0.0, message))
        return len(self.trace.steps) - 1

    def increment_counter(self, *name: str) -> int:
        """Count the uses of `name` on this branch's path, through all forks that reuse the path."""
        key = (self.path, *name)
        self.counters[key] = value = self.counters.get(key, 0) + 1
        return value

    def record_entry(self, kind: EntryKind, label: str, value: Any, mod: int | None) -> None:
        """Add a copy of `value` to the party's view, if that is recorded."""
        if self.view is not None:
            content = label, copy.deepcopy(value), mod
            location = self.scope.path, find_caller_location(), self.clock
            order = self.clock, self.fork_depth
            self.view.add_entry(ViewEntry(kind, self.path, None, *content, *location, order))

    def record_message(self, kind: EntryKind, message: Message, frame: Frame) -> None:
        """Add a sent or received message to the party's view, if that is recorded."""
        if self.view is not None:
            peer = message.receiver if kind == "sent" else message.sender
            frame = Frame(frame.header, bytes(frame.payload))  # the receiver may write to its own
            header, value = decode_frame(frame)
            content = message.label, value, get_modulus(header.value_format)
            location = message.scope.path, message.source, message.round
            clock = self.clock if kind == "sent" else max(self.clock, message.round)
            order = clock, self.fork_depth
            self.view.add_entry(ViewEntry(kind, self.path, peer, *content, *location, order, frame))


def count(operation: str, times: int = 1) -> None:
    """Add `times` to the running party's count of `operation`. Does nothing outside a run."""
    if (branch := current_branch.get()) and times:
        branch.trace.operations[branch.party, branch.scope.path, operation] += int(times)


def is_view_recorded() -> bool:
    """Return whether the running party's view is recorded."""
    branch = current_branch.get()
    return branch is not None and branch.view is not None


def note(label: str, value: Any, *, mod: int | None = None) -> None:
    """Add a value that the running party derived, such as a decryption, to its view."""
    if branch := current_branch.get():
        branch.record_entry("derived", label, value, mod)
