"""What one party knows at the end of a run. Views are kept only for watched parties."""

from dataclasses import dataclass, field
from typing import Any, Literal

from actors.codec import Frame
from actors.errors import BadInput
from actors.source_location import SourceLocation

MAX_VIEW_BYTES = 1 << 30
EntryKind = Literal["coin", "received", "sent", "derived"]


@dataclass(frozen=True, slots=True)
class ViewEntry:
    kind: EntryKind
    branch: str
    peer: str | None
    label: str
    value: Any
    mod: int | None
    span: str
    source: SourceLocation  # for a message, the line that sent it
    round: int
    causal_order: tuple[int, int]  # (clock, fork depth): causes sort before effects
    frame: Frame | None = None


@dataclass
class View:
    party: str
    input: Any = None
    output: Any = None
    entries: list[ViewEntry] = field(default_factory=list)
    payload_size: int = 0  # of the frames kept

    def add_entry(self, entry: ViewEntry) -> None:
        self.entries.append(entry)
        self.payload_size += len(entry.frame.payload) if entry.frame else 0
        if self.payload_size > MAX_VIEW_BYTES:
            raise BadInput(f"its view is over {MAX_VIEW_BYTES >> 30} GiB. Watch a smaller job.")

    def values(self, label: str) -> list[Any]:
        """Return the received and derived values with `label`, sorted by branch."""
        return [
            entry.value for entry in self.entries if entry.label == label and entry.kind != "sent"
        ]

    def set_output(self, output: Any) -> None:
        """Set `output`, and sort the entries by branch so that the schedule has no effect."""
        self.output = output
        self.entries.sort(key=lambda entry: entry.branch)
