"""The files that a run is asked to write: checked before it starts, and written after it."""

import contextlib
import io
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actors import BadInput, Outputs, RunFailed
from actors.runtime.sync_bridge import run_blocking
from scenarios.analysis import round_stepper
from scenarios.config.input_files import list_input_files
from scenarios.execution.job import Job
from scenarios.execution.runner import record_views
from scenarios.files.output import OutputError, check_output_path, open_output, write_csv
from scenarios.result import Result
from scenarios.results.coalition_view import CoalitionView
from scenarios.results.redaction import DisclosureLevel, check_disclosure_level, select_level

if TYPE_CHECKING:
    from scenarios.auditing.report import AuditResult

OptionalPath = str | Path | None
_NO_ROW_OUTPUT = "--out writes each row's label, which this run does not reveal."


@dataclass(frozen=True)
class ExportOptions:
    out: OptionalPath = None
    save: OptionalPath = None
    report: OptionalPath = None
    disclose: DisclosureLevel | None = None
    model: OptionalPath = None

    def check_paths(self, job: Job) -> None:
        """Reject options and paths that `write_files` would fail on."""
        check_disclosure_level(self.disclose)
        if self.disclose and self.save is None and self.report is None:
            raise BadInput("--disclose says what --report and --save may hold. Give one of them.")
        if self.out is not None and job.protocol.input_arrays:
            raise BadInput(
                "--out writes each row's label, which an array program does not have. "
                "To write its result, use --save FILE.json --disclose outputs."
            )
        if self.out is not None and not _get_row_outputs(job):
            disabled = [
                name for name in job.protocol.outputs.per_row if job.params.get(name) is False
            ]
            hint = f" Set {disabled[0]} = true." if disabled else ""
            raise BadInput(f"{_NO_ROW_OUTPUT}{hint}")
        if self.model is not None and job.protocol.model is None:
            raise BadInput(
                f"--model writes the centres of k-means, which {job.protocol.name} does not give."
            )
        files = {
            "labels": self.out,
            "model": self.model,
            "result": self.save,
            "report": self.report,
        }
        paths = {content: Path(file) for content, file in files.items() if file is not None}
        protected = list_input_files(job.scenario) if paths else {}
        for content, path in paths.items():
            check_output_path(path, protected, content)
            if not path.is_char_device():  # such as /dev/null, which several outputs may share
                protected[path] = content

    def write_files(self, result: Result, job: Job, audit: "AuditResult | None" = None) -> None:
        """Attempt every file, then raise one `OutputError` with the result if any write failed."""
        writers: list[tuple[OptionalPath, Callable[[Path], object]]] = [
            (self.out, lambda path: _write_rows(path, result, job)),
            (self.model, lambda path: _write_model(path, result, job)),
            (self.save, lambda path: result.save(path, disclose=self.disclose)),
            (self.report, lambda path: self._write_report(path, result, job, audit)),
        ]
        failures = []
        for file, write_file in writers:
            try:
                if file is not None:
                    write_file(Path(file))
            except BadInput as failure:
                failures.append(str(failure))
            except Exception as failure:  # the result outlives a failure in rendering too
                failures.append(f"cannot write {file}: {type(failure).__name__}: {failure}")
        if failures:
            error = OutputError("\n".join(failures))
            error.result = result if audit is None else audit
            error.add_note("The run finished. This exception's `result` attribute is its result.")
            raise error

    def _write_report(
        self, path: Path, result: Result, job: Job, audit: "AuditResult | None"
    ) -> None:
        from scenarios.analysis import html_report

        shows_values = select_level(result.disclosure, self.disclose, "outputs") == "everything"
        view = _record_view(result, job) if shows_values else None
        html_report.write_html_report(result, path, audit, view, self.disclose)


def _write_model(path: Path, result: Result, job: Job) -> None:
    from scenarios.clustering.model_file import write_model

    write_model(path, result, job.scenario.spec.data)


def _get_row_outputs(job: Job) -> Sequence[str]:
    declared = job.instance.row_outputs
    return job.protocol.outputs.per_row if declared is None else declared


def _write_rows(path: Path, result: Result, job: Job) -> None:
    """Write each row's keys, such as its id, with the outputs that have one value per row."""
    columns: dict[str, Any] = dict(result.table.keys) if result.table else {}
    if (matched_rows := result.output.get("matched_rows")) is not None:
        columns = {name: values[matched_rows] for name, values in columns.items()}
    row_count = len(next(iter(columns.values()), ()))
    names = [name for name in _get_row_outputs(job) if result.output.get(name) is not None]
    if not names or not columns:
        raise OutputError(f"{path} was not written: {_NO_ROW_OUTPUT}")
    for name in names:
        values = result.output[name]
        is_sequence = isinstance(values, Sized) and not isinstance(values, str | Mapping)
        if not is_sequence or len(values) != row_count:
            raise OutputError(
                f"{path} was not written: output.{name} must have one value for each of the "
                f"{row_count:,} rows."
            )
        column = "label" if name == Outputs().labels else name  # the released header
        columns[f"output.{name}" if column in columns else column] = values
    with open_output(path, private=True) as file:
        write_csv(file, columns)


def _record_view(result: Result, job: Job) -> CoalitionView | None:
    """Run again: recording views costs time and memory that the first run must not measure."""
    if round_stepper.should_record_views(result.trace):
        # If this run fails, the report omits the message values.
        with contextlib.suppress(BadInput, RunFailed), contextlib.redirect_stdout(io.StringIO()):
            parties, timeout = result.trace.parties, 30 + 10 * result.seconds
            return run_blocking(lambda: record_views(job, parties, None), timeout)
    return None
