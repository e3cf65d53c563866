"""`scenarios.sweep`: run a grid of jobs, and collect a row for each."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actors import BadInput
from actors.runtime import thread_pool
from scenarios.config.input_files import list_input_files
from scenarios.config.scenario import Scenario, ScenarioSource
from scenarios.files.output import OutputError, check_output_path
from scenarios.rendering.progress import open_progress_display
from scenarios.results.redaction import DisclosureLevel, check_disclosure_level
from scenarios.sweeps import axes
from scenarios.sweeps.grid import SweepCell, SweepGrid, build_grid
from scenarios.sweeps.identifiers import KeyRing, parse_cell_id
from scenarios.sweeps.result_rows import CellOutcome
from scenarios.sweeps.result_store import ResultStore, is_stream, lock_table
from scenarios.sweeps.row_matching import RowMatches

if TYPE_CHECKING:
    from scenarios.sweeps.sweep_frame import SweepFrame

PLOT_SUFFIXES = (".pdf", ".svg", ".png")


def sweep(
    *scenarios: ScenarioSource | Sequence[ScenarioSource],
    over: Mapping[str, Iterable[Any]] | None = None,
    repeat: int = 1,
    out: str | Path | None = None,
    latex: str | Path | None = None,
    plot: str | Path | None = None,
    disclose: DisclosureLevel | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    data: Any = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
    **params: Any,
) -> "SweepFrame":
    """Run each scenario at every combination of the values in `over`, and give a row for each run.

    `out` is a CSV file that gets the rows as they finish, and from which the sweep resumes.
    `latex` and `plot` are files for the result's `compare_costs()` table and `plot_costs()` figure.
    `disclose` limits what the table holds: by default, only costs if a file is written and the
    inputs are not examples, and otherwise everything.
    `workers` cells run at a time, on local processes or on the Dask cluster at `scheduler`.
    `timeout` is for each cell. The other keywords are as in `run`. A failed cell has an `error`.
    """
    sources: list[Any] = []
    for source in scenarios:
        sources += source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise BadInput("a sweep needs at least one scenario.")
    for name, count in {"repeat": repeat, "workers": 1 if workers is None else workers}.items():
        if not hasattr(count, "__index__") or count < 1:
            raise BadInput(f"{name} must be an integer of at least 1, not {count!r}.")
    check_disclosure_level(disclose)
    settings = {**(settings or {}), **params}
    swept_values = axes.validate_axes(over or {}, settings)
    grid = build_grid(sources, swept_values, settings, data, repeat)
    path, key_ring = None if out is None else Path(out), KeyRing()
    if path is None and latex is None and plot is None:
        disclose = disclose or "everything"  # the table stays in this process, like a result
    else:
        _check_output_paths({"table": path, "LaTeX table": latex, "plot": plot}, grid, data)
    with ExitStack() as stack:
        if path and not is_stream(path):
            stack.enter_context(lock_table(path))
        has_private_values = disclose in ("outputs", "everything")
        store = ResultStore(path, grid.cells, swept_values, private=has_private_values)
        matches = store.load_rows(key_ring)
        for note in [*grid.notes, *_list_table_notes(path, grid, disclose, matches)]:
            print(f"Note: {note}", file=sys.stderr)
        if missing := store.missing_cells:
            from scenarios.sweeps.dispatch import Dispatcher
            from scenarios.workers import dask_client

            client = stack.enter_context(
                dask_client.start_local_cluster(
                    min(workers or thread_pool.get_core_count(), len(missing))
                )
                if scheduler is None
                else dask_client.connect_to_scheduler(scheduler)
            )
            concurrency = min(workers or len(client.nthreads()), len(missing))
            outcomes = Dispatcher(client, key_ring, disclose, timeout).run_cells(
                missing, concurrency
            )
            _store_outcomes(store, outcomes, len(grid.cells), progress)
        frame = store.build_frame()
        try:
            store.write_file()
            if latex is not None or plot is not None:
                store.build_redacted_frame().write_summaries(latex, plot, has_private_values)
        except OutputError as error:
            error.result = frame
            raise
    return frame


def _check_output_paths(paths: Mapping[str, str | Path | None], grid: SweepGrid, data: Any) -> None:
    """Reject an unwritable path, or one that would replace an input or another output."""
    protected = _list_protected_files(grid, data)
    for role, path in paths.items():
        if path is not None:
            check_output_path(Path(path), protected, role)
            protected[Path(path)] = f"the sweep's {role}"
    if paths["plot"] is not None and Path(paths["plot"]).suffix.lower() not in PLOT_SUFFIXES:
        raise BadInput(f"the plot's file name must end in one of {', '.join(PLOT_SUFFIXES)}.")


def _list_protected_files(grid: SweepGrid, data: Any) -> dict[Path, str]:
    jobs = [cell.scenario for cell in grid.cells if isinstance(cell.scenario, Scenario)]
    distinct = {(job.path, *job.named_files): job for job in jobs}.values()
    return {path: role for job in distinct for path, role in list_input_files(job, data).items()}


def _list_table_notes(
    path: Path | None, grid: SweepGrid, disclose: DisclosureLevel | None, matches: RowMatches
) -> Iterator[str]:
    if path is None:
        return
    has_private_inputs = not all(disclosure.has_example_inputs for disclosure in grid.disclosures)
    if disclose is None and has_private_inputs:
        yield (
            f"{path} withholds what may be secret. In rows that have yet to run, `--disclose "
            "outputs` adds outputs and scores, and `--disclose everything` also private "
            "parameters, the derived encoding and error messages."
        )
    if matches.unverified_count:
        yield (
            f"{matches.unverified_count:,} rows of {path} come from another release or account. "
            "They were matched by their columns, which do not show every change to the job."
        )
    if has_private_inputs and not all(parse_cell_id(row["cell"]) for row in matches.rows.values()):
        yield f"the rows of {path} in the 0.1.0 format are not redacted, and may reveal inputs."


def _store_outcomes(
    store: ResultStore,
    outcomes: Iterable[tuple[SweepCell, CellOutcome]],
    total: int,
    progress: bool,
) -> None:
    done_count = total - len(store.missing_cells)
    with open_progress_display(progress) as show:
        if show:
            show(f"{done_count:,} of {total:,} cells done", "")
        for cell, outcome in outcomes:
            store.add_row(cell, outcome)
            done_count += 1
            if show:
                show(f"{done_count:,} of {total:,} cells done", "")
