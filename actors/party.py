"""`Party`: the handle through which a role sends, receives, forks and draws coins."""

import hashlib
import inspect
import numbers
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import trio

from actors.errors import Abort, Misuse, format_suggestion
from actors.metrics.trace import Phase
from actors.runtime import forking, messaging
from actors.runtime.branch import Branch, current_branch
from actors.runtime.call_guard import CallGuard, PendingCall
from actors.runtime.fault_injector import PartyCrashed
from actors.runtime.forking import GraphJob
from actors.runtime.run_state import RunState
from actors.runtime.spans import Span
from actors.runtime.trusted_party import IdealCall
from actors.source_location import (
    SourceLocation,
    find_caller_location,
    fork_location,
    get_user_location,
)
from actors.tape import Tape, derive_key
from actors.transport.channel import ChannelAddress

__all__ = ["GraphJob", "Party", "PartyJob", "PendingCall", "run_party_job"]

T = TypeVar("T")
Chunk = TypeVar("Chunk")
PartyJob = Callable[["Party"], Awaitable[T]]
MAX_TIMEOUT_SECONDS = 10**9


class Party:
    """One party's channels and random tape, within one branch.

    The communicating methods are plain functions that return coroutines, so that they can record
    the caller's line and detect a call that is never awaited.
    """

    def __init__(self, state: RunState, branch: Branch, tape: Tape) -> None:
        self.name = branch.party
        self.tape = tape
        self.storage = branch.storage  # this party's state for one run, shared by its branches
        self._state = state
        self._branch = branch
        self._guard = CallGuard()
        if branch.view is not None:
            tape.on_draw = lambda value, mod: branch.record_entry("coin", "coin", value, mod)

    def __repr__(self) -> str:
        return f"<Party {self.name}>"

    @property
    def parties(self) -> tuple[str, ...]:
        """All parties of the run, in the same order at every party."""
        return self._state.trace.parties

    @property
    def peers(self) -> tuple[str, ...]:
        """`parties` without this one."""
        parties = self._state.trace.parties
        index = parties.index(self.name)
        return parties[:index] + parties[index + 1 :]

    def send(
        self, peer: str, label: str, value: Any, *, mod: int | None = None
    ) -> PendingCall[None]:
        """Send a copy of `value` without blocking. Integers need their public modulus `mod`."""
        source = self._begin_call(peers := (peer,), label)
        call = messaging.send_value(
            self._state, self._branch, self.tape, peers, label, value, mod, source
        )
        return self._guard.track_call(call, "me.send", source)

    def recv(self, peer: str, label: str, *, timeout: float | None = None) -> PendingCall[Any]:
        """Wait for the next message that `peer` sends under `label` in this branch.

        After `timeout` seconds, raise `Timeout`; that message is then discarded if it arrives.
        """
        source = self._begin_call((peer,), label, is_receive=True)
        if timeout is None:
            return self._guard.track_call(
                self._receive_value(peer, label, source), "me.recv", source
            )
        _check_timeout(timeout)

        async def receive_in_time() -> Any:
            return (await self._receive_available((peer,), label, 1, timeout, source))[peer]

        return self._guard.track_call(receive_in_time(), "me.recv", source)

    def broadcast(
        self, label: str, value: Any, *, mod: int | None = None, to: Iterable[str] | None = None
    ) -> PendingCall[None]:
        """Send the same value to every peer, or to those in `to`."""
        source = self._begin_call(peers := self._resolve_peers(to), label)
        call = messaging.send_value(
            self._state, self._branch, self.tape, peers, label, value, mod, source
        )
        return self._guard.track_call(call, "me.broadcast", source)

    def gather(self, label: str, *, senders: Iterable[str] | None = None) -> PendingCall[list[Any]]:
        """Receive one message from every peer, or from each of `senders`, in that order."""
        source = self._begin_call(peers := self._resolve_peers(senders), label, is_receive=True)

        async def receive_all() -> list[Any]:
            return [await self._receive_value(peer, label, source) for peer in peers]

        return self._guard.track_call(receive_all(), "me.gather", source)

    def gather_available(
        self,
        label: str,
        *,
        senders: Iterable[str] | None = None,
        min_count: int | None = None,
        timeout: float | None = None,
    ) -> PendingCall[dict[str, Any]]:
        """Return the messages that arrive in time, by sender, in the order of `senders`.

        With `timeout`, wait that many seconds or until all have arrived, and raise `Timeout` if
        fewer than `min_count` have. Without it, return the first `min_count` to arrive. The other
        senders' messages are discarded if they arrive.
        """
        peers = tuple(dict.fromkeys(self._resolve_peers(senders)))
        source = self._begin_call(peers, label)
        if timeout is not None:
            _check_timeout(timeout)
        elif not min_count:
            raise Misuse("gather_available needs a timeout, or a min_count of at least 1")
        count = 0 if min_count is None else min_count
        if not isinstance(count, numbers.Integral) or count < 0:
            raise Misuse(f"min_count must be a non-negative integer, not {min_count!r}")
        call = self._receive_available(peers, label, int(count), timeout, source)
        return self._guard.track_call(call, "me.gather_available", source)

    def parallel(self, *jobs: PartyJob[Any]) -> PendingCall[list[Any]]:
        """Run each `job(me)` concurrently, with its own handle, and list the results.

        A branch communicates with the branch that has the same index at its peers.
        """
        if not all(map(callable, jobs)):
            for job in filter(inspect.iscoroutine, jobs):
                job.close()
            self._guard.forget_call()
            raise Misuse("a branch is a function of its own handle, as in lambda me: me.recv(...)")
        named_jobs = [(str(index), job) for index, job in enumerate(jobs)]
        return self._begin_fork("me.parallel", forking.run_job_queue, named_jobs, len(jobs))

    def branches(self, jobs: Mapping[str, PartyJob[T]]) -> PendingCall[list[T]]:
        """As `parallel`, but a branch communicates with the branch of the same name."""
        if invalid_names := [name for name in jobs if not name or "/" in name]:
            raise Misuse(f"a branch needs a name without '/', not {invalid_names[0]!r}")
        return self._begin_fork("me.branches", forking.run_job_queue, jobs.items(), len(jobs))

    def stream(
        self,
        job: Callable[["Party", Chunk], Awaitable[T]],
        chunks: Iterable[Chunk],
        *,
        window: int = 2,
    ) -> PendingCall[list[T]]:
        """Run `job(me, chunk)` for each chunk, `window` at a time, and list the results.

        The window only bounds memory: rounds are counted as if all chunks ran concurrently.
        """

        def bind_chunk(chunk: Chunk) -> PartyJob[T]:
            return lambda me: job(me, chunk)

        named_jobs = ((str(index), bind_chunk(chunk)) for index, chunk in enumerate(chunks))
        return self._begin_fork("me.stream", forking.run_job_queue, named_jobs, window)

    def run_graph(self, jobs: Sequence[GraphJob]) -> PendingCall[None]:
        """Run each job in its own branch, as soon as its dependencies have finished.

        A job's clock starts from its dependencies' clocks, so independent chains share their
        rounds. It communicates with the job that has the same index at its peers.
        """
        return self._begin_fork("me.run_graph", forking.run_job_graph, jobs)

    def span(self, name: str, *, phase: Phase | None = None) -> AbstractContextManager[None, None]:
        """Report the costs of the `with` block under `name`, and in `phase` if given."""
        return Span(self._state, self._branch, name, phase)

    def nonce(self, *purpose: str) -> bytes:
        """Return 16 public bytes that never repeat for this party in a run, as for a tweak.

        Parties get the same bytes from their nth call with one `purpose` in the same branch, in
        every run. So `purpose` should identify the link by a value that is fresh in each run.
        """
        self._guard.check_not_forked()
        key = self._branch.path, purpose, self._branch.increment_counter("nonce", *purpose)
        return hashlib.blake2b(repr(key).encode(), digest_size=16).digest()

    def get_common_tape(self, key: bytes) -> Tape:
        """Return this branch's tape under the secret `key`, which continues from call to call.

        Parties with one `key` get the same coins if they make the same draws in the same branch.
        """
        self._guard.check_not_forked()
        tapes, path = self._state.common_tapes, self._branch.path
        if (tape := tapes.get(index := (self.name, path, key))) is None:
            tape = tapes[index] = Tape(derive_key(key, "branch", path))
        return tape

    def call_block(
        self,
        name: str,
        run_real: Callable[[], Awaitable[T]],
        get_ideal: Callable[[], IdealCall] | None,
    ) -> PendingCall[T]:
        """Run `run_real()` in the span `name`, or `get_ideal()` if the run replaces that block.

        This is the entry point for `Block`; protocols decorate their roles with `Block.role`.
        """
        source, state = self._begin_call(), self._state

        async def run_block() -> T:
            with self.span(name):
                if get_ideal is None or name not in state.options.ideal:
                    return await run_real()
                output: T = await state.trusted_party.call_functionality(
                    self._branch, name, get_ideal(), self.tape.fork_child(), source
                )
                return output

        return self._guard.track_call(run_block(), name, source)

    def _resolve_peers(self, names: Iterable[str] | None) -> tuple[str, ...]:
        if names is None:
            return self.peers
        return (names,) if isinstance(names, str) else tuple(names)

    def _begin_call(
        self, peers: Iterable[str] = (), label: str = "", *, is_receive: bool = False
    ) -> SourceLocation:
        """Validate a call and its arguments, and return the caller's location.

        A receive's has no `called_from`, which a deadlock report finds in the blocked task.
        """
        self._guard.check_call()
        for peer in peers:
            if peer == self.name:
                raise Misuse(f"{peer} has no channel to itself; me.peers lists the others")
            if not isinstance(peer, str) or peer not in self._state.party_names:
                raise Misuse(
                    f"there is no party {peer!r}. {format_suggestion(str(peer), self.parties)}"
                )
        if not isinstance(label, str):
            raise Misuse(f"a message's label is text and comes before its value, not {label!r}")
        return find_caller_location(2, finds_user_line=not is_receive)

    async def _receive_value(self, peer: str, label: str, source: SourceLocation) -> Any:
        self._guard.check_task()
        branch, transport = self._branch, self._state.transport
        address = ChannelAddress(self.name, peer, branch.path, label)
        if queued := transport.inbox.pop_message(address):
            return messaging.read_message(branch, queued)
        try:
            queued = await transport.wait_for_message(address, source)
        except trio.Cancelled:
            self._guard.cancelled_at = source
            raise
        return messaging.read_message(branch, queued, True)

    async def _receive_available(
        self,
        peers: Sequence[str],
        label: str,
        min_count: int,
        timeout: float | None,
        source: SourceLocation,
    ) -> dict[str, Any]:
        self._guard.check_task()
        try:
            return await messaging.receive_available(
                self._state, self._branch, peers, label, min_count, timeout, source
            )
        except trio.Cancelled:
            self._guard.cancelled_at = source
            raise

    def _begin_fork(
        self, name: str, run_children: Callable[..., Awaitable[Any]], *arguments: Any
    ) -> PendingCall[Any]:
        source, branch = self._begin_call(), self._branch

        async def run_fork() -> Any:
            self._guard.check_task()
            branch.add_step()
            self._guard.is_forked = True
            token = fork_location.set(get_user_location(source))
            try:
                return await run_children(self._state, branch, self.tape, run_party_job, *arguments)
            except Abort:
                if branch.has_crashed:  # in a sibling of the branch that aborted
                    raise PartyCrashed from None
                raise
            finally:
                fork_location.reset(token)
                self._guard.is_forked = False

        return self._guard.track_call(run_fork(), name, source)


