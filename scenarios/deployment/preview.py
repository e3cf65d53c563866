"""What `mpclab party --check` shows: what was read, and what will become public."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from actors.tcp.certificates import compute_fingerprint
from actors.tcp.host_config import HostConfig
from scenarios.deployment.local_party import LocalParty
from scenarios.rendering.display import Displayable
from scenarios.rendering.formatting import build_table


@dataclass(frozen=True, repr=False)
class PartyPreview(Displayable):
    local_party: LocalParty
    config: HostConfig

    def to_dict(self) -> dict[str, Any]:
        assignment, public, read = self.local_party.assignment, self.local_party.terms, None
        if assignment and (holder := assignment.holder) and (shape := assignment.shape):
            local = assignment.preview
            read = {
                "source": holder.file_name,
                "rows": shape.row_count,
                "columns": list(holder.shape.columns),
                "skipped": dict(local.skipped) if local else {},
                "notes": list(local.notes if local else holder.notes),
            }
            public["your table"] = f"{shape.row_count:,} rows of {', '.join(shape.columns)}"
            if shape.held_cells:
                public["your table"] += ", and which cells are filled"
            if shape.row_counters:
                public["your row counters"] = ", ".join(shape.row_counters)
            if shape.has_ids:
                public["your ids"] = "only whether all parties' match"
            if shape.is_anonymous:
                public["your column names"] = "only whether all parties' match"
        hosts = {
            name: self.config.hosts[name] for name in [self.config.local_name, *self.config.peers]
        }
        parties = {
            name: {
                "address": str(host.address or ""),
                "fingerprint": compute_fingerprint(host.certificate),
            }
            for name, host in hosts.items()
        }
        agreed = self.local_party.agreed
        return {
            "party": self.config.local_name,
            "read": read,
            "public": public,
            "parties": parties,
            "notes": list(agreed.instance.notes if agreed else ()),
        }

    def __rich__(self) -> RenderableType:
        return Group(*self._render_sections(self.to_dict()))

    def _render_sections(self, document: dict[str, Any]) -> Iterator[RenderableType]:
        yield Text(f"{document['party']} is ready to run. Nothing was sent.", "bold green")
        if read := document["read"]:
            yield Text(f"Read {read['rows']:,} rows from {read['source']}")
            yield Text(f"Columns: {', '.join(read['columns'])}")
            if skipped := ", ".join(f"{name} ({why})" for name, why in read["skipped"].items()):
                yield Text(f"Skipped: {skipped}")
            yield from (Text(f"Note: {note}", "yellow") for note in read["notes"])
        yield from (Text(f"Note: {note}", "yellow") for note in document["notes"])
        yield ""
        yield build_table(
            ["will become public", "value"], document["public"].items(), left_aligned_count=2
        )
        yield Text("\nCompare these fingerprints with their owners, by a channel that you trust:")
        for name, party in document["parties"].items():
            yield Text(f"{name} {party['address']}".strip())
            yield Text(party["fingerprint"], overflow="fold")
