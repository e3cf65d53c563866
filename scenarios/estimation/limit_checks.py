"""Find the limits that the full-size job would exceed, without building its inputs."""

from collections.abc import Iterator
from contextlib import contextmanager

from actors import BadInput
from protocols.dataset.limits import check_shape
from scenarios.config import introspection
from scenarios.config.parameters import resolve_parameters
from scenarios.estimation.scalable_job import ScalableJob
from scenarios.execution.job import check_planned_size


def collect_limit_errors(job: ScalableJob) -> list[str]:
    if job.table is None:
        return []
    messages: list[str] = []
    rows, columns = job.declared_sizes.rows, job.declared_sizes.columns

    @contextmanager
    def record_error() -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            messages.append(str(error))

    with record_error():
        check_shape("The table", job.params[rows], job.params[columns])
    with record_error():
        declared = introspection.get_declared_parameters(job.scenario)
        params = resolve_parameters(job.scenario, declared) | {rows: job.params[rows]}
        check_planned_size(job.scenario, params, job.table.dataset.encoding)
    return messages
