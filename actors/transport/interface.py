"""The interface between the runtime and a way of delivering messages."""

import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from actors.source_location import SourceLocation
from actors.transport.backlog import BacklogLimiter
from actors.transport.channel import ChannelAddress, QueuedMessage
from actors.transport.inbox import Inbox, PartyEnd
from actors.transport.task_tracker import TaskTracker


class SelectRequest(NamedTuple):
    """A wait for up to `max_count` of `addresses`, for at most `timeout` seconds."""

    addresses: Sequence[ChannelAddress]
    max_count: int
    timeout: float  # math.inf for none
    start_time: float  # the branch's modelled time
    source: SourceLocation

    def find_earliest(self, inbox: Inbox, deadline: float = math.inf) -> list[ChannelAddress]:
        """Return up to `max_count` addresses that had a message by `deadline`, earliest first."""
        arrivals = [
            (queued.arrival_time, queued.message.round, index)
            for index, queued in enumerate(map(inbox.peek_message, self.addresses))
            if queued and queued.arrival_time <= deadline
        ]
        return [self.addresses[index] for *_, index in sorted(arrivals)[: self.max_count]]


class Transport(ABC):
    """Delivers frames in FIFO order on each `ChannelAddress`.

    tests/actors/test_runner.py and test_faults.py are the conformance suite.
    """

    tasks: TaskTracker
    inbox: Inbox
    backlog: BacklogLimiter

    @abstractmethod
    def open_run(self) -> AbstractAsyncContextManager[None]:
        """Enclose the local parties' execution. A normal exit means that no more can arrive."""

    @abstractmethod
    def send_message(self, address: ChannelAddress, queued: QueuedMessage) -> None:
        """Queue a message without blocking."""

    @abstractmethod
    def wait_for_message(
        self, address: ChannelAddress, source: SourceLocation
    ) -> Awaitable[QueuedMessage]:
        """Block until the empty queue of `address` gets a message, and return it."""

    @abstractmethod
    async def select_messages(self, request: SelectRequest) -> list[ChannelAddress]:
        """Return the addresses whose next message arrived in time, without reading them."""

    @abstractmethod
    async def delay_task(self, seconds: float) -> None:
        """Let `seconds` pass on the real clock, if the transport uses it."""

    @abstractmethod
    def schedule_cancellation(self, cancel: Callable[[], bool]) -> None:
        """Stop the siblings of an aborted branch. `cancel` returns whether any was running."""

    @abstractmethod
    def mark_degraded(self) -> None:
        """Record an abort, a fault or a missed message; see `Inbox`."""

    @abstractmethod
    def mark_party_ended(self, party: str, end: PartyEnd) -> None:
        """Record that the role of the local `party` has ended."""

    @abstractmethod
    def list_lost_parties(self) -> list[str]:
        """Return the remote parties that never connected, or whose connection broke."""
