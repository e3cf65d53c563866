"""Establish one host's connections, and decide what the end of one means for the run.

Two hosts exchange `Hello`, and then `Welcome` or a `Failure`. A host that all its permanent peers
have welcomed sends `Ready`, and roles start once all have sent it. So the run never depends on a
host that is then refused.
"""

import ssl
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import trio

from actors.errors import BadInput, BadMessage, Deadlock, PeerLost
from actors.tcp import certificates, listener
from actors.tcp.connection_errors import ConnectionErrorLog, format_name_list
from actors.tcp.host_config import HostConfig
from actors.tcp.parameter_agreement import ParameterAgreement
from actors.tcp.peer_connection import LINGER_SECONDS, LinkState, PeerConnection
from actors.tcp.records import (
    DataRecord,
    Degraded,
    Failure,
    Finished,
    Hello,
    Ready,
    Record,
    Welcome,
)
from actors.tcp.tls_channel import TlsChannel

CONNECT_TIMEOUT_SECONDS = 10
GREETING_TIMEOUT_SECONDS = 30
GRACE_SECONDS = 0.5
_ERROR_TYPES = {"deadlock": Deadlock, "refused": BadInput, "claimed": BadInput}
_GREETING_ERRORS = OSError, BadMessage, trio.TooSlowError


