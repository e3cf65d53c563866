"""The in-memory transport, whose timeouts run on the modelled clock.

Without timeouts the parties form a Kahn network, so the state in which all are blocked does not
depend on trio's schedule. Timeouts and cancellations take effect only in that state, earliest
first, which keeps a seeded run reproducible.
"""

import math
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext

from actors.source_location import SourceLocation
from actors.transport.backlog import BacklogLimiter
from actors.transport.channel import ChannelAddress, QueuedMessage
from actors.transport.inbox import Inbox, PartyEnd, ReceiveWaiter
from actors.transport.interface import SelectRequest, Transport
from actors.transport.task_tracker import TaskTracker


class MemoryTransport(Transport):
    def __init__(self, party_count: int) -> None:
        self.tasks = TaskTracker(party_count, self._handle_idle)
        self.backlog = BacklogLimiter(self.tasks)
        self.inbox = Inbox(self.tasks, self.backlog.release_bytes)
        self._requests: dict[ReceiveWaiter, SelectRequest] = {}
        self._selections: dict[ReceiveWaiter, list[ChannelAddress]] = {}
        self._cancellations: list[Callable[[], bool]] = []

    def open_run(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def send_message(self, address: ChannelAddress, queued: QueuedMessage) -> None:
        self.backlog.add_bytes(address.sender, queued.message.payload_size)
        self.inbox.add_message(address, queued)

    def wait_for_message(
        self, address: ChannelAddress, source: SourceLocation
    ) -> Awaitable[QueuedMessage]:
        return self.inbox.wait_for_message(address, source)

    async def select_messages(self, request: SelectRequest) -> list[ChannelAddress]:
        # Wait for all addresses: a message that is sent later may arrive earlier in modelled time.
        addresses = request.addresses
        if waiter := self.inbox.create_optional_waiter(addresses, len(addresses), request.source):
            self._requests[waiter] = request
            try:
                await self.inbox.wait_for_messages(waiter)
            finally:
                del self._requests[waiter]
                selection = self._selections.pop(waiter, None)
            if selection is not None:
                return selection
        return self._find_in_time(request)

    async def delay_task(self, seconds: float) -> None:
        """Return at once, since the branch's modelled time has already advanced."""

    def schedule_cancellation(self, cancel: Callable[[], bool]) -> None:
        self._cancellations.append(cancel)

    def mark_degraded(self) -> None:
        self.inbox.is_degraded = True

    def mark_party_ended(self, party: str, end: PartyEnd) -> None:
        self.inbox.mark_party_ended(party, end)

    def list_lost_parties(self) -> list[str]:
        return []

    def _handle_idle(self) -> None:
        if self.backlog.has_throttled_tasks:
            self.backlog.wake_throttled_tasks()
            return
        results = [cancel() for cancel in self._cancellations]
        self._cancellations.clear()
        if not any(results) and not self._complete_earliest_requests() and self.inbox.has_waiters:
            for waiter, request in self._requests.items():
                self._selections[waiter] = self._find_in_time(request)
            self.inbox.resolve_deadlock()

    def _complete_earliest_requests(self) -> bool:
        """Wake the requests with the earliest finite end time. Return whether there are any."""
        end_times = {
            waiter: self._compute_end_time(request) for waiter, request in self._requests.items()
        }
        if (earliest := min(end_times.values(), default=math.inf)) == math.inf:
            return False
        for waiter, end_time in end_times.items():
            if end_time == earliest:
                self._selections[waiter] = self._find_in_time(self._requests[waiter])
                self.inbox.wake_waiter(waiter)
        return True

    def _find_in_time(self, request: SelectRequest) -> list[ChannelAddress]:
        return request.find_earliest(self.inbox, request.start_time + request.timeout)

    def _compute_end_time(self, request: SelectRequest) -> float:
        selected = self._find_in_time(request)
        if len(selected) == request.max_count and (last := self.inbox.peek_message(selected[-1])):
            return max(request.start_time, last.arrival_time)
        return request.start_time + request.timeout
