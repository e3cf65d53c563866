"""Submit cells to a cluster, a bounded number at a time, and yield their rows as they finish."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
from distributed import KilledWorker, as_completed

from actors import RunFailed
from actors.protocol import list_roles
from scenarios.execution.job import Job
from scenarios.results.redaction import DisclosureLevel, select_level
from scenarios.sweeps import result_rows
from scenarios.sweeps.grid import SweepCell
from scenarios.sweeps.identifiers import PUBLIC_KEY, KeyRing
from scenarios.sweeps.result_rows import CellOutcome, ResultRow
from scenarios.values.hashing import is_user_defined
from scenarios.workers.serialization import serialize_job

_CONNECTION_LOST = "the connection to the scheduler was lost. Run the sweep again to resume it."
_WORKER_DIED = "The worker's process died in this cell. It may have run out of memory."


@dataclass(frozen=True)
class Dispatcher:
    client: Any
    keys: KeyRing
    disclose: DisclosureLevel | None
    timeout: float | None

    def run_cells(
        self, cells: Sequence[SweepCell], workers: int
    ) -> Iterator[tuple[SweepCell, CellOutcome]]:
        """Cells are prepared here, so that workers need none of the user's files."""
        completed = as_completed(loop=self.client.loop)
        running: dict[Any, tuple[SweepCell, ResultRow]] = {}
        waiting, interrupted = list(reversed(cells)), []
        while waiting or running:
            if waiting and len(running) < workers:
                description, future = self._start_cell(cell := waiting.pop())
                if isinstance(future, CellOutcome):
                    yield cell, replace(future, row=description | future.row)
                else:
                    completed.add(future)
                    running[future] = cell, description | {"workers": workers}
                continue
            cell, description = running.pop(future := next(completed))
            try:
                outcome = future.result()
            except KilledWorker:
                if workers > 1:  # it may only have been queued behind the cell that crashed
                    interrupted.append(cell)
                    continue
                outcome = CellOutcome({"error": _WORKER_DIED})
            except (CancelledError, OSError):
                raise RunFailed(_CONNECTION_LOST) from None
            yield cell, replace(outcome, row=description | outcome.row)
        if interrupted:
            yield from self.run_cells(interrupted, 1)

    def _start_cell(self, cell: SweepCell) -> tuple[ResultRow, Any]:
        """Return the cell's description, and its future or the `CellOutcome` of its failure."""
        prepared, failure = None, None
        try:
            prepared = cell.prepare_job()
            job = _serialize_job(prepared)
        except Exception as error:
            failure = error
        disclosure = cell.build_disclosure(prepared)
        level = select_level(disclosure, self.disclose, "costs")
        is_public = level == "everything" or disclosure.has_example_inputs
        key = PUBLIC_KEY if is_public else self.keys.private_key
        row = result_rows.describe_job(prepared, disclosure, level) if prepared else {}
        row |= result_rows.redact_coordinates(cell, disclosure, level)
        row |= {"cell": cell.compute_id(key), result_rows.VERSION_COLUMN: result_rows.get_version()}
        if failure:
            return row, result_rows.describe_failure(failure, level)
        assert prepared is not None
        row["input_hash"] = key.compute_input_hash(prepared)
        if self.client.status != "running":
            raise RunFailed(_CONNECTION_LOST)
        arguments = job, disclosure, level, self.timeout
        return row, self.client.submit(result_rows.measure_job, *arguments, pure=False)


def _serialize_job(prepared: Job) -> bytes:
    """A protocol that was imported from the user's own module is pickled with that module."""
    protocol = prepared.protocol
    roles = [*list_roles(protocol.roles), *prepared.scenario.roles.values()]
    functions = filter(None, [*roles, protocol.ideal, protocol.builder])
    names = {function.__module__ for function in functions} - {"__main__"}
    modules = [sys.modules[name] for name in names if name in sys.modules]
    with ExitStack() as stack:
        for module in filter(is_user_defined, modules):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return serialize_job(prepared)
