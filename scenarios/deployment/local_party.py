"""One party's knowledge of a job: all that is public, and no input but its own."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from actors import BadInput, Instance, Tape
from actors.errors import format_suggestion
from actors.runtime.keyword_binding import get_signature
from protocols.dataset.dataset import Dataset, TableSchema
from scenarios.data import Table
from scenarios.deployment import agreement_terms, safety_checks
from scenarios.deployment.party_registry import PartyRegistry
from scenarios.execution import planning
from scenarios.execution.array_inputs import assign_array_inputs
from scenarios.execution.job import build_instance_from_inputs, resolve_builder_parameters
from scenarios.values.hashing import hash_value

if TYPE_CHECKING:
    from scenarios.deployment.input_assignment import InputAssignment


@dataclass(frozen=True)
class AgreedJob:
    params: Mapping[str, Any]
    table: Table | None
    instance: Instance


class LocalParty:
    """The constructor does every check that needs no peer."""

    def __init__(
        self, registry: PartyRegistry, name: str, data: Any, imported_modules: Iterable[str]
    ) -> None:
        self.scenario, self.name, self._listed = registry.scenario, name, registry.parties
        self._protocol = protocol = self.scenario.protocol
        safety_checks.check_no_known_leak(protocol.name, protocol.known_leak)
        self.assignment: InputAssignment | None = None
        self.agreed: AgreedJob | None = None
        self._provisional_instance = Instance({})
        self._public: Mapping[str, Any] = {}  # the values that all parties must agree on
        if data is not None and not protocol.reads_table:
            raise BadInput(f"{protocol.name} reads no table. Remove the data.")
        if protocol.builder is None:
            self.params, instance = build_instance_from_inputs(
                self.scenario, list(self._listed), local_party=name
            )
            self._check_parties(instance)
            self.agreed, self._public = AgreedJob(self.params, None, instance), instance.public
        else:
            self.params = resolve_builder_parameters(self.scenario)
        self._code_terms = agreement_terms.build_code_terms(self.scenario, imported_modules)
        safety_checks.check_deployable(self.scenario, self.params)
        if protocol.reads_table:
            self._read_table(registry, data)
        elif protocol.builder:
            self._build_without_table()

    @property
    def terms(self) -> dict[str, str]:
        parties = sorted(self._listed) if self.assignment else [*self.offline_instance.inputs]
        versions = self._protocol.versions() if self._protocol.versions else {}
        return (
            agreement_terms.build_scenario_terms(self.scenario, parties)
            | self._code_terms
            | agreement_terms.build_parameter_terms({**self._public, **versions})
            | (self.assignment.terms if self.assignment else {})
        )

    @property
    def offline_instance(self) -> Instance:
        """The job as far as it is known before connecting."""
        return self.agreed.instance if self.agreed else self._provisional_instance

    def build_agreed_job(self, announcements: Mapping[str, bytes]) -> AgreedJob:
        if self.agreed is None:
            assert self.assignment is not None
            table, sizes = self.assignment.build_table(announcements), self._protocol.sizes
            row_count, column_count = table.dataset.points.shape
            params = self.params | {sizes.rows: row_count, sizes.columns: column_count}
            if self._protocol.plan:
                instance = self._plan_with_local_cells(table.dataset, params)
            else:
                instance = self._prepare_with_blank_cells(table, announcements, params)
            self.agreed = self._create_agreed_job(params, table, instance)
        return self.agreed

    def _build_without_table(self) -> None:
        instance = self._build_checked_instance(self.params)
        self._public = instance.public  # a parameter that is not in it may be an input
        if self._protocol.input_arrays:
            instance = assign_array_inputs(self.scenario, instance, self.name)
        self.agreed = self._create_agreed_job(self.params, None, instance)

    def _read_table(self, registry: PartyRegistry, data: Any) -> None:
        from scenarios.deployment.input_assignment import InputAssignment  # it imports pandas

        self.assignment = assignment = InputAssignment(registry, self.name, self.params, data)
        self.params |= assignment.party_counts
        shape_names = self._protocol.sizes.rows, self._protocol.sizes.columns
        self._public = {key: value for key, value in self.params.items() if key not in shape_names}
        if not assignment.needs_announcements:
            self.build_agreed_job({})
        elif self._protocol.plan:
            self._check_provisional_plan(assignment.estimate_schema())

    def _check_provisional_plan(self, schema: TableSchema) -> None:
        """Report before connecting the errors that do not depend on the table's shape."""
        with suppress(BadInput):  # the shape may be the cause; the real job is checked later
            instance = planning.plan_instance(self._protocol, schema, self.params, Tape())
            self._provisional_instance = instance
        if self._provisional_instance.inputs:
            self._check_parties(self._provisional_instance)
            safety_checks.check_no_leakage(self._protocol, self._provisional_instance)

    def _plan_with_local_cells(self, dataset: Dataset, params: Mapping[str, Any]) -> Instance:
        partition = dataset.partition
        assert partition is not None
        instance = self._build_checked_instance(params, TableSchema(dataset.encoding, partition))
        if self.name not in partition.parties:
            return instance
        local_input = dataset.create_input(partition, self.name)
        return planning.assign_inputs(instance, {self.name: local_input})

    def _prepare_with_blank_cells(
        self, table: Table, announcements: Mapping[str, bytes], params: Mapping[str, Any]
    ) -> Instance:
        """`prepare` takes a whole table, so verify that it ignores the other parties' cells."""
        assert self.assignment is not None
        key = Tape().bytes(16)
        instance = self._build_checked_instance(params, table.dataset, Tape(key))
        if table.is_partial:
            other_dataset = self.assignment.build_table(announcements, fill_value=1).dataset
            jobs = instance, self._build_instance(params, other_dataset, Tape(key))
            if len({hash_value([job.inputs[self.name], job.public]) for job in jobs}) > 1:
                raise BadInput(
                    f"{self.name} needs cells that it lacks. Give it a file with --data."
                )
        return instance

    def _build_checked_instance(
        self,
        params: Mapping[str, Any],
        source: TableSchema | Dataset | None = None,
        tape: Tape | None = None,
    ) -> Instance:
        instance = self._build_instance(params, source, tape or Tape())
        self._check_parties(instance)
        safety_checks.check_no_leakage(self._protocol, instance)
        assert self._protocol.builder is not None
        if "tape" in get_signature(self._protocol.builder).keywords:
            redrawn = self._build_instance(params, source, Tape())
            safety_checks.check_no_dealt_inputs(self._protocol, instance, redrawn)
        return instance

    def _build_instance(
        self, params: Mapping[str, Any], source: TableSchema | Dataset | None, tape: Tape
    ) -> Instance:
        if isinstance(source, TableSchema):
            return planning.plan_instance(self._protocol, source, params, tape)
        return planning.call_builder(self._protocol, params, tape, *[source] if source else [])

    def _create_agreed_job(
        self, params: Mapping[str, Any], table: Table | None, instance: Instance
    ) -> AgreedJob:
        references = agreement_terms.find_code_references(self.scenario)
        given = {name: self.scenario.spec.params[name] for name in references}
        return AgreedJob({**params, **given, **instance.resolved}, table, instance)

    def _check_parties(self, instance: Instance) -> None:
        if unknown := [name for name in self._listed if name not in instance.inputs]:
            hint = format_suggestion(unknown[0], instance.inputs)
            raise BadInput(f"[parties.{unknown[0]}] has no part in this job. {hint}")
        if unlisted := [name for name in instance.inputs if name not in self._listed]:
            name = unlisted[0]
            raise BadInput(f"this job has a party {name}, so it needs a table [parties.{name}].")
