"""The connection to one peer, as three state machines.

`LinkState` follows the TLS connection. `StreamState` follows the records in one direction, and
there is one for each. A record with no entry in `STREAM_TRANSITIONS` is a protocol violation.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

import trio

from actors.errors import BadMessage, PeerLost
from actors.tcp.records import (
    BacklogOverride,
    Bye,
    Credit,
    DataRecord,
    Degraded,
    Failure,
    Finished,
    Heartbeat,
    IdleStatus,
    PartyStopped,
    Ready,
    Record,
)
from actors.tcp.tls_channel import TlsChannel

HEARTBEAT_SECONDS = 0.5
LINGER_SECONDS = 1.0


class LinkState(Enum):
    DISCONNECTED = auto()
    CONNECTED = auto()  # both hosts have sent `Welcome`
    READY = auto()  # the peer has sent `Ready`
    CLOSED = auto()


class StreamState(Enum):
    RUNNING = auto()
    FINISHED = auto()  # the sender's roles have ended
    CLOSED = auto()


LINK_TRANSITIONS = {
    LinkState.DISCONNECTED: {LinkState.CONNECTED, LinkState.CLOSED},
    LinkState.CONNECTED: {LinkState.READY, LinkState.DISCONNECTED, LinkState.CLOSED},
    LinkState.READY: {LinkState.DISCONNECTED, LinkState.CLOSED},
    LinkState.CLOSED: set(),
}
_CLOSING_RECORDS: dict[type, StreamState] = dict.fromkeys((Bye, Failure), StreamState.CLOSED)
_STATUS_RECORDS = Heartbeat, Credit, IdleStatus, BacklogOverride
STREAM_TRANSITIONS: dict[StreamState, dict[type, StreamState]] = {
    StreamState.RUNNING: {
        **dict.fromkeys(_STATUS_RECORDS, StreamState.RUNNING),
        **dict.fromkeys((Ready, DataRecord, Degraded, PartyStopped), StreamState.RUNNING),
        Finished: StreamState.FINISHED,
        **_CLOSING_RECORDS,
    },
    StreamState.FINISHED: {
        **dict.fromkeys(_STATUS_RECORDS, StreamState.FINISHED),
        **_CLOSING_RECORDS,
    },
    StreamState.CLOSED: {},
}


class PeerConnection:
    """Records may be queued before the peer connects.

    Each side sends `Finished` when its roles have ended, and `Bye` once it has received the same.
    A transient peer gets `Bye` without waiting for this host's roles.

    Until the run depends on the peer, it may reconnect, and all records are then sent again.
    """

    def __init__(self, name: str, is_transient: bool) -> None:
        self.name, self.is_transient = name, is_transient
        self.announcement: bytes | None = None  # set while its name is claimed
        self.link_state = LinkState.DISCONNECTED
        self.connected_event, self.closed_event = trio.Event(), trio.Event()
        self._send_state = self._receive_state = StreamState.RUNNING
        self._replay_log: list[Record] | None = []  # None once it cannot reconnect
        self._send_queue: deque[Record] = deque()
        self._idle_writer = trio.lowlevel.ParkingLot()
        self._cancel_scope = trio.CancelScope()

    @property
    def can_reconnect(self) -> bool:
        return self._replay_log is not None

    def set_link_state(self, state: LinkState) -> None:
        if state not in LINK_TRANSITIONS[self.link_state]:
            raise BadMessage(f"a record that leads from {self.link_state.name} to {state.name}")
        self.link_state = state
        if state is LinkState.CONNECTED:
            self.connected_event.set()
        elif state is LinkState.CLOSED:
            self._send_state, self._replay_log = StreamState.CLOSED, None
            self._send_queue.clear()
            self.closed_event.set()
        elif state is LinkState.DISCONNECTED:
            records, self._replay_log = self._replay_log or [], []
            self._send_queue, self._cancel_scope = deque(), trio.CancelScope()
            self._send_state = self._receive_state = StreamState.RUNNING
            for record in records:
                self.send_record(record)

    def disallow_reconnect(self) -> None:
        self._replay_log = None

    def send_record(self, record: Record) -> None:
        """Queue `record`. It is dropped if the send state does not allow it."""
        if self._replay_log is not None and not isinstance(record, Heartbeat | Bye):
            self._replay_log.append(record)
        if state := STREAM_TRANSITIONS[self._send_state].get(type(record)):
            self._send_state = state
            self._send_queue.append(record)
            self._idle_writer.unpark()
            if isinstance(record, Finished):
                self._send_bye_if_finished()

    def abort_connection(self, failure: Failure | None) -> None:
        """Send `failure` and close within `LINGER_SECONDS`, or close at once if it is None."""
        if failure is None:
            self._cancel_scope.cancel()
            return
        # A failed role's last messages are kept, as they may lead the peer to the same error.
        if failure.kind != "failed" and self._send_state is not StreamState.CLOSED:
            self._send_queue.clear()
        self.send_record(failure)
        self._cancel_scope.deadline = trio.current_time() + LINGER_SECONDS

    async def exchange_records(
        self, channel: TlsChannel, idle_timeout: float, on_record: Callable[[str, Record], None]
    ) -> PeerLost | None:
        """Send and receive until the connection ends. Return an error if it ended too early."""
        problem = None

        async def exchange_heartbeats() -> None:
            nonlocal problem
            # Count heartbeats, not seconds, so that a local suspension does not count as silence.
            missed_count = 0
            while missed_count * HEARTBEAT_SECONDS < idle_timeout:
                await trio.sleep(HEARTBEAT_SECONDS)
                missed_count = 0 if channel.has_received_data else missed_count + 1
                channel.has_received_data = False
                if not self._send_queue:
                    self.send_record(Heartbeat())
            problem = f"it has been silent for {idle_timeout:g} s, so is suspended or cut off"
            self._cancel_scope.cancel()

        with self._cancel_scope:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(exchange_heartbeats)
                nursery.start_soon(self._write_records, channel, flushed_event := trio.Event())
                try:
                    await self._read_records(channel, on_record)
                    if not self.can_reconnect:
                        await flushed_event.wait()
                except BadMessage as error:
                    problem = f"it sent {error}"
                except OSError:
                    problem = "its connection closed before it had finished"
                self._cancel_scope.cancel()
        if problem and self._receive_state is StreamState.RUNNING:
            return PeerLost(f"Lost {self.name}: {problem}.")
        return None

    async def _read_records(
        self, channel: TlsChannel, on_record: Callable[[str, Record], None]
    ) -> None:
        while self._receive_state is not StreamState.CLOSED:
            record = await channel.receive_record()
            if (state := STREAM_TRANSITIONS[self._receive_state].get(type(record))) is None:
                raise BadMessage(f"an unexpected {type(record).__name__} record")
            if isinstance(record, Bye) and (
                self._send_state is self._receive_state is StreamState.RUNNING
            ):
                raise BadMessage("a Bye record before either host had finished")
            if isinstance(record, Ready):
                self.set_link_state(LinkState.READY)
            if self.can_reconnect and self._is_binding(record):
                self.disallow_reconnect()
            self._receive_state = state
            is_retryable = isinstance(record, Failure) and self.can_reconnect
            if not (isinstance(record, Heartbeat | Bye) or is_retryable):
                on_record(self.name, record)
            if isinstance(record, Finished):
                self._send_bye_if_finished()
        self.send_record(Bye())

    def _is_binding(self, record: Record) -> bool:
        """Return whether the run depends on this connection once `record` has arrived."""
        if isinstance(record, Failure):  # a deadlock would recur after a reconnection
            return not self.is_transient or record.kind == "deadlock"
        if isinstance(record, Ready):
            return not self.is_transient
        return isinstance(record, DataRecord | Credit | PartyStopped | Finished)

    async def _write_records(self, channel: TlsChannel, flushed_event: trio.Event) -> None:
        with suppress(OSError):  # the reader reports the cause, and may get a `Failure` first
            while self._send_queue or self._send_state is not StreamState.CLOSED:
                if not self._send_queue:
                    await self._idle_writer.park()
                await channel.send_records(self._send_queue)
        flushed_event.set()

    def _send_bye_if_finished(self) -> None:
        if self._receive_state is StreamState.FINISHED and (
            self._send_state is StreamState.FINISHED or self.is_transient
        ):
            self.send_record(Bye())
