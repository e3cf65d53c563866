"""Costs by party, link, round, span and phase, counted from a trace."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TypeVar, get_args

from actors.metrics.longest_paths import find_longest_paths
from actors.metrics.trace import (
    CpuInterval,
    Message,
    Phase,
    SpanCall,
    SpanScope,
    Trace,
    is_complete_trace,
)

Key = TypeVar("Key", bound=Hashable)


@dataclass
class PartyCost:
    """One party's costs, or the sum over a family of `count` parties."""

    count: int = 0
    sent: int = 0
    received: int = 0
    payload_sent: int = 0
    payload_received: int = 0
    messages: int = 0
    seconds: float = 0.0  # of CPU; NaN if it was spent on another machine
    operations: dict[str, int] = field(default_factory=dict)


@dataclass
class SectionCost:
    """The costs of a span or a phase, over all its calls and all parties."""

    calls: int = 0
    rounds: int = 0  # counted only in a whole trace, as a chain runs through every party
    bytes: int = 0
    payload: int = 0
    messages: int = 0
    seconds: float = 0.0  # of wall time in which some party was busy in it
    cpu_seconds: float = 0.0


@dataclass
class Traffic:
    messages: int = 0
    bytes: int = 0
    payload: int = 0


def is_within_span(path: str, span: str) -> bool:
    """Whether `path` is `span` or a span inside it. Everything is within ""."""
    return not span or f"{path}/".startswith(f"{span}/")


def sum_traffic_by(trace: Trace, key: Callable[[Message], Key]) -> dict[Key, Traffic]:
    """Sum the messages of `trace`, grouped by `key(message)`."""
    totals: defaultdict[Key, Traffic] = defaultdict(Traffic)
    for message in trace.messages:
        total = totals[key(message)]
        total.messages += 1
        total.bytes += message.size
        total.payload += message.payload_size
    return dict(totals)


def compute_link_costs(trace: Trace) -> dict[tuple[str, str], Traffic]:
    """By sender and receiver, each a party or a family, in the parties' order."""
    links = sum_traffic_by(
        trace, lambda sent: (trace.get_family(sent.sender), trace.get_family(sent.receiver))
    )
    indices = {trace.get_family(party): index for index, party in enumerate(trace.parties)}
    return {link: links[link] for link in sorted(links, key=lambda ends: [*map(indices.get, ends)])}


def compute_round_costs(trace: Trace) -> dict[int, Traffic]:
    return dict(sorted(sum_traffic_by(trace, lambda message: message.round).items()))


def compute_party_costs(trace: Trace, span: str = "") -> dict[str, PartyCost]:
    """Each party's or family's costs, in the whole run or within one span."""
    costs: defaultdict[str, PartyCost] = defaultdict(PartyCost)
    for party in trace.parties:
        costs[trace.get_family(party)].count += 1
    for message in trace.messages:
        if is_within_span(message.scope.path, span):
            sender = costs[trace.get_family(message.sender)]
            sender.sent += message.size
            sender.payload_sent += message.payload_size
            sender.messages += 1
            receiver = costs[trace.get_family(message.receiver)]
            receiver.received += message.size
            receiver.payload_received += message.payload_size
    for interval in trace.cpu_intervals:
        if is_within_span(interval.scope.path, span):
            costs[trace.get_family(interval.party)].seconds += interval.cpu_seconds
    unmeasured = set(trace.parties) - {interval.party for interval in trace.cpu_intervals}
    if unmeasured and not is_complete_trace(trace):
        for party in unmeasured:
            costs[trace.get_family(party)].seconds = math.nan
    for (party, path, name), times in sorted(trace.operations.items(), key=lambda row: row[0][2]):
        if is_within_span(path, span):
            operations = costs[trace.get_family(party)].operations
            operations[name] = operations.get(name, 0) + times
    return dict(costs)


