"""The modelled duration of a finished run on a network, computed without sleeping."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from actors.errors import BadInput
from actors.metrics.trace import Trace, TraceStep, is_complete_trace


@dataclass(frozen=True)
class NetworkLink:
    """One direction between two parties or families."""

    latency_ms: float = 0.0  # one way
    bandwidth_mbps: float = math.inf  # in 10^6 bits a second

    def compute_transmission_seconds(self, size: int) -> float:
        """Return the time for which a message of `size` bytes occupies the link."""
        return 8 * size / (self.bandwidth_mbps * 1e6)


NETWORK_PROFILES = {
    "lan": NetworkLink(latency_ms=0.25, bandwidth_mbps=1000),
    "wan": NetworkLink(latency_ms=40, bandwidth_mbps=100),
    "mobile": NetworkLink(latency_ms=60, bandwidth_mbps=10),
}


class Transfer(Struct, frozen=True, gc=False):
    """When a message's first bit leaves, when its last does, and when that one arrives."""

    start_time: float
    sent_time: float
    arrival_time: float


class CriticalPathSegment(NamedTuple):
    """An interval on the critical path. Waiting for a busy link or processor counts as using it."""

    cause: Literal["computation", "transmission", "latency"]
    start: float
    end: float


@dataclass(frozen=True)
class NetworkTiming:
    """The modelled times of a trace's steps and messages, by step index."""

    trace: Trace
    compute_end_times: list[float]
    end_times: list[float]
    transfers: dict[int, Transfer]  # by the step that sends

    @property
    def seconds(self) -> float:
        return max(self.end_times, default=0.0)

    def get_ready_time(self, index: int) -> float:
        """Return the time at which the predecessors of step `index` have ended."""
        return max(
            (self.end_times[predecessor] for predecessor in self.trace.steps[index].predecessors),
            default=0.0,
        )

    def find_critical_path(self) -> list[int]:
        """Return the indices of the chain of dependent steps that determines the run's end."""
        steps, path = self.trace.steps, list[int]()
        earlier: range | tuple[int, ...] = range(len(steps))
        while earlier:
            # Ties go by name, so that trio's schedule does not choose the path.
            index = max(
                earlier, key=lambda n: (self.end_times[n], steps[n].party, steps[n].branch, n)
            )
            path.append(index)
            sent = steps[index].send_step
            was_blocked = (
                sent is not None
                and self.transfers[sent].arrival_time >= self.compute_end_times[index]
            )
            earlier = (sent,) if sent is not None and was_blocked else steps[index].predecessors
        return path[::-1]

    def iter_critical_segments(self) -> Iterator[CriticalPathSegment]:
        """Yield the critical path's time by cause. Timeouts and delays count as latency."""
        path = self.find_critical_path()
        for previous, index in zip([None, *path], path, strict=False):
            if previous is not None and self.trace.steps[index].send_step == previous:
                transfer = self.transfers[previous]
                yield CriticalPathSegment(
                    "transmission", self.end_times[previous], transfer.sent_time
                )
                yield CriticalPathSegment("latency", transfer.sent_time, transfer.arrival_time)
            else:
                yield CriticalPathSegment(
                    "computation", self.get_ready_time(index), self.compute_end_times[index]
                )
                if (event := self.trace.steps[index].event) and event.seconds:
                    yield CriticalPathSegment(
                        "latency", self.compute_end_times[index], self.end_times[index]
                    )