class ConnectionManager:
    """Nothing that an unauthenticated source sends can end the run.

    Records go to `on_record(host, record)`. An absent or disconnected peer goes to
    `on_loss(host, reason)`, and the transport decides whether the run needs it.
    """

    def __init__(
        self,
        config: HostConfig,
        hello: Hello,
        on_record: Callable[[str, Record], None],
        on_loss: Callable[[str, str], None],
        log: Callable[[str], None],
    ) -> None:
        self.failure: Exception | None = None
        self.absence: str | None = None  # describes the peers that missed the startup timeout
        self.has_peer_failed = False
        self.failed_event, self.ready_event = trio.Event(), trio.Event()
        self._config, self._hello, self._log = config, hello, log
        self._on_record, self._on_loss = on_record, on_loss
        self._peers = {
            name: PeerConnection(name, config.hosts[name].is_transient) for name in config.peers
        }
        self._permanent_peers = [peer for peer in self._peers.values() if not peer.is_transient]
        self._names_by_certificate = {config.hosts[name].certificate: name for name in self._peers}
        self._agreement = ParameterAgreement(config.local_name, hello.terms)
        self._error_log = ConnectionErrorLog(config, log)
        self._is_transient = config.local_host.is_transient
        self._has_sent_ready = self._has_finished = self._is_degraded = False
        self._transient_slots = trio.CapacityLimiter(listener.get_max_transient_peers())
        self._upload_targets: set[str] = set()
        self._deferred_finished: list[str] = []

    async def manage_connections(self, listeners: list[trio.SocketListener]) -> None:
        """Accept and open connections until cancelled."""
        async with trio.open_nursery() as self._nursery:
            pool = listener.HandshakePool(
                self._config.tls_contexts.server,
                self._accept_peer,
                self._error_log.record_handshake_error,
            )
            for socket_listener in listeners:
                self._nursery.start_soon(pool.accept_connections, socket_listener)
            self._update_readiness()
            with trio.move_on_after(self._config.startup_timeout):
                for name in sorted(filter(self._config.should_connect_to, self._peers)):
                    self._nursery.start_soon(self._connect_to_peer, self._peers[name])
                    if self._is_transient:  # a fixed order prevents a deadlock over the slots
                        await self._peers[name].connected_event.wait()
                await trio.sleep_forever()
            await self._handle_startup_timeout()

    def get_announcements(self) -> dict[str, bytes]:
        """Return the announcements of the permanent peers that have connected."""
        peers = self._permanent_peers
        return {peer.name: peer.announcement for peer in peers if peer.announcement is not None}

    def send_record(self, name: str, record: Record) -> None:
        peer = self._peers[name]
        if self._is_transient and isinstance(record, DataRecord):
            self._upload_targets.add(name)
        self._is_degraded |= isinstance(record, Degraded)
        if not isinstance(record, Finished):
            peer.send_record(record)
        elif self._is_transient and name not in self._upload_targets:
            self._deferred_finished.append(name)
            self._send_deferred_finished()
        else:
            peer.send_record(record)
            if not self._has_finished:
                self._has_finished = True
                self._close_absent_peers()

    def fail_run(self, error: Exception, record: Failure | None = None) -> None:
        """End the run, and send `record`. The text of `error` may hold secrets, so is not sent."""
        if self.failure is None:
            self.failure = error
            record = record or Failure(
                "failed", f"{self._config.local_name} stopped on an error of its own."
            )
            has_joined = record.kind != "claimed" and (
                self._has_sent_ready or not self._is_transient
            )
            for peer in self._peers.values():
                peer.abort_connection(record if has_joined else None)
            self.failed_event.set()

    async def wait_until_closed(self, *, connected_only: bool = False) -> None:
        for peer in self._peers.values():
            if not (connected_only and peer.link_state is LinkState.DISCONNECTED):
                await peer.closed_event.wait()

    def _update_readiness(self) -> None:
        if self.failure or self.has_peer_failed:
            return
        states = {peer.link_state for peer in self._permanent_peers}
        if not self._has_sent_ready and LinkState.DISCONNECTED not in states:
            self._has_sent_ready = True
            for peer in self._peers.values():
                peer.send_record(Ready())
        if states <= {LinkState.READY, LinkState.CLOSED}:
            self.ready_event.set()

    def _send_deferred_finished(self) -> None:
        """Wait for the uploads: after a failed one, only peers without `Finished` allow a retry."""
        if all(self._peers[name].closed_event.is_set() for name in self._upload_targets):
            while self._deferred_finished:
                self._peers[self._deferred_finished.pop()].send_record(Finished())

    def _close_absent_peers(self) -> None:
        """Stop waiting for transient peers once the permanent hosts have finished without them."""
        if not (self._has_finished and self._is_degraded):
            return
        if all(peer.link_state is LinkState.CLOSED for peer in self._permanent_peers):
            for name in self._list_peers(LinkState.DISCONNECTED):
                self._peers[name].set_link_state(LinkState.CLOSED)
                self._on_loss(name, f"{name} did not connect to {self._config.local_name}.")

    def _list_peers(self, state: LinkState) -> list[str]:
        return [name for name, peer in self._peers.items() if peer.link_state is state]

    async def _handle_startup_timeout(self) -> None:
        """Continue without the absent peers, unless this host is transient or all are absent."""
        local_name, within = self._config.local_name, f"within {self._config.startup_timeout:g} s."
        for peer in self._peers.values():
            peer.disallow_reconnect()
        if absent := self._list_peers(LinkState.DISCONNECTED):
            is_fatal = self._is_transient or len(absent) == len(self._peers)
            absent = sorted(absent)[:1] if self._is_transient else absent  # it tried no others
            reason = f"{format_name_list(absent)} did not connect to {local_name} {within}"
            self.absence = " ".join([reason, *self._error_log.describe_missing_peers(absent)])
            if is_fatal:
                self.fail_run(PeerLost(self.absence), Failure("lost", reason))
                return
            self._log(reason)
            for name in absent:
                self._peers[name].set_link_state(LinkState.CLOSED)
                self._on_loss(name, self.absence)
            self._update_readiness()
        # A connected peer may be waiting for an absent one, until its own startup timeout.
        await trio.sleep(self._config.startup_timeout + GRACE_SECONDS)
        if unready := format_name_list(self._list_peers(LinkState.CONNECTED)):
            reason = f"{unready} connected to {local_name}, but not to all the others {within}"
            self.fail_run(PeerLost(reason), Failure("lost", reason))

    async def _connect_to_peer(self, peer: PeerConnection) -> None:
        host, retry_seconds = self._config.hosts[peer.name], 0.02
        assert host.address is not None
        while not (self.failure or peer.closed_event.is_set()):
            is_authentic = False
            try:
                with trio.fail_after(CONNECT_TIMEOUT_SECONDS):
                    stream = await trio.open_tcp_stream(*host.address)
                tls = self._config.tls_contexts.client
                with TlsChannel(stream, tls, is_server=False) as channel:
                    with trio.fail_after(GREETING_TIMEOUT_SECONDS):
                        if not (is_authentic := await channel.do_handshake() == host.certificate):
                            raise ssl.SSLCertVerificationError
                    await self._greet_peer(peer, channel)
            except _GREETING_ERRORS as error:
                # In TLS 1.3 a client learns that it is refused only after its own handshake.
                if is_authentic and "ALERT" in (getattr(error, "reason", None) or ""):
                    self.fail_run(PeerLost(self._describe_certificate_rejection(peer)))
                else:
                    self._error_log.record_connect_error(peer.name, error)
            await trio.sleep(retry_seconds := min(1, 1.5 * retry_seconds))

    def _describe_certificate_rejection(self, peer: PeerConnection) -> str:
        fingerprint = certificates.compute_fingerprint(self._config.local_host.certificate)
        return (
            f"{peer.name} does not accept the certificate of {self._config.local_name}. It must "
            f"pin the one with the fingerprint {fingerprint}."
        )

    async def _accept_peer(self, channel: TlsChannel, certificate: bytes) -> None:
        if (name := self._names_by_certificate.get(certificate)) is None:  # signed by a pinned one
            self._error_log.record_handshake_error(ssl.SSLCertVerificationError())
            return
        with suppress(*_GREETING_ERRORS):
            if not (peer := self._peers[name]).is_transient:
                await self._greet_peer(peer, channel)
            elif self._transient_slots.available_tokens:  # otherwise the peer retries
                async with self._transient_slots:
                    await self._greet_peer(peer, channel)

    async def _greet_peer(self, peer: PeerConnection, channel: TlsChannel) -> None:
        if not isinstance(hello := await _exchange_record(channel, self._hello), Hello):
            raise BadMessage("no greeting")
        if rejection := self._check_hello(peer, hello):
            with suppress(OSError), trio.move_on_after(LINGER_SECONDS):
                await channel.send_records(deque([rejection]))
            await channel.drain_until_closed(LINGER_SECONDS)
            self._handle_rejection(
                rejection, is_fatal=not peer.is_transient and rejection.kind == "refused"
            )
            return
        peer.announcement = hello.announcement
        self._agreement.add_peer_terms(hello.terms)
        try:
            if isinstance(reply := await _exchange_record(channel, Welcome()), Failure):
                self._handle_rejection(reply, is_fatal=not peer.is_transient)
            elif isinstance(reply, Welcome):
                await self._serve_peer(peer, channel)
        finally:
            if not peer.closed_event.is_set():
                peer.announcement = None
                self._agreement.remove_peer_terms(hello.terms)

    def _check_hello(self, peer: PeerConnection, hello: Hello) -> Failure | None:
        """Return the record that rejects `hello`, or None if it is acceptable."""
        local_name = self._config.local_name
        if peer.announcement is not None:
            reason = f"The name {peer.name} is claimed twice: it has already joined {local_name}."
            return Failure("claimed", reason)
        if peer.link_state is LinkState.CLOSED:
            return Failure("lost", f"{local_name} has continued without {peer.name}.")
        mismatch = self._agreement.describe_mismatch(peer.name, hello.terms)
        return Failure("refused", mismatch) if mismatch else None

    def _handle_rejection(self, rejection: Failure, *, is_fatal: bool) -> None:
        if is_fatal:
            self.fail_run(_convert_to_error(rejection), rejection)
        else:  # a valid connection with that name may still come
            self._error_log.log_warning(f"A connection was refused. {_convert_to_error(rejection)}")

    async def _serve_peer(self, peer: PeerConnection, channel: TlsChannel) -> None:
        peer.set_link_state(LinkState.CONNECTED)
        self._log(f"{peer.name} has connected")
        self._update_readiness()
        loss = await peer.exchange_records(channel, self._config.idle_timeout, self._handle_record)
        if peer.can_reconnect and not self.failure:
            peer.set_link_state(LinkState.DISCONNECTED)
            self._error_log.log_warning(f"{peer.name} left before it had sent anything.")
            self._close_absent_peers()
            return
        if loss:
            self._handle_loss(peer.name, loss)
        peer.set_link_state(LinkState.CLOSED)
        self._update_readiness()
        self._close_absent_peers()
        self._send_deferred_finished()

    def _handle_loss(self, name: str, loss: Exception) -> None:
        if self._is_transient:  # stop before any peer gets `Finished`, so that it can retry
            self.fail_run(loss, Failure("lost", str(loss)))
        else:
            self._on_loss(name, str(loss))

    def _handle_record(self, name: str, record: Record) -> None:
        if isinstance(record, Ready):
            self._update_readiness()
            return
        if isinstance(record, Failure) and record.kind == "lost":
            self._handle_loss(name, _convert_to_error(record))
            return
        if isinstance(record, Failure):
            self.has_peer_failed = True
            self._nursery.start_soon(self._propagate_failure, record)
        self._is_degraded |= isinstance(record, Degraded)
        self._on_record(name, record)

    async def _propagate_failure(self, record: Failure) -> None:
        if record.kind in ("failed", "deadlock"):  # a local role may be about to report the cause
            await trio.sleep(GRACE_SECONDS)
        self.fail_run(_convert_to_error(record), record)


async def _exchange_record(channel: TlsChannel, record: Record) -> Record:
    with trio.fail_after(GREETING_TIMEOUT_SECONDS):
        await channel.send_records(deque([record]))
        return await channel.receive_record()


def _convert_to_error(record: Failure) -> Exception:
    printable = "".join(filter(str.isprintable, record.reason[:4000]))
    return _ERROR_TYPES.get(record.kind, PeerLost)(printable)
