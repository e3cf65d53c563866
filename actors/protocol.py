"""What a protocol is: its roles, and beside them what it should compute and may reveal."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from actors.block import Block
from actors.declarations import InputArrays, InputParties, Outputs, Sizes
from actors.errors import BadInput, Misuse, format_suggestion
from actors.party import Party, PartyJob, PendingCall
from actors.runtime.keyword_binding import (
    NamedValues,
    call_with_parameters,
    get_signature,
    map_to_parties,
)
from actors.tape import Tape

Role = Callable[..., Awaitable[Any]]
Roles = Role | Mapping[str, Role]


class Forecast(NamedTuple):
    """Roughly what a job takes with all parties in one process. It is never reported as a cost."""

    seconds: float = 0
    memory: float = 0  # in bytes


@dataclass(frozen=True)
class Instance:
    """One job for a protocol: who takes part with which input, and what everyone knows."""

    inputs: NamedValues  # by party, in the order of `me.parties`
    public: NamedValues = field(default_factory=dict)
    families: Mapping[str, str] = field(default_factory=dict)  # member -> family
    resolved: NamedValues = field(default_factory=dict)  # defaults that depend on the job
    steps: Mapping[str, int] = field(default_factory=dict)  # calls of a span, for showing progress
    notes: tuple[str, ...] = ()  # for the result, such as what this job leaks
    forecast: Forecast = field(default_factory=Forecast)  # to warn of a long run, or to refuse one
    row_outputs: tuple[str, ...] | None = None  # replaces `Outputs.per_row` for this job
    # Why this job is unfit for real secrets. "" states that `Protocol.leakage` is only outputs.
    known_leak: str | None = None
    is_deterministic: bool = False  # the ideal functionality takes `tape`, but draws nothing here
    unused_params: tuple[str, ...] = ()  # without effect on this job, and therefore not printed


@dataclass(frozen=True)
class Knowledge:
    """All that a simulator may know: what the corrupted parties have in the ideal world."""

    inputs: NamedValues
    outputs: NamedValues
    leakage: Any
    honest: tuple[str, ...]


@dataclass(frozen=True)
class Protocol:
    """`roles` is one coroutine function for everyone, or one for each party or family.

    Each function gets those public parameters that it names as keywords. docs/api.md describes
    every field.
    """

    roles: Roles
    _: KW_ONLY
    name: str = ""
    ideal: Callable[..., Any] | None = None
    prepare: Callable[..., Instance] | None = None  # plans the job and splits the table
    plan: Callable[..., Instance] | None = None  # plans the job from public values alone
    input_parties: InputParties | None = None
    input_arrays: InputArrays | None = None
    sizes: Sizes = field(default_factory=Sizes)
    outputs: Outputs = field(default_factory=Outputs)
    report: Callable[..., NamedValues] | None = None
    domain: Callable[..., Any] | None = None
    simulator: Roles | None = None
    worlds: Callable[..., Iterable[tuple[NamedValues, NamedValues]]] | None = None
    leakage: Callable[..., NamedValues] | None = None
    can_standardize: bool = False  # it implements data.scale = "standard", or else refuses it
    model: Callable[..., Any] | None = None  # from the parties' outputs: what `--model` writes
    public: Collection[str] = ()  # the parameters of `plan` or `prepare` that are not secret
    known_leak: str = ""  # describes a leak that makes the protocol unfit for real secrets
    # A run with one of these parameters below the given value is unfit for real secrets.
    safe_minimums: Mapping[str, int] = field(default_factory=lambda: {"key_bits": 2048})
    versions: Callable[[], Mapping[str, str]] | None = None  # of libraries; parties must agree
    notes: Callable[..., Iterable[str]] | None = None  # from the reported output, in every run
    diagnostics: Callable[..., Iterable[str]] | None = None  # from all inputs, in a simulation

    def __post_init__(self) -> None:
        for role in [*list_roles(self.roles), *list_roles(self.simulator or {})]:
            if not inspect.iscoroutinefunction(inspect.unwrap(role)):
                name = getattr(role, "__name__", repr(role))
                raise Misuse(f"a role is a coroutine function. Write `async def {name}(me, ...)`")
        if self.ideal is not None and len(get_signature(self.ideal).positional) != 1:
            raise Misuse("an ideal functionality takes one dict of inputs, as in (inputs, *, q)")
        if self.plan and self.prepare:
            raise Misuse("a protocol has `plan` or `prepare`, but not both")
        if self.input_parties and not self.reads_table:
            raise Misuse("input_parties needs a function such as plan(schema, *, parameters)")
        if self.plan and self.reads_table and not self.input_parties:
            raise Misuse('plan(schema) needs input_parties, as in InputParties("alice")')
        if (parties := self.input_parties) and self.builder:
            names = {parties.count, parties.partition, parties.join} - {""}
            if missing := names - get_signature(self.builder).keywords.keys():
                raise Misuse(f"input_parties needs the keyword {min(missing)} in the plan")
        if self.input_arrays and (self.plan is None or self.reads_table):
            raise Misuse("input_arrays needs a function such as plan(*, parameters)")
        if not self.name:
            object.__setattr__(self, "name", getattr(self.roles, "__name__", "protocol"))

    def __call__(self, me: Party, *own: Any, **public: Any) -> PendingCall[Any]:
        """Play this protocol as a block of another, in which all parties take part."""
        role = get_role(self.roles, me.name)

        async def run_role(me: Party, /, *own: Any, **public: Any) -> Any:
            return await call_with_parameters(role, me, *own, public=public)

        call_block = Block(self.name, self.ideal).role(run_role)
        keywords = get_signature(role).keywords.values()
        defaults = {item.name: item.default for item in keywords if item.default is not item.empty}
        return call_block(me, *own, **defaults | public)

    @property
    def builder(self) -> Callable[..., Instance] | None:
        """The function that makes the `Instance`. Its keywords are the scenario's parameters."""
        return self.plan or self.prepare

    @property
    def reads_table(self) -> bool:
        return self.builder is not None and bool(get_signature(self.builder).positional)

    def list_unsafe_parameters(self, params: NamedValues) -> list[str]:
        """Return the names in `params` whose values are below `safe_minimums`."""
        return [
            name
            for name, minimum in self.safe_minimums.items()
            if isinstance(params.get(name), int) and params[name] < minimum
        ]

    def bind_job(self, party: str, instance: Instance) -> PartyJob[Any]:
        """The role of `party`, bound to a copy of its own input and the public parameters."""
        return bind_role(
            get_role(self.roles, party, instance), instance.inputs[party], instance.public
        )

    def bind_jobs(self, instance: Instance) -> dict[str, PartyJob[Any]]:
        return {party: self.bind_job(party, instance) for party in instance.inputs}

    @property
    def is_randomized(self) -> bool:
        """Whether the ideal functionality draws coins, so that no one output is the right one."""
        return self.ideal is not None and "tape" in get_signature(self.ideal).keywords

    def compute_ideal_outputs(
        self, instance: Instance, tape: Tape | None = None
    ) -> dict[str, Any] | None:
        """Every party's output according to the ideal functionality, if there is one."""
        if self.ideal is None:
            return None
        public = {**instance.public, "tape": tape or Tape()}
        outputs = call_with_parameters(self.ideal, copy.deepcopy(instance.inputs), public=public)
        return map_to_parties(outputs, instance.inputs)


def list_roles(roles: Roles) -> list[Role]:
    return list(roles.values()) if isinstance(roles, Mapping) else [roles]


def get_family_name(party: str) -> str:
    """DO1, DO2, … are the family DO."""
    return party.rstrip("0123456789")


def get_role(roles: Roles, party: str, instance: Instance | None = None) -> Role:
    if not isinstance(roles, Mapping):
        return roles
    for key in (
        party,
        instance.families.get(party, "") if instance else "",
        get_family_name(party),
    ):
        if key in roles:
            return roles[key]
    raise BadInput(f"the protocol has no role for {party!r}. {format_suggestion(party, roles)}")


def bind_role(role: Role, own: Any, public: NamedValues) -> PartyJob[Any]:
    def start_role(me: Party) -> Awaitable[Any]:
        inputs = [copy.deepcopy(own)] if len(get_signature(role).positional) > 1 else []
        started: Awaitable[Any] = call_with_parameters(role, me, *inputs, public=public)
        return started

    return start_role
