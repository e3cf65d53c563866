"""Give the scenarios of a sweep one encoding, and report where their jobs differ."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from actors import BadInput
from protocols.dataset.fixed_point import Encoding
from scenarios.config import introspection
from scenarios.config.scenario import Scenario
from scenarios.execution.job import Job, load_table_with_overrides
from scenarios.sweeps.identifiers import hash_inputs

ScenarioOrError = Scenario | BadInput


def unify_encodings(jobs: Sequence[ScenarioOrError]) -> list[ScenarioOrError]:
    """Give jobs that read one table the same encoding, whichever rows they take."""
    readers: defaultdict[object, dict[int, Scenario]] = defaultdict(dict)
    for index, job in enumerate(jobs):
        if (
            isinstance(job, Scenario)
            and introspection.requires_table(job)
            and introspection.has_data_source(job)
        ):
            read_options = structs.replace(job.spec.data, file=None, files=None)
            files = _resolve_data_files(job)
            parties = job.protocol.input_parties
            partition = job.spec.params.get(parties.partition) if parties and files[1:] else None
            readers[files, read_options, partition][index] = job
    unified_jobs = list(jobs)
    for group in readers.values():
        if encoding := _find_widest_encoding(list(group.values())):
            for index, job in group.items():
                data = structs.replace(
                    job.spec.data, **introspection.get_encoding_settings(encoding)
                )
                unified_jobs[index] = introspection.replace_spec(job, data=data)
    return unified_jobs


def _resolve_data_files(job: Scenario) -> tuple[Path, ...]:
    data = job.spec.data
    key, names = ("data.file", [data.file]) if data.file else ("data.files", list(data.files or ()))
    return tuple(job.paths.resolve_path(key, name).resolve() for name in names)


def _find_widest_encoding(jobs: list[Scenario]) -> Encoding | None:
    """Return the encoding of the largest valid row count, covering every initial point."""
    entries = [entry for job in jobs for entry in job.protocol.sizes.list_points(job.spec.params)]
    points = list(filter(_is_point, entries))
    sizes = [job.spec.params.get(job.protocol.sizes.rows) for job in jobs]
    for n in sorted(
        {n for n in sizes if n is None or type(n) is int}, key=lambda n: -(n or math.inf)
    ):
        try:
            return load_table_with_overrides(jobs[0], row_count=n, cover=points).dataset.encoding
        except BadInput:
            continue  # those cells will get this error
    return None


def _is_point(entry: Any) -> bool:
    return isinstance(entry, list) and all(isinstance(value, int | float) for value in entry)


def describe_job_differences(samples: Mapping[str, Job]) -> list[str]:
    """Say where the scenarios of a comparison state different jobs."""
    (first, reference), *others = samples.items()
    notes = []
    for name, other in others:
        first_params, other_params = reference.params, other.params
        declared = reference.protocol.sizes
        names = dict.fromkeys(
            [*declared.table_parameters, *declared.estimate, *(declared.scaled or ())]
        )
        sizes = [key for key in names if key in first_params and key in other_params]
        if unequal := [key for key in sizes if first_params[key] != other_params[key]]:
            keys = ", ".join(
                f"{key} ({first_params[key]} and {other_params[key]})" for key in unequal
            )
            notes.append(f"{first} and {name} differ in {keys}. To compare them, set these.")
        elif hash_inputs(reference) != hash_inputs(other):
            notes.append(f"{first} and {name} have different inputs or bit widths.")
    return notes
