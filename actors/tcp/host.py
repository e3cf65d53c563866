"""Run one host's parties against the other hosts.

The roles run on their own thread and trio loop. The network thread therefore keeps sending records
and heartbeats during a long computation.
"""

import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import trio

from actors.errors import Deadlock, PeerLost
from actors.faults import Fault
from actors.metrics.trace import Trace
from actors.party import PartyJob
from actors.runner import run_roles
from actors.runtime.run_state import RunOptions, RunState, SpanObserver
from actors.tcp.call_queue import CallQueue
from actors.tcp.connection_manager import ConnectionManager
from actors.tcp.host_config import HostConfig
from actors.tcp.records import Failure, Hello, Record
from actors.tcp.transport import TcpTransport
from actors.view import View

_SWITCH_INTERVAL_SECONDS = 0.0005  # how long a record may wait for a thread that holds the GIL
_STOP_TIMEOUT_SECONDS = 0.2  # after which a role that is still computing is abandoned
_saved_switch_intervals: list[float] = []  # one for each host that is running in this process
_switch_interval_lock = threading.Lock()


@dataclass(frozen=True)
class HostAssignment:
    """The local parties' jobs, and the options of the run."""

    jobs: Mapping[str, PartyJob[Any]]
    host_by_party: Mapping[str, str]  # of every party, in the run's order
    families: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None
    watch: Collection[str] = ()
    observer: SpanObserver | None = None
    faults: Sequence[Fault] = ()


@dataclass(frozen=True)
class HostResult:
    outputs: dict[str, Any]
    trace: Trace  # of this host's steps, and of the messages that it read
    views: dict[str, View]
    channel_digests: list[tuple[str, ...]] | None  # its part of a seeded run's transcript
    start_time: float
    end_time: float


class _RoleThread:
    """The roles' thread. All methods but `run_assignment` are called from the network thread."""

    def __init__(self, config: HostConfig) -> None:
        self._config, self._calls = config, CallQueue()
        self._cancel_scope = trio.CancelScope()
        self._network_cpu_seconds = 0.0

    def sample_network_cpu_time(self) -> None:
        """Read the network thread's CPU clock, since its time is charged to the parties too."""
        self._network_cpu_seconds = time.thread_time()

    def forward_record(self, host: str, record: Record) -> None:
        self.sample_network_cpu_time()
        self._calls.submit_call(lambda: self._transport.handle_record(host, record))

    def forward_loss(self, host: str, reason: str) -> None:
        self._calls.submit_call(lambda: self._transport.handle_lost_host(host, reason))

    def close_transport(self) -> None:
        self._calls.submit_call(lambda: self._transport.closed_event.set())

    def cancel_roles(self) -> None:
        self._calls.submit_call(self._cancel_scope.cancel)

    async def run_assignment(
        self, assignment: HostAssignment, send_record: Callable[[str, Record], None]
    ) -> HostResult | None:
        """Return None if `cancel_roles` stops the run."""
        self._transport = TcpTransport(self._config, assignment.host_by_party, send_record)
        options = RunOptions(
            seed=assignment.seed,
            families=assignment.families,
            watch=assignment.watch,
            observer=assignment.observer,
            faults=assignment.faults,
        )
        parties, start_time = list(assignment.host_by_party), time.perf_counter()
        state = RunState(parties, self._transport, options, self._read_cpu_clock)
        with self._cancel_scope:
            self._calls.attach_loop()
            run = await run_roles(state, assignment.jobs)
            digests = state.transcript.get_channel_digests() if state.transcript else None
            end_time = start_time + run.trace.seconds
            return HostResult(run.outputs, run.trace, run.views, digests, start_time, end_time)
        return None

    def _read_cpu_clock(self) -> float:
        return time.thread_time() + self._network_cpu_seconds


@contextmanager
def _shorten_switch_interval() -> Iterator[None]:
    """Lower the GIL switch interval. The last host to exit restores the original value."""
    with _switch_interval_lock:
        _saved_switch_intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(min(_saved_switch_intervals[0], _SWITCH_INTERVAL_SECONDS))
    try:
        yield
    finally:
        with _switch_interval_lock:
            sys.setswitchinterval(_saved_switch_intervals.pop())


def _create_failure_record(error: Exception, host: str) -> Failure | None:
    if isinstance(error, Deadlock):  # its labels may be secret, so they are not sent
        return Failure("deadlock", f"{host} found a deadlock. Each party that waits says for what.")
    return Failure("lost", str(error)) if isinstance(error, PeerLost) else None


async def run_host(
    config: HostConfig,
    listeners: list[trio.SocketListener],
    hello: Hello,
    build_assignment: Callable[[dict[str, bytes]], HostAssignment],
    log: Callable[[str], None] = lambda _: None,
) -> HostResult:
    """Connect to the peers, and run the result of `build_assignment(announcements)`.

    `announcements` has an entry for each connected peer that is not transient.
    """
    roles, network_calls, result = _RoleThread(config), CallQueue(), None
    manager = ConnectionManager(config, hello, roles.forward_record, roles.forward_loss, log)
    roles_ended_event = trio.Event()
    network_calls.attach_loop()

    def send_record(host: str, record: Record) -> None:
        network_calls.submit_call(manager.send_record, host, record)

    def run_in_thread(announcements: dict[str, bytes], absence: str | None) -> HostResult | None:
        try:
            assignment = build_assignment(announcements)
        except Exception as error:
            if absence:  # the job depends on an announcement that is missing
                raise PeerLost(absence) from error
            raise
        return trio.run(roles.run_assignment, assignment, send_record)

    async def start_roles() -> None:
        nonlocal result
        await manager.ready_event.wait()
        roles.sample_network_cpu_time()
        try:
            result = await trio.to_thread.run_sync(
                run_in_thread, manager.get_announcements(), manager.absence, abandon_on_cancel=True
            )
        except Exception as error:
            manager.fail_run(error, _create_failure_record(error, config.local_name))
        roles_ended_event.set()
        if result:
            nursery.cancel_scope.cancel()

    async def close_transport() -> None:
        await manager.wait_until_closed()
        if not manager.has_peer_failed:
            roles.close_transport()

    try:
        with _shorten_switch_interval():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(manager.manage_connections, listeners)
                nursery.start_soon(start_roles)
                nursery.start_soon(close_transport)
                await manager.failed_event.wait()
                roles.cancel_roles()
                await manager.wait_until_closed(connected_only=True)
                if manager.ready_event.is_set():
                    with trio.move_on_after(_STOP_TIMEOUT_SECONDS):
                        await roles_ended_event.wait()
                nursery.cancel_scope.cancel()
    finally:
        roles.cancel_roles()
        for listener in listeners:
            listener.socket.close()
    if manager.failure:
        raise manager.failure
    assert result is not None
    return result