async def run_party_job(state: RunState, branch: Branch, tape: Tape, job: PartyJob[T]) -> T:
    """Run `job` in the current task, with a new handle on `branch`."""
    if (backlog := state.transport.backlog).is_over_limit(branch.party):
        await backlog.wait_for_capacity(branch.party)
    me = Party(state, branch, tape)
    guard, accounts = me._guard, state.cpu_timer.accounts
    token, outer_account = current_branch.set(branch), accounts.get(guard.task)
    accounts[guard.task] = branch
    try:
        result = await job(me)
    except Exception as error:
        guard.check_awaited()  # a missing `await` is the likely cause of `error`
        if isinstance(error, ExceptionGroup) and (misuses := error.subgroup(Misuse)):
            raise misuses.exceptions[0] from None  # raised inside the role's own nursery
        raise
    finally:
        branch.add_step()
        current_branch.reset(token)
        if outer_account is None:
            del accounts[guard.task]
        else:
            accounts[guard.task] = outer_account
    guard.check_awaited()
    return result


def _check_timeout(timeout: object) -> None:
    if not isinstance(timeout, numbers.Real) or not 0 <= float(timeout) <= MAX_TIMEOUT_SECONDS:
        raise Misuse(f"timeout must be 0 to {MAX_TIMEOUT_SECONDS:,} seconds, not {timeout!r}")