@dataclass(frozen=True)
class Network:
    """A default link, and exceptions by (sender, receiver). A family shares its links."""

    default: NetworkLink
    links: Mapping[tuple[str, str], NetworkLink] = field(default_factory=dict)

    def get_link(self, sender_family: str, receiver_family: str) -> NetworkLink:
        return self.links.get((sender_family, receiver_family), self.default)

    def compute_duration(self, trace: Trace, *, computation: bool = False) -> float:
        """Return the modelled seconds of `trace`, with measured CPU time if `computation`."""
        return self.simulate_trace(trace, computation=computation).seconds

    def compute_end_times(self, trace: Trace, *, computation: bool = False) -> list[float]:
        """Return the modelled end time of each step."""
        return self.simulate_trace(trace, computation=computation).end_times

    def simulate_trace(self, trace: Trace, *, computation: bool = False) -> NetworkTiming:
        """Simulate `trace` on this network, with one processor for each party.

        Links and processors serve by ready time, then party, branch and position in the branch,
        so the order in which trio happened to run the steps does not matter. As in a real run, a
        branch keeps its processor until it receives or forks.
        """
        if not is_complete_trace(trace):
            raise BadInput("this trace lacks some parties' steps, and modelled time needs all.")
        steps, count = trace.steps, len(trace.steps)
        starts, successors = _index_successors(steps)
        receive_steps = {
            step.send_step: n for n, step in enumerate(steps) if step.send_step is not None
        }
        # A step is two events: its computation starts, and later its action is done.
        unmet_counts = (
            [len(s.predecessors) for s in steps],
            [1 + (s.send_step is not None) for s in steps],
        )
        ready_times = [0.0] * count, [0.0] * count
        timing = NetworkTiming(trace, [0.0] * count, ready_times[1], {})
        # Only the events that compete for a link or a processor have to wait for their turn.
        queued: list[tuple[float, str, str, int, int]] = []
        immediate: list[tuple[int, int]] = []
        busy_until: defaultdict[object, float] = defaultdict(float)

        def schedule_event(index: int, stage: int, keeps_processor: bool = False) -> None:
            step = steps[index]
            if step.sent_message if stage else computation and not keeps_processor:
                heappush(queued, (ready_times[stage][index], step.party, step.branch, index, stage))
            else:
                immediate.append((index, stage))

        def satisfy_dependency(
            index: int, stage: int, time: float, keeps_processor: bool = False
        ) -> None:
            if time > ready_times[stage][index]:
                ready_times[stage][index] = time
            unmet_counts[stage][index] -= 1
            if not unmet_counts[stage][index]:
                schedule_event(index, stage, keeps_processor)

        def release_successors(index: int, time: float, keeps_processor: bool) -> None:
            step_successors = successors[starts[index] : starts[index + 1]]
            for successor in step_successors:
                satisfy_dependency(
                    successor, 0, time, keeps_processor and len(step_successors) == 1
                )

        def reserve_resource(resource: object, time: float, duration: float) -> tuple[float, float]:
            start = max(time, busy_until[resource])
            busy_until[resource] = end = start + duration
            return start, end

        for index in (index for index, step in enumerate(steps) if not step.predecessors):
            schedule_event(index, 0)
        while immediate or queued:
            index, stage = immediate.pop() if immediate else heappop(queued)[3:]
            step, time = steps[index], ready_times[stage][index]
            if stage == 0:
                end = (
                    reserve_resource(step.party, time, step.cpu_seconds)[1] if computation else time
                )
                timing.compute_end_times[index] = end
                wait_seconds = step.event.seconds if step.event else 0.0
                satisfy_dependency(index, 1, end + wait_seconds)
                if step.send_step is None:
                    release_successors(index, end + wait_seconds, keeps_processor=not wait_seconds)
            elif step.send_step is not None:
                release_successors(index, time, keeps_processor=False)
            elif message := step.sent_message:
                ends = trace.get_family(step.party), trace.get_family(message.receiver)
                link = self.get_link(*ends)
                start, sent_time = reserve_resource(
                    ends, time, link.compute_transmission_seconds(message.size)
                )
                timing.transfers[index] = Transfer(
                    start, sent_time, sent_time + link.latency_ms / 1000
                )
                if index in receive_steps:  # otherwise it was late, or its receiver had stopped
                    satisfy_dependency(
                        receive_steps[index], 1, timing.transfers[index].arrival_time
                    )
        return timing


def _index_successors(steps: Sequence[TraceStep]) -> tuple[list[int], list[int]]:
    """Return the successor lists in compressed sparse row form, as (offsets, indices)."""
    earlier = np.array([predecessor for step in steps for predecessor in step.predecessors], int)
    later = np.repeat(np.arange(len(steps)), [len(step.predecessors) for step in steps])
    order = np.argsort(earlier, kind="stable")
    starts = np.searchsorted(earlier[order], np.arange(len(steps) + 1))
    return starts.tolist(), later[order].tolist()
