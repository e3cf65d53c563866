"""The tables of a scenario file. docs/scenarios.md describes them."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from actors.errors import BadInput, format_suggestion
from actors.faults import Fault
from actors.metrics.network_model import NETWORK_PROFILES, Network, NetworkLink
from scenarios.files.data_schema import DataSpec

FILE_REFERENCE = re.compile(r"(.+\.py)(?::(\w*))?")
# "file.py:name", or from Python the object itself
Code = Annotated[Any, Meta(extra_json_schema={"type": "string"})]
Milliseconds = Annotated[float, Meta(ge=0, le=10**7)]


def _describe_key(description: str) -> Meta:
    """Return the description that an editor shows for a key."""
    return Meta(description=description)


class _Table(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class _LinkQuality(_Table, frozen=True, kw_only=True):
    profile: Literal["lan", "wan", "mobile"] | None = None
    latency_ms: Annotated[Milliseconds | None, _describe_key("One way.")] = None
    rtt_ms: Annotated[
        Milliseconds | None, _describe_key("There and back, in place of latency_ms.")
    ] = None
    bandwidth_mbps: Annotated[float, Meta(ge=1e-6)] | None = None

    def apply_to_link(self, link: NetworkLink) -> NetworkLink:
        if self.latency_ms is not None and self.rtt_ms is not None:
            raise BadInput("network has both latency_ms and rtt_ms. Keep one of them.")
        link = NETWORK_PROFILES[self.profile] if self.profile else link
        latency = self.latency_ms if self.rtt_ms is None else self.rtt_ms / 2
        stated = {"latency_ms": latency, "bandwidth_mbps": self.bandwidth_mbps}
        return replace(link, **{key: value for key, value in stated.items() if value is not None})


class LinkSpec(_LinkQuality, frozen=True, kw_only=True):
    """A link that differs from the rest of the network."""

    between: Annotated[tuple[str, str], _describe_key("Two parties or families.")]
    one_way: Annotated[bool, _describe_key("Only from the first to the second.")] = False


class NetworkSpec(_LinkQuality, frozen=True, kw_only=True):
    """The links on which time is modelled."""

    links: list[LinkSpec] = []

    def build_network(self, ends: Collection[str]) -> Network:
        """`ends` are the parties and families that a link may name."""
        default, links = self.apply_to_link(NetworkLink()), {}
        for spec in self.links:
            for end in spec.between:
                if end not in ends:
                    raise BadInput(f"network.links names {end!r}. {format_suggestion(end, ends)}")
            first, second = spec.between
            for pair in [(first, second)] if spec.one_way else [(first, second), (second, first)]:
                links[pair] = spec.apply_to_link(default)
        return Network(default, links)


class AdversarySpec(_Table, frozen=True, kw_only=True):
    """A coalition for `mpclab audit`, and the verdict expected of it."""

    corrupts: Annotated[list[str], Meta(min_length=1)]
    expect: Literal["secure", "leak", "attack"] = "secure"
    active: Annotated[bool, _describe_key("Whether it tampers with its messages.")] = False


class FaultSpec(_Table, frozen=True, kw_only=True):
    """A crash, a delay or a tampered value, at one of a party's sends."""

    party: Annotated[
        str | Annotated[list[str], Meta(min_length=1)], _describe_key("A party, or a list of them.")
    ]
    kind: Literal["crash", "delay", "tamper"]
    label: Annotated[str | None, _describe_key("Only sends with this label count.")] = None
    occurrence: Annotated[int, Meta(ge=1), _describe_key("Which send, in each branch.")] = 1
    receiver: Annotated[str | None, _describe_key("Only sends to this party count.")] = None
    branch: Annotated[str | None, _describe_key('Only sends in this branch, as in "0/2".')] = None
    seconds: Annotated[float | None, _describe_key("The length of a delay.")] = None
    add: Annotated[int | None, _describe_key("What tampering adds to every element.")] = None

    def build_faults(self) -> list[Fault]:
        options = structs.asdict(self)
        del options["party"]
        parties = [self.party] if isinstance(self.party, str) else self.party
        return [Fault(party, **options) for party in parties]


class PartySpec(_Table, frozen=True, kw_only=True):
    """Where `mpclab party` finds a party, and how it knows it."""

    address: str | None = None
    certificate: str | None = None
    key: str | None = None
    listen: str | None = None
    rows: Annotated[int, Meta(ge=1)] | None = None


class IdealSpec(_Table, frozen=True, kw_only=True):
    """Another ideal functionality, and the blocks to swap for theirs."""

    functionality: Code = None
    blocks: list[str] = []


class ExpectSpec(_Table, frozen=True, kw_only=True):
    """Limits on cost, how many further runs to check on random inputs, and whether to audit."""

    max_rounds: Annotated[int, Meta(ge=0)] | None = None
    max_bytes: Annotated[int, Meta(ge=0)] | None = None
    trials: Annotated[int, Meta(ge=0, le=10**6)] = 0
    abort: Annotated[bool, _describe_key("Whether some party is expected to abort.")] = False
    tolerance: Annotated[
        float, Meta(ge=0), _describe_key("The absolute difference allowed from the ideal output.")
    ] = 0.0
    private: Annotated[
        bool | None,
        _describe_key("Audit every party. By default true with ideal.functionality and a domain."),
    ] = None


class DomainSpec(_Table, frozen=True, kw_only=True):
    """The inputs that a party may have: a range or a list, or lists of `length` of those."""

    min: int = 0
    max: int | None = None
    values: Annotated[list[Any], Meta(min_length=1)] | None = None
    length: Annotated[int, Meta(ge=1, le=10**6)] | None = None


class AuditSpec(_Table, frozen=True, kw_only=True):
    """How hard the audit looks, and on how small a job."""

    params: dict[str, Any] = {}
    seconds: Annotated[float, Meta(gt=0, le=10**6)] | None = None
    runs: Annotated[int, Meta(ge=64, le=10**5)] | None = None
    pairs: Annotated[int, Meta(ge=1, le=200)] = 3


class ScenarioSpec(_Table, frozen=True, kw_only=True):
    protocol: Annotated[Code, _describe_key('A built-in name, or "file.py:name" beside this file.')]
    seed: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        _describe_key("Fixes every coin. Unfit for real secrets."),
    ] = None
    transport: Annotated[Literal["memory", "tcp"], _describe_key("tcp starts processes.")] = (
        "memory"
    )
    params: Annotated[dict[str, Any], _describe_key("The protocol's public parameters.")] = {}
    inputs: Annotated[dict[str, Any], _describe_key("Each party's private input.")] = {}
    ideal: IdealSpec = field(default_factory=IdealSpec)
    expect: ExpectSpec = field(default_factory=ExpectSpec)
    domain: dict[str, DomainSpec] = {}
    roles: Annotated[
        dict[str, Code], _describe_key('For a party, a "file.py:name" to play instead.')
    ] = {}
    data: DataSpec = field(default_factory=DataSpec)
    network: NetworkSpec | None = None
    adversary: list[AdversarySpec] = []
    fault: list[FaultSpec] = []
    audit: AuditSpec = field(default_factory=AuditSpec)
    parties: dict[str, PartySpec] = {}
