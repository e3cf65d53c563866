"""The inputs that a party may have, for random trials and for the audit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from actors import BadInput, Instance, Protocol, Tape
from actors.runtime.keyword_binding import call_with_parameters, map_to_parties
from scenarios.config.schema import DomainSpec
from scenarios.config.validation import check_known_keys

DEFAULT = "default"


@dataclass(frozen=True)
class InputDomain:
    """A sequence of values, or a function that draws one; or lists of `length` of those."""

    values: Sequence[Any] | Callable[[Tape], Any]
    length: int | None = None

    def draw_value(self, tape: Tape) -> Any:
        """One draw in four is at an end of the sequence, where most mistakes show."""
        if self.length is not None:
            return [InputDomain(self.values).draw_value(tape) for _ in range(self.length)]
        if callable(self.values):
            return self.values(tape)
        return self.values[
            -tape.below(2) if not tape.below(4) else tape.below(_count_values(self.values))
        ]


def _count_values(values: Sequence[Any]) -> int:
    return values.index(values[-1]) + 1 if isinstance(values, range) else len(values)


def resolve_domains(
    protocol: Protocol, instance: Instance, stated: Mapping[str, DomainSpec]
) -> dict[str, InputDomain]:
    """The scenario's `[domain]` table, or else the protocol's own. A party with none is fixed."""
    holders = [party for party, value in instance.inputs.items() if value is not None]
    if not stated:
        declared = (
            call_with_parameters(protocol.domain, public=instance.public)
            if protocol.domain
            else None
        )
        by_party = map_to_parties(declared, instance.inputs)
        return {
            party: InputDomain(by_party[party]) for party in holders if by_party[party] is not None
        }
    check_known_keys(stated, [DEFAULT, *holders], "domain")
    keys = {party: party if party in stated else DEFAULT for party in holders}
    return {party: _create_domain(key, stated[key]) for party, key in keys.items() if key in stated}


def _create_domain(key: str, spec: DomainSpec) -> InputDomain:
    if spec.values is not None and spec.max is None:
        return InputDomain(spec.values, spec.length)
    if spec.values is None and spec.max is not None and spec.min <= spec.max:
        return InputDomain(range(spec.min, spec.max + 1), spec.length)
    raise BadInput(f"domain.{key} needs either `values`, or a `max` of at least `min`.")


def draw_inputs(domains: Mapping[str, InputDomain], tape: Tape) -> dict[str, Any]:
    return {party: domain.draw_value(tape) for party, domain in domains.items()}
