"""Build networkx graphs of a run: its communication topology and its causal dependencies."""

from dataclasses import asdict, replace
from itertools import pairwise

import networkx as nx

from actors.metrics import costs
from actors.metrics.network_model import NetworkTiming
from actors.metrics.trace import Trace, TraceStep


def build_topology_graph(trace: Trace, *, families: bool) -> "nx.DiGraph[str]":
    trace = trace if families else replace(trace, families={})
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(
        (name, asdict(cost)) for name, cost in costs.compute_party_costs(trace).items()
    )
    graph.add_edges_from(
        (*link, asdict(cost)) for link, cost in costs.compute_link_costs(trace).items()
    )
    return graph


def build_causal_graph(timing: NetworkTiming) -> "nx.DiGraph[int]":
    """Return the graph of steps. An edge's `weight` is the minimum time between their ends."""
    path = timing.find_critical_path()
    graph: nx.DiGraph[int] = nx.DiGraph(critical_path=path)
    for index, step in enumerate(timing.trace.steps):
        graph.add_node(
            index,
            party=step.party,
            branch=step.branch,
            kind=_get_step_kind(step),
            time=timing.end_times[index],
        )
        compute_seconds = timing.compute_end_times[index] - timing.get_ready_time(index)
        compute_seconds += step.event.seconds if step.event else 0.0  # a timeout or a delay
        for predecessor in step.predecessors:
            graph.add_edge(predecessor, index, kind="local", weight=compute_seconds, critical=False)
        if (send_index := step.send_step) is not None and (
            message := timing.trace.steps[send_index].sent_message
        ):
            graph.add_edge(
                send_index,
                index,
                kind="message",
                weight=timing.transfers[send_index].arrival_time - timing.end_times[send_index],
                critical=False,
                label=message.label,
                span=message.scope.path,
                round=message.round,
                bytes=message.size,
            )
    for edge in pairwise(path):
        graph.edges[edge]["critical"] = True
    return graph


def _get_step_kind(step: TraceStep) -> str:
    if step.send_step is not None:
        return "receive"
    if step.event:
        return step.event.kind
    return "send" if step.sent_message else "enter" if step.entered_call else "compute"
