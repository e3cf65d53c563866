"""The trusted party that replaces a block in a hybrid run. It costs no round, byte or time."""

import contextvars
import copy
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from actors.codec import Frame
from actors.metrics.trace import Message
from actors.runtime.branch import Branch
from actors.source_location import SourceLocation
from actors.tape import Tape
from actors.transport.channel import ChannelAddress, QueuedMessage
from actors.transport.interface import Transport


class IdealCall(NamedTuple):
    """One party's call of an ideal functionality."""

    parties: Collection[str]  # the caller may be left out
    own_input: Any
    compute_outputs: Callable[[dict[str, Any], Tape], dict[str, Any]]


@dataclass
class _CallState:
    inputs: dict[str, Any] = field(default_factory=dict)
    tapes: dict[str, Tape] = field(default_factory=dict)
    outputs: dict[str, Any] | None = None


class TrustedParty:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._open_calls: dict[tuple[object, ...], _CallState] = {}

    async def call_functionality(
        self, branch: Branch, name: str, call: IdealCall, tape: Tape, source: SourceLocation
    ) -> Any:
        """Submit one party's input, wait for the other parties' inputs, and return its output."""
        caller = branch.party
        parties = sorted({caller, *call.parties}, key=branch.trace.parties.index)
        key = branch.path, name, branch.increment_counter("ideal", name, *parties), *parties
        state = self._open_calls.setdefault(key, _CallState())
        state.inputs[caller], state.tapes[caller] = call.own_input, tape
        peers = [party for party in parties if party != caller]
        await self._wait_at_barrier(branch, f"ideal {name}", peers, source)
        if state.outputs is None:
            del self._open_calls[key]
            inputs = {party: state.inputs[party] for party in parties}
            # An empty context has no current branch, so no operations are counted.
            with branch.cpu_timer.pause_timing(branch):
                context = contextvars.Context()
                state.outputs = context.run(call.compute_outputs, inputs, state.tapes[parties[0]])
            branch.trace.ideal_call_counts[name] += 1
        branch.record_entry("derived", f"ideal {name}", state.outputs[caller], None)
        return copy.deepcopy(state.outputs[caller])

    async def _wait_at_barrier(
        self, branch: Branch, label: str, peers: Sequence[str], source: SourceLocation
    ) -> None:
        """Exchange empty, untraced messages with `peers`, so that deadlock reports cover it."""
        caller, path, step, transport = (
            branch.party,
            branch.path,
            branch.add_step(),
            self._transport,
        )
        for peer in peers:
            message = Message(caller, peer, path, label, branch.clock, 0, 0, branch.scope, source)
            queued = QueuedMessage(Frame(b"", b""), message, step, branch.time)
            transport.send_message(ChannelAddress(peer, caller, path, label), queued)
        for peer in peers:
            address = ChannelAddress(caller, peer, path, label)
            queued = transport.inbox.pop_message(address) or await transport.wait_for_message(
                address, source
            )
            branch.clock = max(branch.clock, queued.message.round)
            branch.time = max(branch.time, queued.arrival_time)
            assert queued.send_step is not None
            branch.last_steps += (queued.send_step,)
