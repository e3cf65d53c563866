"""Text for a run's faults, aborts and missed messages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rich.text import Text

from scenarios.rendering.formatting import format_count, make_text_line, truncate_text

_MAX_PARTIES_SHOWN = 5
_MAX_LINES = 20
_TEMPLATES = {
    "crash": "{party} crashed before sending {label!r}",
    "delay": "{party} delayed {label!r} by {seconds:g} s",
    "tamper": "{party} tampered with {label!r} to {peer}",
    "timeout": "{party} timed out on {label!r} from {peer}",
    "skip": "{party} went on without {label!r} from {peer}",
    "abort": "{party} aborted: {reason}",
    "lost": "{peer} was absent or disconnected",
}


def format_party_list(parties: Iterable[str]) -> str:
    names = list(dict.fromkeys(parties))
    text = ", ".join(names[:_MAX_PARTIES_SHOWN])
    omitted_count = len(names) - _MAX_PARTIES_SHOWN
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def describe_events(events: Iterable[Mapping[str, Any]]) -> list[str]:
    """Describe rows of a result's `events`, with one sentence for those that differ by party."""
    groups: defaultdict[tuple[Any, ...], list[Mapping[str, Any]]] = defaultdict(list)
    for event in events:
        seconds = event["seconds"] if event["kind"] == "delay" else 0
        groups[event["kind"], event["label"], seconds, event["reason"]].append(event)
    return [
        _TEMPLATES[kind].format(
            party=format_party_list(event["party"] for event in group),
            peer=format_party_list(event["peer"] for event in group),
            label=label,
            seconds=seconds,
            reason=truncate_text(reason, 300),
        )
        for (kind, label, seconds, reason), group in groups.items()
    ]


def render_events(run: Mapping[str, Any]) -> Iterator[Text]:
    """Render the events of `run`, a result's JSON document."""
    lines = describe_events(run.get("events", ()))
    yield from (make_text_line(line, "yellow") for line in lines[:_MAX_LINES])
    if (omitted_count := len(lines) - _MAX_LINES) > 0:
        yield Text(f"… and {format_count(omitted_count, 'more event')}; --json has them all.")
    if count := run.get("undelivered_messages"):
        yield Text(f"Sent but not read: {format_count(count, 'message')}.", "yellow")
