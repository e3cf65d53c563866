"""Take part in a run between real machines. The command line makes the same calls."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from actors import BadInput
from actors.runtime.keyword_binding import call_with_parameters
from actors.runtime.sync_bridge import run_blocking
from actors.tcp import host, listener
from actors.tcp.host_config import IDLE_TIMEOUT_SECONDS, STARTUP_TIMEOUT_SECONDS, HostConfig
from actors.tcp.records import Hello
from scenarios.config import source_files
from scenarios.config.input_files import list_input_files
from scenarios.config.scenario import ScenarioSource, load_scenario, prefix_errors
from scenarios.deployment.local_party import AgreedJob, LocalParty
from scenarios.deployment.party_registry import PartyRegistry
from scenarios.deployment.preview import PartyPreview
from scenarios.execution import resource_check
from scenarios.execution.errors import wrap_protocol_errors
from scenarios.execution.job import Job
from scenarios.execution.outcome_check import describe_unexpected_abort
from scenarios.execution.runner import build_model, describe_output
from scenarios.exports import ExportOptions, OptionalPath
from scenarios.rendering.display import escape_controls
from scenarios.rendering.progress import (
    ProgressCallback,
    create_span_observer,
    open_progress_display,
)
from scenarios.result import Result
from scenarios.results.redaction import (
    Disclosure,
    DisclosureLevel,
    find_public_params,
    list_input_notes,
)

MIN_IDLE_TIMEOUT_SECONDS = 2


def certs(
    scenario: ScenarioSource,
    name: str,
    *,
    days: int = 365,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, str]:
    """Make one party's key and certificate, where the scenario says that they are."""
    registry = PartyRegistry(load_scenario(scenario, settings or {}))
    with prefix_errors(registry.scenario.name):
        fingerprint = registry.create_certificate(name, days)
    files = {
        "certificate": str(registry.get_certificate_path(name)),
        "key": str(registry.get_key_path(name)),
    }
    return files | {"fingerprint": fingerprint}


def party(
    scenario: ScenarioSource,
    name: str,
    *,
    data: Any = None,
    settings: Mapping[str, Any] | None = None,
    out: OptionalPath = None,
    model: OptionalPath = None,
    save: OptionalPath = None,
    report: OptionalPath = None,
    disclose: DisclosureLevel | None = None,
    wait: float = STARTUP_TIMEOUT_SECONDS,
    silence: float = IDLE_TIMEOUT_SECONDS,
    check: bool = False,
    progress: bool = False,
    **params: Any,
) -> Result | PartyPreview:
    """Play one party against the others in the scenario's [parties] table.

    `data` is this party's own table. The others get `wait` seconds to connect, and one that is then
    silent for `silence` seconds counts as lost. `check` stops before connecting. `out`, `model`,
    `save` and `report` are files and `disclose` is their level, as for `run`.
    """
    imported: set[str] = set()
    with source_files.record_imports(imported):
        registry = PartyRegistry(loaded := load_scenario(scenario, {**(settings or {}), **params}))
    exports = ExportOptions(out, save, report, disclose, model)
    with prefix_errors(loaded.name):
        if not (wait > 0 and silence >= MIN_IDLE_TIMEOUT_SECONDS):
            raise BadInput(
                f"wait must be above 0, and silence at least {MIN_IDLE_TIMEOUT_SECONDS}."
            )
        registry.check_party_listed(name)
        with source_files.record_imports(imported):  # a parameter may name code too
            local_party = LocalParty(registry, name, data, imported)
        config = registry.build_host_config(name, wait, silence)
        job = _describe_job(local_party)
        exports.check_paths(job)
        if out is not None and not (
            local_party.assignment and local_party.assignment.may_have_rows
        ):
            raise BadInput(f"{name} has no rows to label. Remove --out.")
        if model is not None and (
            config.local_host.is_transient
            or not (local_party.assignment and local_party.assignment.may_have_rows)
        ):
            raise BadInput(f"{name} does not learn the centres. Remove --model.")
    if check:
        return PartyPreview(local_party, config)
    protected_files = list_input_files(job.scenario)
    with open_progress_display(progress) as show:
        result = run_blocking(lambda: _run_party(local_party, config, show))
    result = replace(result, protected_files=protected_files)
    exports.write_files(result, replace(job, instance=local_party.offline_instance))
    return result


def _describe_job(local_party: LocalParty) -> Job:
    """The job for `ExportOptions`, with this party's own table among the scenario's files."""
    scenario = local_party.scenario
    if local_party.assignment and isinstance(
        source := local_party.assignment.source, str | os.PathLike
    ):
        scenario = replace(
            scenario, named_files={**scenario.named_files, Path(source): "data.file"}
        )
    return Job(scenario, local_party.params, None, local_party.offline_instance, None, {})


async def _run_party(
    local_party: LocalParty, config: HostConfig, show: ProgressCallback | None
) -> Result:
    me, protocol = local_party.name, local_party.scenario.protocol

    def build_assignment(announcements: dict[str, bytes]) -> host.HostAssignment:
        with prefix_errors(local_party.scenario.name):
            instance = local_party.build_agreed_job(announcements).instance
            if not config.local_host.is_transient:
                resource_check.check_one_party(instance, protocol.sizes)
        return host.HostAssignment(
            {me: protocol.bind_job(me, instance)},
            {name: name for name in instance.inputs},
            instance.families,
            observer=create_span_observer(show, instance.steps, 1) if show else None,
        )

    def log_message(text: str) -> None:
        if show:
            print(escape_controls(text), file=sys.stderr)

    address = config.local_host.address and (config.listen_address or config.local_host.address)
    listeners = await listener.open_listeners(address) if address else []
    if show:
        show(f"waiting up to {config.startup_timeout:g} s for the other parties", "")
    hello = Hello(
        local_party.terms, local_party.assignment.announcement if local_party.assignment else b""
    )
    outcome = await host.run_host(config, listeners, hello, build_assignment, log_message)
    agreed = local_party.build_agreed_job({})
    notes = *(agreed.table.notes if agreed.table else ()), *agreed.instance.notes
    output = _report_output(local_party, agreed, outcome.outputs)
    has_aborted = me in outcome.trace.aborted
    is_unexpected_abort = has_aborted and not local_party.scenario.spec.expect.abort
    output_notes = () if has_aborted else describe_output(protocol, agreed.instance, output)
    cost_note = f"The costs are those of the messages that {me} sent and received."
    return Result(
        protocol=protocol.name,
        params=agreed.params,
        table=agreed.table,
        output=output,
        correct=None,
        misses=(describe_unexpected_abort([me]),) if is_unexpected_abort else (),
        trials=0,
        trace=outcome.trace,
        network=None,
        notes=(*notes, *output_notes, cost_note),
        private_notes=output_notes,
        output_keys=protocol.outputs,
        model=build_model(protocol, agreed.instance, outcome.outputs),
        local_party=me,
        disclosure=Disclosure(
            find_public_params(protocol, agreed.params, agreed.instance),
            private_notes=list_input_notes(agreed.instance),
            unused_params=agreed.instance.unused_params,
        ),
    )


def _report_output(
    local_party: LocalParty, agreed: AgreedJob, outputs: dict[str, Any]
) -> Mapping[str, Any]:
    if outputs[local_party.name] is None:
        return {}
    if (report := local_party.scenario.protocol.report) is None:
        return outputs
    with wrap_protocol_errors("the protocol's report"):
        try:
            reported: Mapping[str, Any] = call_with_parameters(
                report, outputs, public=agreed.instance.public
            )
        except KeyError:  # it was written for all parties' outputs
            return outputs
    return reported
