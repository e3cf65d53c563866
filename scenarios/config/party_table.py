"""A scenario's [parties] table: the parties' names and the paths of their credentials."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from actors import BadInput
from protocols.dataset.partitioning import MAX_OWNERS
from scenarios.config.scenario import Scenario
from scenarios.config.schema import PartySpec


@dataclass(frozen=True)
class PartyTable:
    scenario: Scenario

    @cached_property
    def parties(self) -> dict[str, PartySpec]:
        """An entry with the name of a transient family stands for all of its members."""
        listed, params = dict(self.scenario.spec.parties), self.scenario.spec.params
        protocol = self.scenario.protocol
        family = protocol.input_parties
        if not (family and family.is_transient and family.name in listed):
            return listed
        count = params.get(family.count, family.default_count or params.get(protocol.sizes.rows))
        if not isinstance(count, int) or not 1 <= count <= MAX_OWNERS:
            raise BadInput(
                f"[parties.{family.name}] stands for all {family.count}, "
                f"so set params.{family.count}."
            )
        return dict.fromkeys(family.list_names(count), listed.pop(family.name)) | listed

    def get_certificate_path(self, name: str) -> Path:
        default = self.scenario.paths.base_directory / f"{name}.pem"
        return self._resolve_path(name, "certificate") or default

    def get_key_path(self, name: str) -> Path:
        default = self.get_certificate_path(name).with_suffix(".key")
        return self._resolve_path(name, "key") or default

    def _resolve_path(self, name: str, key: str) -> Path | None:
        if not (value := getattr(self.parties[name], key)):
            return None
        path = value.replace("{name}", name)
        return self.scenario.paths.resolve_path(f"parties.{name}.{key}", path)
