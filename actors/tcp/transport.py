"""The transport of one host. Timeouts run on the real clock."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

import trio

from actors import codec
from actors.errors import BadMessage, Misuse, PeerLost, UnreadMessages
from actors.metrics.trace import Message, SpanScope
from actors.source_location import SourceLocation
from actors.tcp.deadlock_detector import DeadlockDetector
from actors.tcp.host_config import HostConfig
from actors.tcp.records import (
    BacklogOverride,
    Credit,
    DataRecord,
    Degraded,
    Failure,
    Finished,
    IdleStatus,
    PartyStopped,
    Record,
)
from actors.transport.backlog import BacklogLimiter
from actors.transport.channel import ChannelAddress, QueuedMessage
from actors.transport.deadlock_report import format_unread_messages
from actors.transport.inbox import Inbox, PartyEnd
from actors.transport.interface import SelectRequest, Transport
from actors.transport.task_tracker import TaskTracker

STATUS_SECONDS = 0.1
CREDIT_BYTES = 1 << 20


class TcpTransport(Transport):
    """`host_by_party` has every party in the run's order. `send_record(host, record)` queues.

    The loss of a host fails the run when a party waits for it without a timeout. It also does so
    at the end, if this host sent it messages and the run has had no timeouts or faults.
    """

    def __init__(
        self,
        config: HostConfig,
        host_by_party: Mapping[str, str],
        send_record: Callable[[str, Record], None],
    ) -> None:
        self._local_name, self._peer_hosts = config.local_name, frozenset(config.peers)
        self._host_by_party, self._send_record = host_by_party, send_record
        self._parties = list(host_by_party)
        self._party_indices = {party: index for index, party in enumerate(host_by_party)}
        self._parties_by_host: dict[str, list[str]] = {host: [] for host in config.hosts}
        for party, host in host_by_party.items():
            self._parties_by_host[host].append(party)
        self.tasks = TaskTracker(len(self._parties_by_host[self._local_name]))
        self.backlog = BacklogLimiter(self.tasks)
        self.inbox = Inbox(self.tasks, self._release_bytes)
        self.closed_event = trio.Event()  # the host sets it when no more records can arrive
        self._deadlock_detector = DeadlockDetector(config, send_record)
        self._uncredited_bytes = Counter[str]()
        self._unsent_messages: list[Message] = []  # their receivers had ended
        self._loss_reasons: dict[str, str] = {}  # by party
        self._has_used_timeout = False
        self._remote_receivers: set[str] = set()

    @asynccontextmanager
    async def open_run(self) -> AsyncIterator[None]:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._monitor_deadlock)
            yield
            nursery.cancel_scope.cancel()
        if self.tasks.failure:
            return
        self._broadcast_record(Finished())
        await self.closed_event.wait()
        if self.inbox.is_degraded:
            return
        lost_receivers = sorted(self._remote_receivers & self._loss_reasons.keys())
        if lost_receivers and not self._has_used_timeout:
            raise PeerLost(self._loss_reasons[lost_receivers[0]])
        if self._unsent_messages:
            raise UnreadMessages(format_unread_messages(self._unsent_messages))

    def send_message(self, address: ChannelAddress, queued: QueuedMessage) -> None:
        sender, receiver = address.sender, address.receiver
        if (host := self._host_by_party[receiver]) == self._local_name:
            self.backlog.add_bytes(sender, queued.message.payload_size)
            self.inbox.add_message(address, queued)
            return
        if host not in self._peer_hosts:
            raise Misuse(
                f"neither {self._local_name} nor {host} has an address. Give one to either"
            )
        self._remote_receivers.add(receiver)
        if not self.inbox.has_ended(receiver):
            self.backlog.add_bytes(sender, queued.message.payload_size)
            self._deadlock_detector.sent_counts[host] += 1
            indices = self._party_indices[sender], self._party_indices[receiver]
            self._send_record(host, DataRecord(*indices, queued.frame))
        elif receiver not in self._loss_reasons:
            self._unsent_messages.append(queued.message)

    async def wait_for_message(
        self, address: ChannelAddress, source: SourceLocation
    ) -> QueuedMessage:
        if reason := self._loss_reasons.get(address.sender):
            self.tasks.fail_run(PeerLost(reason))
            await trio.sleep_forever()  # until the failure cancels this task
        return await self.inbox.wait_for_message(address, source)

    async def select_messages(self, request: SelectRequest) -> list[ChannelAddress]:
        self._has_used_timeout = True
        addresses, max_count, timeout, _, source = request
        if waiter := self.inbox.create_optional_waiter(addresses, max_count, source):
            # A task with a deadline counts as runnable, since it cannot be part of a deadlock.
            with trio.move_on_after(timeout) as scope:
                if has_deadline := scope.deadline < float("inf"):
                    self.tasks.add_runnable_task()
                try:
                    await self.inbox.wait_for_messages(waiter)
                finally:
                    if has_deadline:
                        self.tasks.remove_runnable_task()
        return request.find_earliest(self.inbox)

    async def delay_task(self, seconds: float) -> None:
        await trio.sleep(seconds)

    def schedule_cancellation(self, cancel: Callable[[], bool]) -> None:
        cancel()

    def mark_degraded(self) -> None:
        if not self.inbox.is_degraded:
            self.inbox.is_degraded = True
            self._broadcast_record(Degraded())

    def mark_party_ended(self, party: str, end: PartyEnd) -> None:
        self.inbox.mark_party_ended(party, end)
        if end != "finished":
            self._deadlock_detector.sent_counts.update(self._peer_hosts)
            self._broadcast_record(PartyStopped(self._party_indices[party], end))

    def list_lost_parties(self) -> list[str]:
        return [party for party in self._parties if party in self._loss_reasons]

    def handle_record(self, host: str, record: Record) -> None:
        """Apply a record from `host`. An invalid one fails the run."""
        try:
            match record:
                case DataRecord():
                    self._handle_data(host, record)
                case Credit():
                    sender = self._get_party(record.sender, self._local_name)
                    self.backlog.release_bytes(sender, record.size)
                case IdleStatus():
                    self._deadlock_detector.statuses[host] = record
                case Degraded():
                    self.inbox.is_degraded = True
                case PartyStopped():
                    self._deadlock_detector.received_counts[host] += 1
                    self.inbox.mark_party_ended(self._get_party(record.party, host), record.end)
                case Finished():
                    self._mark_host_ended(host, "finished")
                case Failure(kind="deadlock") if self.inbox.has_waiters:
                    self.inbox.report_deadlock()
                case BacklogOverride():
                    self._override_backlog()
        except BadMessage as error:
            self.tasks.fail_run(PeerLost(f"Lost {host}: what it sent is wrong ({error})."))

    def handle_lost_host(self, host: str, reason: str) -> None:
        """Record that `host` is absent or disconnected. `reason` is the text of any error."""
        parties = [
            party for party in self._parties_by_host[host] if not self.inbox.has_ended(party)
        ]
        self._loss_reasons |= dict.fromkeys(parties, reason)
        if any(map(self.inbox.is_sender_required, parties)):
            self.tasks.fail_run(PeerLost(reason))
        self._mark_host_ended(host, "crashed")

    def _broadcast_record(self, record: Record) -> None:
        for host in self._peer_hosts:
            self._send_record(host, record)

    def _handle_data(self, host: str, data: DataRecord) -> None:
        sender = self._get_party(data.sender, host)
        receiver = self._get_party(data.receiver, self._local_name)
        round, branch, label, _ = codec.decode_header(data.frame)
        sizes = len(data.frame.header), len(data.frame.payload)
        source = SourceLocation("", 0)
        message = Message(sender, receiver, branch, label, round, *sizes, SpanScope(), source)
        self._deadlock_detector.received_counts[host] += 1
        queued = QueuedMessage(data.frame, message, None, trio.current_time())
        self.inbox.add_message(ChannelAddress(receiver, sender, branch, label), queued)

    def _get_party(self, index: int, host: str) -> str:
        """Return the party at `index`. Raise `BadMessage` unless it runs on `host`."""
        if not 0 <= index < len(self._parties) or self._host_by_party[self._parties[index]] != host:
            raise BadMessage("a record in the name of another party")
        return self._parties[index]

    def _mark_host_ended(self, host: str, end: PartyEnd) -> None:
        self._deadlock_detector.finished_hosts.add(host)
        for party in self._parties_by_host[host]:
            self.inbox.mark_party_ended(party, end)

    def _release_bytes(self, sender: str, size: int) -> None:
        if (host := self._host_by_party[sender]) == self._local_name:
            self.backlog.release_bytes(sender, size)
            return
        self._uncredited_bytes[sender] += size
        if self._uncredited_bytes[sender] >= CREDIT_BYTES:
            credit = Credit(self._party_indices[sender], self._uncredited_bytes.pop(sender))
            self._send_record(host, credit)

    async def _monitor_deadlock(self) -> None:
        while True:
            await trio.sleep(STATUS_SECONDS)
            is_throttled = self.backlog.has_throttled_tasks
            is_idle = not self.tasks.runnable_count and (is_throttled or self.inbox.has_waiters)
            if is_idle and self._deadlock_detector.report_idle(is_throttled):
                self._handle_all_idle()

    def _handle_all_idle(self) -> None:
        """Let the throttled hosts exceed their backlog limits; with none, it is a deadlock."""
        statuses = self._deadlock_detector.statuses
        running_hosts = statuses.keys() - self._deadlock_detector.finished_hosts
        throttled_hosts = [host for host in running_hosts if statuses[host].is_throttled]
        for host in throttled_hosts:
            if host == self._local_name:
                self._override_backlog()
            else:
                del statuses[host]
                self._send_record(host, BacklogOverride())
        if not throttled_hosts:
            self._deadlock_detector.reset_idle_state()
            self.inbox.resolve_deadlock()

    def _override_backlog(self) -> None:
        self._deadlock_detector.reset_idle_state()
        self.backlog.double_limit()
