"""Build DataFrames of a trace's costs. Every cell is a scalar, so that they export cleanly."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from actors.metrics import costs
from actors.metrics.network_model import NetworkTiming
from actors.metrics.trace import Message, Trace

if TYPE_CHECKING:  # pandas loads with the first table, so that a plain run starts quickly
    from pandas import DataFrame

_MESSAGE_COLUMNS = "round sender receiver label span phase branch bytes payload line"


def build_cost_frame(rows: Mapping[Any, Any], cost_class: type, *index: str) -> "DataFrame":
    """Return a row for each item of `rows`, and a column for each number in `cost_class`."""
    import pandas as pd

    dtypes = {field.name: field.type for field in fields(cost_class) if field.type in (int, float)}
    cells = [[getattr(cost, name) for name in dtypes] for cost in rows.values()]
    keys = list(rows)
    labels = (
        pd.MultiIndex.from_tuples(keys, names=index) if index[1:] else pd.Index(keys, name=index[0])
    )
    return _make_frame(cells, labels, list(dtypes)).astype(dtypes)


def build_operations_frame(parties: Mapping[str, costs.PartyCost]) -> "DataFrame":
    counts = _make_frame({party: cost.operations for party, cost in parties.items()})
    counts = counts.loc[sorted(counts.index, key=str.casefold)]
    return counts.fillna(0).astype("int64").rename_axis("operation")


def build_messages_frame(trace: Trace) -> "DataFrame":
    """Return a row for each message, sorted independently of trio's schedule."""
    party_indices = {party: index for index, party in enumerate(trace.parties)}
    ordered = sorted(
        trace.messages,
        key=lambda message: (message.round, party_indices[message.sender], message.branch),
    )
    return _build_message_rows(ordered)


def build_critical_path_frame(timing: NetworkTiming, *, include_times: bool) -> "DataFrame":
    steps, path = timing.trace.steps, timing.find_critical_path()
    hops = {
        index: message
        for index, next_index in pairwise(path)
        if steps[next_index].send_step == index and (message := steps[index].sent_message)
    }
    table = _build_message_rows(list(hops.values()))
    if include_times:
        table["sent"] = [timing.end_times[index] for index in hops]
        table["arrived"] = [timing.transfers[index].arrival_time for index in hops]
    return table


def _build_message_rows(messages: Sequence[Message]) -> "DataFrame":
    lines = {source: source.short_name for source in {message.source for message in messages}}
    rows = [
        (
            *(message.round, message.sender, message.receiver, message.label, message.scope.path),
            *(
                message.scope.phase,
                message.branch,
                message.size,
                message.payload_size,
                lines[message.source],
            ),
        )
        for message in messages
    ]
    return _make_frame(rows, columns=_MESSAGE_COLUMNS.split())


def _make_frame(*arguments: Any, **options: Any) -> "DataFrame":
    from scenarios.analysis.cost_frame import CostFrame

    return CostFrame(*arguments, **options)