def compute_span_costs(trace: Trace) -> dict[str, SectionCost]:
    """Every span by its path, each after its parent, in the order in which they happen."""
    costs = _sum_section_costs(trace, lambda scope: [call.path for call in scope.calls])
    calls = {step.entered_call for step in trace.steps if step.entered_call}
    for path, total in Counter(call.path for call in calls).items():
        costs[path].calls = total
    for path, rounds in _compute_span_rounds(
        trace, _compute_chain_lengths(trace, lambda scope: scope.calls)
    ).items():
        costs[path].rounds = rounds
    entry_depths = _find_first_entry_depths(trace)

    def get_sort_key(path: str) -> list[tuple[float, str]]:
        names = path.split("/")
        paths = ("/".join(names[: depth + 1]) for depth in range(len(names)))
        # One party's trace may hold messages from spans that only its peers entered.
        return [
            (entry_depths.get(prefix, math.inf), name)
            for prefix, name in zip(paths, names, strict=True)
        ]

    return {path: costs[path] for path in sorted(costs, key=get_sort_key)}


def compute_phase_costs(trace: Trace) -> dict[str, SectionCost]:
    costs = _sum_section_costs(trace, lambda scope: [scope.phase])
    for phase, rounds in _compute_chain_lengths(trace, lambda scope: [scope.phase]).items():
        costs[phase].rounds = rounds
    return {phase: costs[phase] for phase in get_args(Phase) if phase in costs}


def _sum_section_costs(
    trace: Trace, get_sections: Callable[[SpanScope], Iterable[str]]
) -> defaultdict[str, SectionCost]:
    costs: defaultdict[str, SectionCost] = defaultdict(SectionCost)
    for scope, total in sum_traffic_by(trace, lambda message: message.scope).items():
        for section in get_sections(scope):
            costs[section].bytes += total.bytes
            costs[section].payload += total.payload
            costs[section].messages += total.messages
    section_intervals: defaultdict[str, list[CpuInterval]] = defaultdict(list)
    for interval in sorted(trace.cpu_intervals, key=attrgetter("start")):
        for section in get_sections(interval.scope):
            section_intervals[section].append(interval)
    for section, intervals in section_intervals.items():
        cost, covered_until = costs[section], 0.0
        for interval in intervals:
            cost.cpu_seconds += interval.cpu_seconds
            if interval.end > covered_until:
                cost.seconds += interval.end - max(interval.start, covered_until)
                covered_until = interval.end
    return costs


def _compute_chain_lengths(
    trace: Trace, get_groups: Callable[[SpanScope], Iterable[Key]]
) -> dict[Key, int]:
    """For each group of messages, return the maximum number on one causal path."""
    if not is_complete_trace(trace):
        return {}
    # A message is a node of its own, directly after its step: the sender does not wait for it.
    predecessors: list[list[int]] = []
    weights: dict[int, list[tuple[Key, int]]] = {}
    step_nodes: list[int] = []
    for step in trace.steps:
        step_nodes.append(node := len(predecessors))
        predecessors.append([step_nodes[earlier] for earlier in step.predecessors])
        if step.send_step is not None:
            predecessors[node].append(step_nodes[step.send_step] + 1)
        if step.sent_message is not None:
            predecessors.append([node])
            weights[node + 1] = [(group, 1) for group in get_groups(step.sent_message.scope)]
    return find_longest_paths(predecessors, weights)


def _compute_span_rounds(trace: Trace, chains: Mapping[SpanCall, int]) -> dict[str, int]:
    """Sum the rounds of sequential calls of each span, and take the maximum of concurrent ones."""
    weights = {
        index: [(call.path, chains[call])]
        for index, step in enumerate(trace.steps)
        if (call := step.entered_call) and call in chains
    }
    return find_longest_paths([step.predecessors for step in trace.steps], weights)


def compute_causal_depths(trace: Trace) -> list[int]:
    """For each step, return the length of the longest causal path that ends in it."""
    depths: list[int] = []
    for step in trace.steps:
        deepest = 0 if step.send_step is None else depths[step.send_step]
        for earlier in step.predecessors:
            deepest = max(deepest, depths[earlier])
        depths.append(deepest + 1)
    return depths


def _find_first_entry_depths(trace: Trace) -> dict[str, int]:
    """The causal depth at which each span is first entered, which no schedule can change."""
    entry_depths: dict[str, int] = {}
    for step, depth in zip(trace.steps, compute_causal_depths(trace), strict=True):
        if call := step.entered_call:
            entry_depths[call.path] = min(depth, entry_depths.get(call.path, depth))
    return entry_depths
