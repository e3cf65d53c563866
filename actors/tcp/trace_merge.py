"""Combine the hosts' traces or errors into those of one run."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence

import msgspec

from actors.errors import Deadlock, PeerLost
from actors.metrics.trace import Message, Trace
from actors.runtime.transcript import combine_channel_digests
from actors.tcp.host import HostResult
from actors.transport.channel import ChannelAddress

_MAX_HOSTS_SHOWN = 8


def merge_traces(results: Sequence[HostResult]) -> Trace:
    """Merge the traces of `results`, whose hosts must share a clock.

    Of a party that is in no result, the trace has only the messages that were read.
    """
    merged = Trace(results[0].trace.parties, results[0].trace.families)
    traced_parties = {party for result in results for party in result.outputs}
    unmatched_sends: defaultdict[ChannelAddress, deque[int]] = defaultdict(deque)
    discard_counts = Counter[ChannelAddress]()

    def copy_steps(result: HostResult) -> Iterator[bool]:
        """Copy one host's steps. Yield at a message whose send is not copied yet."""
        new_indices: list[int] = []
        for step in result.trace.steps:
            message, event = step.sent_message, step.event
            if message and step.party not in result.outputs and step.party in traced_parties:
                address = _get_address(message)
                for _ in range(1 + discard_counts.pop(address, 0)):
                    while not unmatched_sends[address]:
                        yield True
                    index = unmatched_sends[address].popleft()
                new_indices.append(index)
                continue
            new_indices.append(len(merged.steps))
            predecessors = tuple(new_indices[index] for index in step.predecessors)
            send_step = None if step.send_step is None else new_indices[step.send_step]
            merged.steps.append(
                msgspec.structs.replace(step, predecessors=predecessors, send_step=send_step)
            )
            if message and message.receiver not in result.outputs:
                unmatched_sends[_get_address(message)].append(new_indices[-1])
            if event and event.kind in ("timeout", "skip"):
                discard_counts[
                    ChannelAddress(step.party, event.peer, step.branch, event.label)
                ] += 1

    copiers = list(map(copy_steps, results))
    while copiers:
        copiers = [copier for copier in copiers if next(copier, False)]
    for result in results:
        merged.cpu_intervals += result.trace.cpu_intervals
        merged.operations.update(result.trace.operations)
    start_time = min(result.start_time for result in results)
    merged.seconds = max(result.end_time for result in results) - start_time
    if results[0].channel_digests is not None:
        merged.digest = combine_channel_digests(
            row for result in results for row in result.channel_digests or ()
        )
    return merged


def select_root_cause(errors: Sequence[Exception]) -> Exception:
    """Return the first error that is not a `PeerLost`, with deadlock reports concatenated."""
    cause = min(errors, key=lambda error: isinstance(error, PeerLost))
    deadlocks = (error for error in errors if isinstance(error, Deadlock))
    reports = sorted(filter(None, (str(error).partition("\n")[2] for error in deadlocks)))
    if isinstance(cause, Deadlock) and reports:
        return Deadlock("\n".join(["Deadlock:", *reports[:_MAX_HOSTS_SHOWN]]))
    return cause


def _get_address(message: Message) -> ChannelAddress:
    return ChannelAddress(message.receiver, message.sender, message.branch, message.label)
