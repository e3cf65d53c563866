"""What a coalition saw in one run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType
from rich.text import Text

from actors.source_location import format_source_location
from actors.view import View, ViewEntry
from scenarios.rendering.display import Displayable
from scenarios.rendering.formatting import build_table, truncate_text
from scenarios.rendering.notebook_source import quote_cell_lines
from scenarios.rendering.value_summary import MAX_INPUT_VALUES_SHOWN, summarize_value

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ROWS_SHOWN = 100


@dataclass(frozen=True, repr=False, eq=False)
class CoalitionView(Displayable):
    protocol: str
    views: Mapping[str, View]
    public: Mapping[str, Any]

    def __getitem__(self, party: str) -> View:
        return self.views[party]

    @property
    def table(self) -> "DataFrame":
        """A row for each entry, with its whole value."""
        import pandas as pd

        return pd.DataFrame(
            {"party": party, **_describe_entry(entry), "value": entry.value}
            for party, view in self.views.items()
            for entry in _sort_entries(view)
        )

    def to_dict(self) -> dict[str, Any]:
        """The document that `mpclab view --json` prints. Values are summarised as text."""
        parties = {
            party: {
                "input": summarize_value(view.input, MAX_INPUT_VALUES_SHOWN),
                "entries": [
                    _describe_entry(entry) | {"value": summarize_value(entry.value)}
                    for entry in _sort_entries(view)
                ],
                "output": summarize_value(view.output, MAX_INPUT_VALUES_SHOWN),
            }
            for party, view in self.views.items()
        }
        return {"protocol": self.protocol, "corrupts": list(self.views), "parties": parties}

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = []
        for party, view in self.views.items():
            rows = list(_group_entries(_sort_entries(view)))
            if (hidden := len(rows) - MAX_ROWS_SHOWN) > 0:
                rows[-10 - hidden : -10] = [
                    ["…", f"{hidden:,} more rows", "--json has them all", ""]
                ]
            parts += [
                Text(f"{party}'s view of {self.protocol}", "bold"),
                Text(f"Input: {summarize_value(view.input, MAX_INPUT_VALUES_SHOWN)}"),
                build_table(["round", "what", "value", "line"], rows, left_aligned_count=4),
                Text(f"Output: {summarize_value(view.output, MAX_INPUT_VALUES_SHOWN)}"),
                "",
            ]
        return Group(*parts[:-1])


def _sort_entries(view: View) -> list[ViewEntry]:
    """Sort in the party's causal order, with a sent message in the round that it answers."""
    return sorted(view.entries, key=lambda entry: entry.causal_order)


def _describe_entry(entry: ViewEntry) -> dict[str, Any]:
    attributes = {
        name: getattr(entry, name) for name in ("round", "kind", "peer", "label", "branch", "span")
    }
    called_from = entry.source.called_from
    return attributes | {
        "mod": entry.mod and summarize_value(entry.mod),
        "source": str(entry.source),
        "called_from": called_from and str(called_from),
    }


def _group_entries(entries: Sequence[ViewEntry]) -> Iterator[list[str]]:
    """A row for each entry or, if they are many, for each line of code in each step."""
    groups: dict[Any, list[ViewEntry]] = {}
    for number, entry in enumerate(entries):
        key = entry.kind, entry.label, entry.source, entry.span
        groups.setdefault(key if len(entries) > 30 else number, []).append(entry)
    span = ""
    for group in groups.values():
        first, last = group[0], group[-1]
        if first.span != span:
            yield ["", f"[{(span := first.span) or 'no step'}]", "", ""]
        peers = list(dict.fromkeys(entry.peer or "" for entry in group))
        peer_text = ", ".join(peers) if len(peers) < 3 else f"{len(peers):,} parties"
        descriptions = {
            "received": f"{first.label} ← {peer_text}",
            "sent": f"{first.label} → {peer_text}",
        }
        rounds = f"{first.round}–{last.round}" if last.round > first.round else str(first.round)
        repetitions = f" ×{len(group):,}" if len(group) > len(peers) else ""
        yield [
            rounds if first.frame else "",
            descriptions.get(first.kind, first.label) + repetitions,
            truncate_text(summarize_value(first.value), 24),
            quote_cell_lines(format_source_location(first.source)),
        ]
