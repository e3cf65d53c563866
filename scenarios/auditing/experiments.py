"""One run of a protocol on chosen inputs, real or against its simulator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import actors
from actors import BadInput, Instance, Knowledge, RunFailed, Tape
from actors.protocol import bind_role, get_role
from actors.runtime.keyword_binding import NamedValues, call_with_parameters
from scenarios.auditing.view_items import RunViews, ViewItem, list_view_items
from scenarios.config.input_domains import InputDomain
from scenarios.execution.errors import wrap_protocol_errors
from scenarios.execution.job import Job
from scenarios.rendering.formatting import truncate_text
from scenarios.values.hashing import hash_value


class EquivalenceKey(NamedTuple):
    """Equal for two worlds that the coalition must not be able to distinguish."""

    inputs: str
    outputs: str
    declared_leaks: str


@dataclass(frozen=True)
class Experiment:
    job: Job
    corrupt: tuple[str, ...]
    inputs: NamedValues
    is_simulated: bool = False
    includes_honest_outputs: bool = False  # in the comparison with a simulator

    @property
    def instance(self) -> Instance:
        return replace(self.job.instance, inputs=self.inputs)

    @property
    def honest(self) -> tuple[str, ...]:
        return tuple(party for party in self.inputs if party not in self.corrupt)

    @property
    def has_ideal_blocks(self) -> bool:
        return bool(self.job.scenario.spec.ideal.blocks)

    @cached_property
    def input_hashes(self) -> dict[str, str]:
        return {party: hash_value(value) for party, value in self.inputs.items()}

    @property
    def input_key(self) -> tuple[str, ...]:
        """Equal for experiments with equal inputs."""
        return tuple(self.input_hashes.values())

    def compute_ideal_outputs(self, tape: Tape | None = None) -> dict[str, Any]:
        with wrap_protocol_errors("the ideal functionality"):
            return self.job.protocol.compute_ideal_outputs(self.instance, tape) or {}

    def compute_leakage(self) -> NamedValues:
        """Return the declared leaks by name. Raises `BadInput` if `leakage` returns no dict."""
        leakage, public = self.job.protocol.leakage, self.job.instance.public
        if leakage is None:
            return {}
        with wrap_protocol_errors("the protocol's leakage"):
            corrupt = frozenset(self.corrupt)
            leaks = call_with_parameters(leakage, self.inputs, corrupt, public=public)
        if not isinstance(leaks, Mapping) or not all(isinstance(name, str) for name in leaks):
            raise BadInput(
                f"the protocol's leakage returned {truncate_text(repr(leaks))}. It should return "
                'a dict that names each leak, as in {"parity": 1}, or {} for none.'
            )
        return leaks

    def with_inputs(self, inputs: NamedValues) -> "Experiment":
        """Return this experiment in another world. A party not in `inputs` keeps its input."""
        merged = {party: inputs.get(party, value) for party, value in self.inputs.items()}
        return replace(self, inputs=merged)

    def get_domains(self, parties: Sequence[str]) -> dict[str, InputDomain]:
        return {party: domain for party, domain in self.job.domains.items() if party in parties}

    def compute_equivalence_key(self, granted: bool) -> EquivalenceKey:
        """Hash what the coalition may know, including the declared leakage if `granted`."""
        outputs = self.compute_ideal_outputs()
        return EquivalenceKey(
            "".join(self.input_hashes[party] for party in self.corrupt),
            hash_value([outputs[party] for party in self.corrupt]),
            hash_value(self.compute_leakage()) if granted else "",
        )

    def has_simulator(self) -> bool:
        simulator = self.job.protocol.simulator
        try:
            return bool(simulator and [get_role(simulator, p, self.instance) for p in self.honest])
        except BadInput:
            return False

    async def run_once(self, create_tape: Callable[[str], Tape]) -> RunViews:
        """In a simulation, the corrupted parties run their own roles and simulators the rest."""
        job, instance = self.job, self.instance
        roles, ideal_outputs = job.bind_roles(instance), {}
        if self.is_simulated:
            assert job.protocol.simulator is not None
            ideal_outputs = self.compute_ideal_outputs(create_tape("the ideal functionality"))
            knowledge = Knowledge(
                {party: self.inputs[party] for party in self.corrupt},
                {party: ideal_outputs[party] for party in self.corrupt},
                self.compute_leakage(),
                self.honest,
            )
            for party in self.honest:
                role = get_role(job.protocol.simulator, party, instance)
                roles[party] = bind_role(role, knowledge, instance.public)
        blocks = job.scenario.spec.ideal.blocks
        try:
            run = await actors.run(roles, tapes=create_tape, watch=self.corrupt, ideal=blocks)
        except RunFailed as error:
            context = "against the simulator" if self.is_simulated else "on the audit's inputs"
            raise type(error)(f"In a run {context}: {error}") from error.__cause__
        outputs = {party: run.outputs[party] for party in self.corrupt}
        if self.includes_honest_outputs:
            outputs |= {party: (ideal_outputs or run.outputs)[party] for party in self.honest}
        return RunViews(run.views, outputs, run.trace)

    def list_items(self, run: RunViews) -> list[ViewItem]:
        """A simulator may send a round's messages in any order, so only real runs compare it."""
        return list_view_items(run, include_send_order=not self.includes_honest_outputs)


ExperimentPair = tuple[Experiment, Experiment]
