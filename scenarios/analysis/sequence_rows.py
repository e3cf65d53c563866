"""Merge a run's messages into a limited number of sequence diagram rows."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from actors.metrics import costs
from actors.metrics.event_log import SEND_FAULTS, TimedEvent, compute_step_clocks, list_timed_events
from actors.metrics.trace import SpanCall, SpanScope, Trace
from scenarios.analysis.party_lanes import PartyLanes
from scenarios.rendering.event_summary import describe_events

SortKey = tuple[int, int, int]


class SpanBox(NamedTuple):
    """A span around some rows. In an unfolded diagram, it is one call of the span."""

    name: str
    calls: int
    identity: Hashable


@dataclass
class DiagramRow:
    boxes: tuple[SpanBox, ...]
    labels: dict[str, None]  # an ordered set
    arrows: set[tuple[int, int]]  # (sender's lane, receiver's lane)
    first_round: int
    last_round: int
    messages: int
    bytes: int
    order: SortKey
    is_event: bool = False  # a fault, abort or missed message, on the lanes of `arrows`

    def merge_row(self, other: "DiagramRow", label: str) -> None:
        self.labels[label] = None
        self.arrows |= other.arrows
        self.first_round = min(self.first_round, other.first_round)
        self.last_round = max(self.last_round, other.last_round)
        self.messages += other.messages
        self.bytes += other.bytes


def build_diagram_rows(
    trace: Trace, lanes: PartyLanes, span: str, depth: int | None, max_rows: int
) -> list[DiagramRow]:
    """Return the rows of the messages within `span`, and of the whole run's events."""
    event_rows = [] if span else _build_event_rows(trace, lanes)
    rows = _build_message_rows(trace, lanes, span, depth, max(1, max_rows - len(event_rows)))
    for event_row in event_rows:
        # Insert it before the messages of `next_round`, inside the boxes of both neighbors.
        next_round = event_row.order[0]
        later = (i for i, row in enumerate(rows) if row.first_round >= next_round and row.messages)
        if 0 < (index := next(later, len(rows))) < len(rows):
            pairs = zip(rows[index - 1].boxes, rows[index].boxes, strict=False)
            event_row.boxes = tuple(box for box, _ in takewhile(lambda p: p[0] == p[1], pairs))
        rows.insert(index, event_row)
    return rows


def _build_event_rows(trace: Trace, lanes: PartyLanes) -> list[DiagramRow]:
    """Return one row for each kind of event, label and lane."""
    groups: dict[tuple[str, str, int], list[TimedEvent]] = {}
    for timed in list_timed_events(trace):
        event = timed.event
        lane = lanes.lane_by_party[event.peer if event.kind == "lost" else timed.party]
        groups.setdefault((event.kind, event.label, lane), []).append(timed)
    rows = []
    for (kind, _, lane), group in groups.items():
        labels = dict.fromkeys(describe_events(timed.to_dict() for timed in group))
        rounds = group[0].round, group[-1].round
        order = rounds[0] if kind in SEND_FAULTS else rounds[0] + 1, 0, 0
        rows.append(DiagramRow((), labels, {(lane, lane)}, *rounds, 0, 0, order, is_event=True))
    return rows


def _build_message_rows(
    trace: Trace, lanes: PartyLanes, span: str, depth: int | None, max_rows: int
) -> list[DiagramRow]:
    """Return the most detailed list of at most `max_rows` rows, or else the shortest list."""
    unmerged_rows = _build_unmerged_rows(trace, lanes, span)
    if depth is None and len(unmerged_rows) <= max_rows:
        return sorted(unmerged_rows, key=lambda row: (row.first_round, min(row.arrows), row.order))
    span_calls = {step.entered_call for step in trace.steps if step.entered_call}
    unmerged_rows.sort(key=lambda row: (row.order, [*row.labels], min(row.arrows)))
    min_depth = span.count("/") + 1 if span else 0
    max_depth = max((len(row.boxes) for row in unmerged_rows), default=min_depth)
    depths = range(max_depth, min_depth - 1, -1) if depth is None else [min_depth + depth]
    # Names such as "step 17" may come from a loop, so they are merged before spans collapse.
    candidates = (
        _merge_rows(unmerged_rows, span_calls, level, normalize_name)
        for level in depths
        for normalize_name in (str, _replace_numbers)
    )
    for rows in candidates:
        if len(rows) <= max_rows:
            break
    return rows


def _build_unmerged_rows(trace: Trace, lanes: PartyLanes, span: str) -> list[DiagramRow]:
    """Return one row for each scope, label, round and pair of lanes within `span`."""
    rows: dict[tuple[SpanScope, str, int, tuple[int, int]], DiagramRow] = {}
    read_rounds, depths = _compute_read_rounds(trace), costs.compute_causal_depths(trace)
    for index, step in enumerate(trace.steps):
        if (message := step.sent_message) is None or not costs.is_within_span(
            message.scope.path, span
        ):
            continue
        arrow = lanes.lane_by_party[message.sender], lanes.lane_by_party[message.receiver]
        order = read_rounds.get(index, message.round), message.round, depths[index]
        key = message.scope, message.label, message.round, arrow
        if (row := rows.get(key)) is None:
            boxes = tuple(
                SpanBox(_get_span_name(call.path), 1, call) for call in message.scope.calls
            )
            rounds = message.round, message.round
            row = rows[key] = DiagramRow(
                boxes, {message.label: None}, {arrow}, *rounds, 0, 0, order
            )
        row.messages += 1
        row.bytes += message.size
        row.order = min(row.order, order)
    return list(rows.values())


def _compute_read_rounds(trace: Trace) -> dict[int, int]:
    """Map each send step to the round in which its message is read, which may be much later."""
    steps = zip(trace.steps, compute_step_clocks(trace), strict=True)
    return {step.send_step: clock for step, clock in steps if step.send_step is not None}


def _merge_rows(
    unmerged_rows: Iterable[DiagramRow],
    span_calls: Iterable[SpanCall],
    depth: int,
    normalize_name: Callable[[str], str],
) -> list[DiagramRow]:
    """Return one row for each label in each span, and one for each span deeper than `depth`."""
    calls = Counter(normalize_name(call.path) for call in span_calls)
    rows: dict[tuple[tuple[str, ...], str | None], DiagramRow] = {}
    for row in unmerged_rows:
        names = tuple(normalize_name(box.name) for box in row.boxes[: depth + 1])
        label = normalize_name(*row.labels)
        if (merged := rows.get(key := (names, None if names[depth:] else label))) is None:
            paths = ["/".join(names[: level + 1]) for level in range(len(names))]
            boxes = tuple(SpanBox(_get_span_name(path), calls[path], path) for path in paths)
            merged = rows[key] = DiagramRow(boxes, {}, set(), row.first_round, 0, 0, 0, row.order)
        merged.merge_row(row, label)
    return list(_group_by_span(list(rows.values()), 0))


def _group_by_span(rows: list[DiagramRow], level: int) -> Iterator[DiagramRow]:
    """Make each span's rows contiguous, starting at the index of its first row."""
    groups: dict[Hashable, list[DiagramRow]] = {}
    for index, row in enumerate(rows):
        groups.setdefault(row.boxes[level] if row.boxes[level:] else index, []).append(row)
    for group in groups.values():
        yield from _group_by_span(group, level + 1) if group[1:] else group


def _get_span_name(path: str) -> str:
    return path.rpartition("/")[2]


@functools.lru_cache(4096)
def _replace_numbers(name: str) -> str:
    return re.sub(r"(?<![A-Z\d])\d+", "#", name)  # but not the 2 of Y2A
