"""Build and validate a sweep's cells before any of them runs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from actors import BadInput, Instance
from scenarios.config import introspection
from scenarios.config.scenario import Scenario, ScenarioSource, load_scenario
from scenarios.data import DataSpec
from scenarios.execution.job import Job, prepare_job
from scenarios.results.redaction import Disclosure, build_disclosure
from scenarios.sweeps import comparability
from scenarios.sweeps.axes import MAX_CELLS, strip_params_prefix
from scenarios.sweeps.identifiers import HashKey, hash_public_settings, hash_scenario
from scenarios.values.hashing import hash_value


@dataclass(frozen=True, eq=False)
class SweepCell:
    name: str  # of its scenario, unique within the sweep
    values: Mapping[str, Any]  # of the swept keys that apply to it
    indices: Mapping[str, int]  # of each value on its axis
    scenario: Scenario | BadInput
    stated_data: DataSpec | None = None  # [data] before the sweep fixed a common encoding in it
    repeat: int = 1
    job_hash: str = ""  # it covers the private inputs, so only `compute_id` may publish it

    def compute_id(self, key: HashKey) -> str:
        return key.compute_cell_id(self.job_hash, hash_public_settings(self.scenario))

    def build_disclosure(self, prepared: Job | None) -> Disclosure:
        """If preparation failed, only what the protocol declares is known to be public."""
        if isinstance(self.scenario, BadInput):
            return Disclosure()
        stated = introspection.replace_spec(self.scenario, data=self.stated_data)
        if prepared is None:
            return build_disclosure(
                stated, introspection.get_parameter_values(stated), Instance({})
            )
        return build_disclosure(stated, prepared.params, prepared.instance)

    def prepare_job(self) -> Job:
        if isinstance(self.scenario, BadInput):
            raise self.scenario
        # Inputs that a protocol draws for itself must be the same in every cell.
        prepared = prepare_job(
            introspection.replace_spec(self.scenario, seed=self.scenario.spec.seed or 0)
        )
        return replace(prepared, scenario=replace(self.scenario, data=None))


@dataclass(frozen=True)
class SweepGrid:
    cells: list[SweepCell]
    notes: list[str]
    disclosures: list[Disclosure]  # of the first valid cell of each scenario


def build_grid(
    sources: Sequence[ScenarioSource],
    axes: Mapping[str, list[Any]],
    settings: Mapping[str, Any],
    data: Any,
    repeat: int,
) -> SweepGrid:
    if (total := len(sources) * math.prod(map(len, axes.values())) * repeat) > MAX_CELLS:
        raise BadInput(
            f"{total:,} cells are too many. Split the sweep: the maximum is {MAX_CELLS:,}."
        )
    groups, notes, unknown = [], [], []
    for name, source in zip(_list_scenario_names(sources), sources, strict=True):
        cells, unknown_errors = _build_cells(name, source, axes, settings, data)
        groups.append(cells)
        unknown.append(unknown_errors)
        notes += [f"{name} has no parameter {key}, and runs without it." for key in unknown_errors]
    if unknown_to_all := set(unknown[0]).intersection(*unknown):
        raise unknown[0][min(unknown_to_all)]
    cells = [cell for group in groups for cell in group]
    jobs = comparability.unify_encodings([cell.scenario for cell in cells])
    cells = [replace(cell, scenario=job) for cell, job in zip(cells, jobs, strict=True)]
    samples = [_prepare_first_valid(name, cells) for name in _list_scenario_names(sources)]
    try:
        notes += comparability.describe_job_differences(
            {cell.name: prepared for cell, prepared in samples}
        )
        cells = list(_hash_and_repeat(cells, data, repeat))
    except TypeError as error:
        raise BadInput(f"the protocol cannot be copied to a worker: {error}.") from None
    return SweepGrid(cells, notes, [cell.build_disclosure(prepared) for cell, prepared in samples])


def _list_scenario_names(sources: Sequence[ScenarioSource]) -> list[str]:
    names = [
        str(source) if isinstance(source, str | Path) else get_display_name(source, "protocol")
        for source in sources
    ]
    return [
        f"{name} #{names[: index + 1].count(name)}" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]


def get_display_name(value: Any, default: Any) -> Any:
    """Return the name of a function or protocol, or `default` for any other value."""
    return getattr(value, "__name__", getattr(value, "name", default))


def _build_cells(
    name: str,
    source: ScenarioSource,
    axes: Mapping[str, list[Any]],
    settings: Mapping[str, Any],
    data: Any,
) -> tuple[list[SweepCell], dict[str, BadInput]]:
    """One scenario's cells, and the error for each parameter that its protocol lacks."""
    cells: dict[str, SweepCell] = {}
    unknown_errors: dict[str, BadInput] = {}
    declared_keys: set[str] = set()
    stated_keys = set(map(strip_params_prefix, [*settings, *axes]))
    for positions in product(*(range(len(values)) for values in axes.values())):
        indices = dict(zip(axes, positions, strict=True))
        point = {key: axes[key][index] for key, index in indices.items()}
        try:
            job = load_scenario(source, {**settings, **point}, data)
        except BadInput as error:
            cells[repr(point)] = SweepCell(name, point, indices, error)
            continue
        declared_keys |= (parameters := introspection.get_declared_parameters(job).keys())
        unknown_keys = job.spec.params.keys() & stated_keys - parameters
        unknown_errors |= {
            key: _get_unknown_parameter_error(job, key)
            for key in sorted(unknown_keys - unknown_errors.keys())
        }
        params = {key: value for key, value in job.spec.params.items() if key not in unknown_keys}
        values = {
            key: value
            for key, value in point.items()
            if strip_params_prefix(key) not in unknown_keys
        }
        job = introspection.replace_spec(job, params=params)
        cells[repr(values)] = SweepCell(name, values, indices, job, job.spec.data)
    return list(cells.values()), {
        key: unknown_errors[key] for key in unknown_errors if key not in declared_keys
    }


def _get_unknown_parameter_error(job: Scenario, key: str) -> BadInput:
    """The error that a single run gives for an unknown parameter, with its suggestion."""
    try:
        prepare_job(introspection.replace_spec(job, params={key: job.spec.params[key]}))
    except BadInput as error:
        return error
    raise AssertionError(f"{key} is not an unknown parameter")


def _prepare_first_valid(name: str, cells: list[SweepCell]) -> tuple[SweepCell, Job]:
    """Return the scenario's first valid cell and its job. If it has none, raise the first error."""
    errors = []
    for cell in (cell for cell in cells if cell.name == name):
        try:
            return cell, cell.prepare_job()
        except BadInput as error:
            errors.append(error)
    raise errors[0]


def _hash_and_repeat(cells: list[SweepCell], data: Any, repeat: int) -> Iterator[SweepCell]:
    """Yield the hashed grid `repeat` times, so that a cell's repeats are spread over time."""
    file_digests: dict[Path, str | None] = {}
    table_hash = None if isinstance(data, str | Path) else hash_value(data)
    hashes = []
    for cell in cells:
        job = cell.scenario
        scenario_hash = hash_scenario(job, file_digests) if isinstance(job, Scenario) else str(job)
        values = {strip_params_prefix(key): value for key, value in cell.values.items()}
        hashes.append(hash_value([cell.name, values, scenario_hash, table_hash]))
    for number in range(1, repeat + 1):
        for cell, cell_hash in zip(cells, hashes, strict=True):
            yield replace(cell, repeat=number, job_hash=f"{cell_hash}-{number}")
