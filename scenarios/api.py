"""The calls that scripts and notebooks make. The command line makes the same ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from actors.runtime.sync_bridge import run_blocking
from scenarios.config.catalog import BUILTIN_PROTOCOLS
from scenarios.config.input_files import list_input_files
from scenarios.config.scenario import ScenarioSource, load_scenario
from scenarios.execution.job import Job, prepare_job
from scenarios.execution.runner import record_views, run_job
from scenarios.exports import ExportOptions, OptionalPath
from scenarios.rendering.progress import ProgressCallback, open_progress_display
from scenarios.result import Result
from scenarios.results.coalition_view import CoalitionView
from scenarios.results.record import RunRecord
from scenarios.results.redaction import DisclosureLevel, build_disclosure

if TYPE_CHECKING:
    from scenarios.auditing.report import AuditResult

__all__ = ["Result", "audit", "load", "run", "view"]
Coalition = str | Sequence[str]


def run(
    scenario: ScenarioSource,
    *,
    data: Any = None,
    settings: Mapping[str, Any] | None = None,
    out: OptionalPath = None,
    model: OptionalPath = None,
    save: OptionalPath = None,
    report: OptionalPath = None,
    disclose: DisclosureLevel | None = None,
    timeout: float | None = None,
    progress: bool = False,
    **params: Any,
) -> Result:
    """Run a scenario, given by path or bundled name; or a `Protocol`, or just its roles.

    `data` is a path, a DataFrame or an array. Other keywords are the protocol's parameters, and
    `seed`, `inputs`, `ideal`, `roles`, `domain`, `expect` and `network`, as in a scenario file.
    `settings` sets any dotted key, as in `{"data.decimals": 2}`. `out` is a CSV file for labels.
    `model` is a file for `scenarios.predict`.
    `save` and `report` are files for `Result.save` and `Result.report`, which explain `disclose`.
    Raises `BadInput` before anything runs, and `RunFailed` if the run breaks. If a file cannot be
    written afterwards, the `BadInput` has the finished run as its `result` attribute.
    """
    exports = ExportOptions(out, save, report, disclose, model)
    with open_progress_display(progress) as show:

        async def load_and_run() -> tuple[Result, Job]:
            # Loading runs the user's code, so the timeout covers it.
            job = prepare_job(load_scenario(scenario, {**(settings or {}), **params}, data))
            exports.check_paths(job)
            return await compute_result(job, show), job

        result, job = run_blocking(load_and_run, timeout)
    exports.write_files(result, job)
    return result


async def compute_result(job: Job, show: ProgressCallback | None = None) -> Result:
    """Run `job`, apply `expect.private`, and classify its values for disclosure."""
    protected_files = list_input_files(job.scenario)
    disclosure = build_disclosure(job.scenario, job.params, job.instance)
    record = _apply_privacy_check(job, await run_job(job, show), show)
    record = replace(record, disclosure=disclosure, protected_files=protected_files)
    return Result.from_record(record)


def _apply_privacy_check(job: Job, record: RunRecord, show: ProgressCallback | None) -> RunRecord:
    """Add the audit's outcome, or a note on its omission. A failed run is not audited."""
    spec = job.scenario.spec
    is_expected = spec.expect.private
    if is_expected is None:
        is_expected = spec.ideal.functionality is not None and bool(job.domains)
    if is_expected and record.passed:
        from scenarios.auditing.privacy import check_privacy

        check = check_privacy(job, show)
        if check.failed:
            return replace(
                record, misses=(" ".join(["expect.private:", *check.describe_failure()]),)
            )
        note = check.describe_pass()
    elif job.protocol.known_leak:
        note = f"Unfit for real secrets: {job.protocol.known_leak}"
    elif isinstance(spec.protocol, str) and spec.protocol in BUILTIN_PROTOCOLS:
        return record
    else:
        note = "This run did not check privacy. An audit does."
    return replace(record, notes=(*record.notes, note))


def load(path: str | Path) -> Result:
    """A result that `result.save` or `mpclab run --save` wrote. The file is data, never code."""
    from scenarios.results import serialization

    return Result.from_record(serialization.load_result(path))


def view(
    scenario: ScenarioSource,
    corrupt: Coalition,
    *,
    data: Any = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
    **params: Any,
) -> CoalitionView:
    """Run a scenario once, as `run` does, and keep all that the `corrupt` parties saw."""
    job = prepare_job(load_scenario(scenario, {**(settings or {}), **params}, data))
    with open_progress_display(progress) as show:
        return run_blocking(lambda: record_views(job, _parse_coalition(corrupt), show))


def audit(
    scenario: ScenarioSource,
    corrupt: Coalition | Sequence[Coalition] = (),
    *,
    active: bool = False,
    data: Any = None,
    settings: Mapping[str, Any] | None = None,
    report: OptionalPath = None,
    disclose: DisclosureLevel | None = None,
    progress: bool = False,
    **params: Any,
) -> "AuditResult":
    """Look for evidence that a scenario's adversaries learn more than they may.

    `corrupt` replaces them: one coalition, as "A,B" or ["A", "B"], or a list of such lists.
    With `active`, each coalition tampers with its messages, and the search is for an attack.
    `report` is a page for the verdicts, with one run of the job at the size that was audited.
    """
    from scenarios.auditing import api as auditing

    is_single = isinstance(corrupt, str) or all(isinstance(name, str) for name in corrupt)
    coalitions: Any = [corrupt] if corrupt and is_single else corrupt
    loaded = load_scenario(scenario, {**(settings or {}), **params}, data)
    if (exports := ExportOptions(report=report, disclose=disclose)) != ExportOptions():
        exports.check_paths(prepare_job(loaded))
    with open_progress_display(progress) as show:
        verdicts = auditing.audit_scenario(
            loaded, list(map(_parse_coalition, coalitions)), show, active=active
        )
        if report is None:
            return verdicts
        audited_params = loaded.spec.params | {
            name: new for name, (_, new) in verdicts.shrunk.items()
        }
        spec = msgspec.structs.replace(loaded.spec, params=audited_params)
        job = prepare_job(replace(loaded, spec=spec))
        result = run_blocking(lambda: compute_result(job, show))
    exports.write_files(result, job, verdicts)
    return verdicts


def _parse_coalition(coalition: Coalition) -> list[str]:
    listed = coalition if isinstance(coalition, str) else ",".join(coalition)
    return [name.strip() for name in listed.split(",")]
